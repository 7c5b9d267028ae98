package persistence_test

import (
	"strings"
	"testing"

	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/testcluster"
)

func TestWaitAOFVouchesForNothingAfterADemotion(t *testing.T) {
	t.Parallel()
	options := testcluster.Options{Standalone: true, Config: map[string]string{"appendonly": "yes"}, SkipComparison: true}
	n, other := testcluster.Start(t, options).Nodes()[0], testcluster.Start(t, options).Nodes()[0]
	waiter, admin := dialogue.Dial(t, n.Addr()), dialogue.Dial(t, n.Addr())
	waiter.Play("SET k doomed => OK\nWAITAOF 1 1 0")
	admin.Await("INFO clients", "blocked_clients:1")
	admin.Play("REPLICAOF " + strings.Replace(other.Addr(), ":", " ", 1) + " => OK")
	waiter.Play("=> -UNBLOCKED...")
}
