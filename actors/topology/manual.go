package topology

import (
	"cmp"
	"errors"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

const (
	// pauseTime is twice what a replica may take over a manual failover.
	pauseTime = 10 * time.Second
	// pauseGrace is how much longer a pause lasts while the lease is renewed.
	pauseGrace = time.Second
	// handoverTime is what a replica may take over a manual failover.
	handoverTime = pauseTime / 2
)

// manualFailovers is a master's state in the failovers that it agrees to.
type manualFailovers struct {
	pause *pause
	// pauses numbers them, so that a late Drained is told from a fresh one.
	pauses   int
	handover *handover
	// leaving tells that this node is about to stop, and so must not be elected.
	leaving bool
	// graceful keeps the lease of a master that has handed its shard over.
	graceful bool
}

// pause is a master's side of a manual failover.
type pause struct {
	replica *member
	until   time.Time
	drained bool
	offset  int64
	// expired tells that the replica's time is over.
	expired bool
}

// handover is a master's wish to be replaced before it stops.
type handover struct {
	replyTo   chan<- msg.Result
	successor *member
	until     time.Time
}

func (m *Machine) failover(c msg.Failover) error {
	master := m.known(m.me.MasterID)
	switch {
	case c.Takeover && m.me.Is(cluster.Master) && (m.recovery != nil || m.leadership.stalled):
		m.takeOver()
		return nil
	case m.me.Is(cluster.Master):
		return errors.New("ERR You should send CLUSTER FAILOVER to a replica")
	case master == nil:
		return errors.New("ERR I'm a replica but my master is unknown to me")
	case c.Takeover:
		m.takeOver()
		return nil
	case !c.Force && (master.Is(cluster.Failed) || master.out == nil):
		return errors.New("ERR Master is down or failed, please use CLUSTER FAILOVER FORCE")
	case !c.Force:
		m.send(master.out, m.packet(bus.ManualStart))
	}
	m.env.Log.Info("began a manual failover", "master", master.ID, "forced", c.Force)
	m.out.Tell(msg.Election, msg.StartManual{Force: c.Force})
	return nil
}

// takeOver makes this node its shard's master on an operator's word alone.
func (m *Machine) takeOver() {
	m.bump(cluster.AcceptLoss)
	// The master that it follows may have been replaced already.
	for _, p := range m.members {
		if p.ShardID == m.me.ShardID {
			m.replaceMaster(p, m.currentEpoch)
		}
	}
	m.impose(soleWish(m.ownCopy(), m.env.Config.AckNone), cluster.AcceptLoss)
	m.lead()
	m.restartLease()
}

// receiveManualStart pauses writes if a replica sent it. From a Troupe master
// it is an invitation to begin a manual failover.
func (m *Machine) receiveManualStart(from *member) {
	if from.ID == m.me.MasterID && from.Is(cluster.Troupe) {
		if err := m.failover(msg.Failover{}); err != nil {
			m.env.Log.Warn("declined the master's handover", "reason", err)
		}
		return
	}
	if from.MasterID != m.me.ID || !m.me.Is(cluster.Master) {
		m.env.Log.Info("refused a manual failover", "node", from.ID, "reason", "it is not a replica of this node")
		return
	}
	m.env.Log.Info("pauses writes for a manual failover", "replica", from.ID)
	if m.pause == nil {
		m.pauses++
		m.pause = new(pause)
		m.out.Add(msg.Pause{Number: m.pauses})
	} else if m.pause.drained {
		m.ping(from)
	}
	m.pause.replica, m.pause.until, m.pause.expired = from, m.now.Add(pauseTime), false
}

func (m *Machine) drained(in msg.Drained) {
	if m.pause == nil || in.Pause != m.pauses {
		return
	}
	m.pause.drained, m.pause.offset, m.leaseMoved = true, in.Offset, true
	if replica := m.peer(m.pause.replica.ID); replica != nil {
		m.ping(replica)
	}
}

// reviewPause ends a pause that has run out, once a fresh lease shows that the
// replica has not won unheard.
func (m *Machine) reviewPause() {
	f := m.pause
	if f == nil {
		return
	}
	if !f.expired && !m.now.Before(f.until) {
		m.env.Log.Warn("the manual failover timed out", "replica", f.replica.ID)
		f.expired, f.until = true, m.now.Add(pauseGrace)
		m.restartLease()
	}
	if f.expired && (!m.now.Before(f.until) || m.now.Before(m.leaseEnd())) {
		m.resume()
		return
	}
	m.out.WakeBy(f.until)
}

func (m *Machine) resume() {
	if m.pause != nil {
		m.pause, m.leaseMoved = nil, true
		m.out.Add(msg.Resume{})
		// The replicas have taken the pause as the end of their promises.
		for _, p := range m.replicasOf(m.me) {
			m.voidShare(p)
			m.ping(p)
		}
	}
}

func (m *Machine) beginHandover(replyTo chan<- msg.Result) {
	if m.handover != nil {
		m.reply(replyTo, msg.Result{Err: errors.New("a handover is in progress")})
		return
	}
	m.leaving = true
	m.handover = &handover{replyTo: replyTo, until: m.now.Add(handoverTime)}
}

func (m *Machine) reviewHandover() {
	h := m.handover
	if h == nil {
		return
	}
	var err error
	switch successor := m.bestSuccessor(h.successor); {
	case !m.me.Votes() || len(m.replicasOf(m.me)) == 0:
	case successor == nil:
		err = errors.New("no Troupe replica is connected, synced and allowed to fail over")
	case !m.now.Before(m.leaseEnd()):
		err = errors.New("a majority of masters cannot be reached")
	case !m.now.Before(h.until):
		err = errors.New("the replica did not take over in time")
	default:
		if successor != h.successor {
			h.successor = successor
			m.env.Log.Info("hands its shard over", "replica", successor.ID)
			m.send(successor.out, m.packet(bus.ManualStart))
		}
		m.out.WakeBy(h.until)
		return
	}
	m.handover = nil
	m.reply(h.replyTo, msg.Result{Err: err})
}

// bestSuccessor returns the freshest replica that can take over, in sync if any is, or chosen if it still can.
func (m *Machine) bestSuccessor(chosen *member) (best *member) {
	for _, p := range m.replicasOf(m.me) {
		if !p.Is(cluster.Troupe) || !p.healthy() || !p.connected() || p.marks&bus.Unfit != 0 {
			continue
		}
		if p == chosen {
			return p
		}
		if best == nil || cmp.Or(cmp.Compare(p.Flags&cluster.InSync, best.Flags&cluster.InSync), cmp.Compare(p.offset, best.offset)) > 0 {
			best = p
		}
	}
	return best
}
