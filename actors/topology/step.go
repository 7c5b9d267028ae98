package topology

import (
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

// step is the time, the surroundings and the effects so far of the step that the machine is taking.
type step struct {
	env msg.Env
	out msg.Outbox
	now time.Time
}

func (s *step) reply(to chan<- msg.Result, result msg.Result) {
	s.out.Add(msg.Reply{To: to, Result: result})
}

func (s *step) handshakeTimeout() time.Duration { return max(s.timeout(), time.Second) }

func (s *step) wireAddress(ip string, port, other, busPort uint16) cluster.Address {
	return cluster.WireAddress(ip, port, other, busPort, s.env.Config.TLS)
}

func (s *step) timeout() time.Duration { return s.env.Config.NodeTimeout }
