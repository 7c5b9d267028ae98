package node

import (
	"time"

	"github.com/troupekv/troupe/actors/control"
	"github.com/troupekv/troupe/actors/election"
	"github.com/troupekv/troupe/actors/failure"
	"github.com/troupekv/troupe/actors/gossip"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/planner"
	"github.com/troupekv/troupe/actors/replication"
	"github.com/troupekv/troupe/actors/standalone"
	"github.com/troupekv/troupe/actors/topology"
)

func (n *Node) newTopology(env msg.Env, now time.Time, conf []byte) (control.Topology, error) {
	if n.isAlone() {
		return standalone.New(env), nil
	}
	return topology.New(env, now, conf)
}

func (n *Node) newMachine(role msg.Role, env msg.Env) msg.Machine {
	switch role {
	case msg.Gossip:
		return gossip.New(env)
	case msg.Failure:
		return failure.New(env)
	case msg.Election:
		return election.New(env)
	case msg.Planner:
		return planner.New(env)
	default:
		return untilStopping{replication.NewMachine(env, n.data.Stream, n.data.Watermark), n.Done()}
	}
}

// untilStopping silences the replication machine of a node that is closing. It
// would see its own links end, and drop the replicas that are to take over.
type untilStopping struct {
	msg.Machine
	stopping <-chan struct{}
}

func (m untilStopping) Flush(now time.Time) ([]msg.Effect, time.Time) {
	select {
	case <-m.stopping:
		return nil, now.Add(time.Hour)
	default:
		return m.Machine.Flush(now)
	}
}
