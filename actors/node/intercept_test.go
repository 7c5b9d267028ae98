package node_test

import (
	"fmt"
	"net"
	"testing"

	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/testcluster"
)

// wrapper hands every command a Call of its own type.
type wrapper struct{}

type wrappedCall struct{ plugins.Call }

func (wrapper) Manifest() plugins.Manifest {
	return plugins.Manifest{Name: "wrapper", Intercept: func(_ string, _ plugins.Command, next plugins.Handler) plugins.Handler {
		return func(c plugins.Call) error { return next(wrappedCall{c}) }
	}}
}

func TestTheNodesOwnCommandsWorkWithACallThatAPluginHasWrapped(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Masters: 2, Replicas: 1, Transport: "tcp", Plugins: func() []plugins.Plugin {
		return []plugins.Plugin{wrapper{}}
	}})
	slot := testcluster.Slot("k")
	source := c.Owner("k")
	target := c.Owner("a") // of the other half of the slots
	host, port, _ := net.SplitHostPort(target.Addr())
	dialogue.Dial(t, target.Addr()).Play(fmt.Sprintf("CLUSTER SETSLOT %d IMPORTING %s => OK", slot, source.ID()))
	dialogue.Dial(t, source.Addr()).Play(fmt.Sprintf(`
		WATCH k      => OK
		SET k 1      => OK
		MULTI        => OK
		GET k        => QUEUED
		EXEC         => nil
		WAIT 1 0     => 1
		CLUSTER SETSLOT %d MIGRATING %s => OK
		MIGRATE %s %s k 0 10000         => OK
		GET k        => -ASK ...`, slot, target.ID(), host, port))
	dialogue.Dial(t, target.Addr()).Play("ASKING => OK\nGET k => 1")
}
