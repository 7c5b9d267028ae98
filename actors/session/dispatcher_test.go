package session_test

import (
	"fmt"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/testcluster"
)

// crowd is enough clients for rounds on any of a test machine's cores.
const crowd = 48

func TestClientsInRoundsGetTheirOwnRepliesInOrder(t *testing.T) {
	_, dial := start(t, nil)
	clients := make([]*dialogue.Conn, crowd)
	for i := range clients {
		clients[i] = dial()
	}
	for count := 1; count < 60; count += 3 {
		// A second and a third command come while the first may still wait for its round.
		for range 3 {
			for i, c := range clients {
				c.Send(fmt.Sprint("INCRBY n", i, " ", i))
			}
		}
		for i, c := range clients {
			c.Play(fmt.Sprintf("=> %d\n=> %d\n=> %d", i*count, i*(count+1), i*(count+2)))
		}
	}
	for i, c := range clients {
		c.Send(fmt.Sprint("DEL n", i))
		require.NoError(t, c.Conn.(*net.TCPConn).CloseWrite())
	}
	for _, c := range clients {
		c.Play("=> 1\n=> (closed)")
	}
}

// stall is a plugin whose command keeps its slot's turn until the channel closes.
type stall chan struct{}

func (s stall) Manifest() plugins.Manifest {
	return plugins.Manifest{Name: "stall", DeclaredKeysOnly: true, Commands: []plugins.Command{{
		Name: "stall", Arity: 2, Flags: plugins.ReadOnly, Keys: plugins.FirstKey(plugins.RO),
		Run: func(c plugins.Call) error {
			<-s
			c.Reply().OK()
			return nil
		},
	}}}
}

func TestASlowCommandInARoundHoldsUpNoOtherSlot(t *testing.T) {
	t.Parallel()
	released := make(stall)
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	cluster := testcluster.Start(t, testcluster.Options{Transport: "tcp", Plugins: func() []plugins.Plugin { return []plugins.Plugin{released} }})
	var slow, quick []*dialogue.Conn
	for range crowd {
		slow, quick = append(slow, dialogue.Dial(t, cluster.Addrs()[0])), append(quick, dialogue.Dial(t, cluster.Addrs()[0]))
	}
	for count := range crowd {
		for i, c := range quick {
			if c.Send(fmt.Sprint("INCR n", i)); i == count {
				slow[count].Send(fmt.Sprint("STALL s", count%4))
			}
		}
		for _, c := range quick {
			c.Play(fmt.Sprint("=> ", count+1))
		}
	}
	release()
	for _, c := range slow {
		c.Play("=> OK")
	}
}
