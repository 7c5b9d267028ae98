package replication

import (
	"slices"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/transport/bus"
)

const (
	idle = time.Second
	// syncPoll is the pause between looks at a sync that a step waits for.
	syncPoll = time.Millisecond
	// joinPoll is the pause between looks at a replica that is about to join.
	joinPoll = 5 * time.Millisecond
)

// Machine decides which replicas are in sync. It has the watermark wait for a
// replica before the record names it, and until a record without it is saved.
// So every copy that some record in force may name has all that is committed.
//
// Acknowledgements go straight to the watermark. The machine only looks at them now and then.
type Machine struct {
	env       msg.Env
	out       msg.Outbox
	stream    *commitlog.Stream
	watermark *commitlog.Watermark

	leadership msg.Leadership
	// followers are in order of id.
	followers []*follower
	// proposed is the number of the last proposal. The next is due if dirty is set.
	proposed int
	dirty    bool

	// tenure has been told to wait for required. aloneFrom is where the stream ended when it had to stand alone.
	tenure    *commitlog.Tenure
	required  commitlog.InSync
	aloneFrom int64

	// fence is the number of the Fence that has yet to be answered, and fencedAt its position.
	fence    int
	fencedAt int64
	planned  time.Time
}

// NewMachine returns a machine that waits for its first leadership.
func NewMachine(env msg.Env, stream *commitlog.Stream, watermark *commitlog.Watermark) *Machine {
	return &Machine{env: env, stream: stream, watermark: watermark}
}

// Step implements msg.Machine.
func (m *Machine) Step(now time.Time, in msg.Message) {
	switch in := in.(type) {
	case msg.Configure:
		m.env.Config = in.Config
	case msg.Leadership:
		m.adopt(now, in)
	case msg.ReplicaLinked:
		f := m.follower(in.Node)
		if f.linkedCopy = in.Copy; f.state == outside {
			f.setGoal(m.stream.Offset(), now)
		} else if f.copy != in.Copy {
			m.dismiss(now, f, "it has lost the data that it had")
		}
	case msg.ReplicaUnlinked:
		f := m.follower(in.Node)
		f.linkedCopy = 0
		m.dismiss(now, f, "its link has closed")
	case msg.Fence:
		m.fence, m.fencedAt = in.Number, m.watermark.Fence()
	case msg.Unfence:
		m.fence = 0
		m.watermark.Unfence()
	}
	m.out.WakeBy(now)
}

func (m *Machine) follower(node string) *follower {
	i, found := slices.BinarySearchFunc(m.followers, node, func(f *follower, node string) int { return strings.Compare(f.node, node) })
	if !found {
		m.followers = slices.Insert(m.followers, i, &follower{node: node})
	}
	return m.followers[i]
}

func (m *Machine) adopt(now time.Time, next msg.Leadership) {
	last := m.leadership
	m.leadership = next
	if last.Tenure != 0 && next.Tenure != last.Tenure {
		m.watermark.EndTenure()
	}
	for _, node := range last.Answering {
		m.follower(node).answeredAt = now
	}
	if next.InSyncEpoch == last.InSyncEpoch {
		return
	}
	m.proposed, m.dirty = 0, false
	for _, f := range m.followers {
		f.become(outside, now, 0)
	}
	for _, named := range next.Members {
		f := m.follower(named.Node)
		f.copy, f.answeredAt = named.Copy, now
		f.become(member, now, 0)
		if f.setGoal(m.stream.Offset(), now); f.linkedCopy != 0 && f.linkedCopy != f.copy {
			m.dismiss(now, f, "it has lost the data that it had")
		}
	}
}

// Flush implements msg.Machine.
func (m *Machine) Flush(now time.Time) ([]msg.Effect, time.Time) {
	if m.out.Due(now, idle) {
		if m.leadership.Tenure != 0 {
			m.lead(now)
		}
		m.reviewFence(now)
		m.followers = slices.DeleteFunc(m.followers, func(f *follower) bool {
			return f.state == outside && f.linkedCopy == 0 && now.Sub(f.barredTill) > forgiveAfter
		})
	}
	effects, wake := m.out.Drain()
	m.planned = wake
	return effects, wake
}

func (m *Machine) lead(now time.Time) {
	// After a freeze of this node, the answers may be waiting to be read.
	overslept := !m.planned.IsZero() && now.Sub(m.planned) > m.env.Config.AckTimeout/2
	for _, f := range m.followers {
		if overslept {
			f.goalSetAt, f.answeredAt = now, now
		}
		m.review(now, f)
	}
	m.require()
	m.propose(now)
	m.tenure.Stall(m.leadership.Stalled)
}

