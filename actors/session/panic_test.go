package session_test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/plugins"
)

func TestASessionThatHasPanickedSendsNothingMore(t *testing.T) {
	var panicked atomic.Bool
	m := newMaster(t, plugins.Command{
		Name: "faulty", Arity: 1, Run: func(plugins.Call) error { return nil },
		FlagsFor: func([][]byte) plugins.Flags {
			panicked.Store(true)
			panic("a mistake")
		},
	})
	c := m.dial()
	c.Send("BLPOP q 0\r\nSET uncommitted 1\r\nFAULTY")
	m.await("blocked_clients", 1)
	victim, other := m.server.Sessions()[0], m.dial()
	other.Play("PING => PONG")
	defer m.server.HoldSupervisor()()

	other.Play("CLIENT UNBLOCK 1 => 1") // The goroutine of the wait runs the rest.
	c.Play("=> nil")
	dialogue.Until(t, "the session has panicked", panicked.Load)
	victim.Push(&clients.Message{Encoded: []byte("+pushed\r\n")})
	require.Equal(t, "(closed)", c.Next())
}
