package topology

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/cluster/news"
	"github.com/troupekv/troupe/transport/bus"
)

// replicaOfB returns a replica that is linked to its master b, and knows of another replica c.
func replicaOfB(t *testing.T) *Machine {
	m, err := open(id("a") + " 10.0.0.1:6379@16379 myself,slave " + id("b") + " 0 0 1 connected\n" +
		id("b") + " 10.0.0.2:6379@16379 master - 0 0 1 connected 0-16383\n" +
		id("c") + " 10.0.0.3:6379@16379 slave " + id("b") + " 0 0 1 connected\nvars currentEpoch 1 lastVoteEpoch 0\n")
	require.NoError(t, err)
	m.Step(m.now, msg.Probe{Peer: id("b")})
	m.Step(m.now, msg.LinkUp{Link: -1, LocalIP: "10.0.0.1", RemoteIP: "10.0.0.2"})
	m.Flush(m.now)
	return m
}

// announced returns the ids in the gossip of the announcement that a change of the settings causes.
func announced(m *Machine, now time.Time) (ids []string) {
	m.Step(now, msg.Configure{Config: m.env.Config})
	effects, _ := m.Flush(now)
	for _, effect := range effects {
		if send, ok := effect.(msg.Send); ok {
			for _, entry := range send.Message.Gossip {
				ids = append(ids, entry.ID)
			}
		}
	}
	return ids
}

func TestAForgottenNodeIsNeverAnnounced(t *testing.T) {
	for _, pause := range []time.Duration{0, 2 * news.BanTime} {
		m := replicaOfB(t)
		m.Step(m.now, msg.Suspect{Peer: id("c"), Since: m.now})
		require.Equal(t, []string{id("c")}, announced(m, m.now))
		m.Step(m.now, msg.Packet{Link: -1, Message: &bus.Message{
			Type: bus.Pong, Extensions: bus.Extensions{Forgotten: []bus.Ban{{ID: id("c"), Seconds: 60}}},
			Header: bus.Header{Sender: id("b"), CurrentEpoch: 1, ConfigEpoch: 1, Slots: (*bus.Slots)(m.known(id("b")).slots), Port: 6379, BusPort: 16379},
		}})
		require.Nil(t, m.known(id("c")))
		if pause > 0 {
			m.Flush(m.now)
		}
		require.Empty(t, announced(m, m.now.Add(pause)))
	}
}

func TestAPeerThatComesAndGoesLeavesNothingToAnnounce(t *testing.T) {
	m := replicaOfB(t)
	for range 3 {
		for _, suspected := range []bool{true, false} {
			m.health.setSuspected(m.known(id("c")), suspected)
			m.Flush(m.now)
		}
	}
	require.Empty(t, announced(m, m.now))
}
