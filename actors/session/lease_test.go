package session_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/dialogue"
)

const neverLeased = `
	PING => PONG
	PUBLISH k x => 0
	SPUBLISH k x => 0
	MULTI => OK
	SPUBLISH k x => QUEUED
	EXEC => [0]`

func TestAMasterWithoutItsLeaseServesNoData(t *testing.T) {
	m := newMaster(t)
	c := m.dial()
	c.Play("GET k => nil")
	m.leaseLost.Store(true)
	for command := range dependents {
		c.Play(command + " => -CLUSTERDOWN ...")
	}
	c.Play("MULTI => OK\nGET k => QUEUED\nEXEC => -CLUSTERDOWN ...")
	c.Play(neverLeased)

	require.NoError(t, m.Exec.AllowReadsWhenDown.Set("yes"))
	m.replaceable.Store(new(make(chan struct{})))
	c.Play("GET k => nil\nDBSIZE => 0\nSET k 1 => -CLUSTERDOWN ...")
}

func TestAMasterWithoutSlotsNeedsNoLease(t *testing.T) {
	m := newMaster(t)
	m.leaseLost.Store(true)
	m.show(&cluster.Node{Flags: cluster.Master}, &cluster.Node{Flags: cluster.Master}, "other")
	m.dial().Play("DBSIZE => 0\nGET k => -MOVED ...")
}

func TestCommandsParkWhileTheMasterMayHaveBeenReplaced(t *testing.T) {
	m := newMaster(t)
	m.committed("SET k 1")
	park := func(commands ...string) (parked []*dialogue.Conn, changed chan struct{}) {
		m.replaceable.Store(new(make(chan struct{})))
		for _, command := range commands {
			c := m.dial()
			c.Send(command)
			parked = append(parked, c)
		}
		m.await("blocked_clients", len(commands))
		m.dial().Play(neverLeased)
		return parked, *m.replaceable.Load()
	}
	parked, changed := park("GET k", "DBSIZE", "SET k 2 NX")
	m.replaceable.Store(nil)
	close(changed)
	for i, reply := range []string{"1", "1", "nil"} {
		parked[i].Play("=> " + reply)
	}

	parked, _ = park("GET k", "SET k 2")
	m.follow()
	for _, c := range parked {
		c.Play("=> -MOVED ...")
	}
}