func (m *Machine) review(now time.Time, f *follower) {
	timeout := m.env.Config.AckTimeout
	answering := slices.Contains(m.leadership.Answering, f.node)
	if answering {
		f.answeredAt = now
	}
	if f.state == leaving && m.leadership.Saved >= f.proposal {
		f.become(outside, now, 0)
		f.setGoal(m.stream.Offset(), now)
	}
	arrived := f.linkedCopy != 0 && m.watermark.Acknowledged(f.node) >= f.goal
	switch {
	case f.state == leaving:
	case f.state == outside:
		if f.linkedCopy != 0 && answering && m.leadership.InSyncEpoch != 0 {
			m.reviewOutsider(now, f, arrived)
		}
	case !arrived && now.Sub(f.goalSetAt) >= timeout:
		m.dismiss(now, f, "it has not acknowledged for replica-ack-timeout")
	case now.Sub(f.answeredAt) >= timeout:
		m.dismiss(now, f, "it does not answer on the cluster bus")
	case f.state == joining && !arrived:
		m.out.WakeBy(now.Add(joinPoll))
	default:
		if f.state == joining {
			m.env.Log.Info("a replica joins the in-sync set", "replica", f.node)
			f.become(member, now, m.proposed+1)
			m.dirty = true
		}
		if arrived {
			f.setGoal(m.stream.Offset(), now)
		}
		m.out.WakeBy(now.Add(timeout / 4))
	}
}

// reviewOutsider begins to wait for a replica that is so close that writes will hardly notice.
func (m *Machine) reviewOutsider(now time.Time, f *follower, arrived bool) {
	closeEnough := m.env.Config.AckTimeout / 4
	switch lag := now.Sub(f.goalSetAt); {
	case now.Before(f.barredTill) && f.node != m.leadership.Successor:
		m.out.WakeBy(f.barredTill)
		return
	case arrived && lag <= closeEnough:
		f.copy = f.linkedCopy
		f.become(joining, now, 0)
		m.require()
		f.setGoal(m.stream.Offset(), now)
	case arrived:
		f.setGoal(m.stream.Offset(), now)
	case lag > closeEnough:
		m.out.WakeBy(now.Add(closeEnough))
		return
	}
	m.out.WakeBy(now.Add(joinPoll))
}

func (m *Machine) dismiss(now time.Time, f *follower, reason string) {
	if f.state != joining && f.state != member {
		return
	}
	if f.linkedCopy == f.copy {
		f.bar(now, m.env.Config.AckTimeout)
	} else {
		f.bar(now, 0)
	}
	if f.state == joining {
		f.become(outside, now, 0)
		m.out.WakeBy(now)
		return
	}
	m.env.Log.Warn("a replica leaves the in-sync set", "replica", f.node, "reason", reason, "for_at_least", f.barredTill.Sub(now))
	f.become(leaving, now, m.proposed+1)
	m.dirty = true
}

// require tells the watermark whom to wait for.
func (m *Machine) require() {
	next := commitlog.InSync{Alone: m.leadership.InSyncEpoch != 0 || !m.leadership.Replicated}
	for _, f := range m.followers {
		if f.state != outside {
			next.Replicas = append(next.Replicas, f.node)
		}
		next.Alone = next.Alone && (f.state != member || f.proposal > m.leadership.Saved)
	}
	tenure, last := m.watermark.Tenure(), m.required
	if tenure == m.tenure && next.Alone == last.Alone && slices.Equal(next.Replicas, last.Replicas) {
		return
	}
	end := tenure.Require(next)
	if tenure != m.tenure || !last.Alone {
		m.aloneFrom = end
	}
	m.tenure, m.required = tenure, next
}

func (m *Machine) propose(now time.Time) {
	if !m.dirty {
		return
	}
	// What two copies held in memory must be on disk before one copy answers for it.
	if m.required.Alone && !m.watermark.SafeAlone(m.aloneFrom) {
		m.out.WakeBy(now.Add(syncPoll))
		return
	}
	m.proposed, m.dirty = m.proposed+1, false
	proposal := msg.ProposeInSync{InSyncEpoch: m.leadership.InSyncEpoch, Number: m.proposed}
	for _, f := range m.followers {
		if f.state == member {
			proposal.Members = append(proposal.Members, bus.Member{Node: f.node, Copy: f.copy})
		}
	}
	m.out.Tell(msg.Topology, proposal)
}

func (m *Machine) reviewFence(now time.Time) {
	switch {
	case m.fence == 0:
	case m.watermark.SafeAlone(m.fencedAt):
		m.out.Tell(msg.Topology, msg.Fenced{Number: m.fence})
		m.fence = 0
	default:
		m.out.WakeBy(now.Add(syncPoll))
	}
}
