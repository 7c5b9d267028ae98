// Package planner has a cluster, or a standalone shard, form itself and keep itself in shape.
//
// No node coordinates. Each applies one pure function, Next, to its own view, and takes
// only the step that falls to itself. Before that, the nodes that the step was chosen among
// must have told the same digest of their views, so that none takes a step of another plan.
// Topology checks each proposal again. Package placement decides where copies and slots go.
package planner

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/keyspace/placement"
)

const (
	// idle is the pause between looks at the clock.
	idle = 250 * time.Millisecond
	// usualWait is ample for nodes that start together, whose waits are not worth a line in the log.
	usualWait = time.Second
)

// Machine is the planner's state machine. It keeps the times that a view lacks.
type Machine struct {
	env  msg.Env
	out  msg.Outbox
	view *cluster.View
	failures

	// asking paces the pings for agreement, and acting the attempts at one step.
	asking, acting backoff
	// moving is set during this node's move, and moveErr if the last one has failed.
	moving  bool
	moveErr error

	shown *msg.Activity
	// logAt is when the wait that is shown is logged, unless it is zero.
	logAt time.Time
}

// New returns a machine that waits for its first view.
func New(env msg.Env) *Machine { return &Machine{env: env} }

// Step implements msg.Machine.
func (m *Machine) Step(now time.Time, in msg.Message) {
	switch in := in.(type) {
	case msg.Configure:
		m.env.Config = in.Config
	case msg.Viewed:
		m.view = in.View
		m.failures.note(now, in.View)
	case msg.Outdated:
		m.acting = backoff{}
	case msg.Moved:
		if m.moving, m.moveErr = false, in.Err; in.Err == nil {
			m.acting = backoff{}
		} else {
			m.acting.until = now.Add(m.acting.pause)
		}
	}
	m.out.WakeBy(now)
}

// Flush implements msg.Machine.
func (m *Machine) Flush(now time.Time) ([]msg.Effect, time.Time) {
	if !m.out.Due(now, idle) || m.view == nil {
		return m.out.Drain()
	}
	c := m.env.Config
	step := Next(m.view, Facts{
		LongDead:  func(n *cluster.Node) bool { return m.deadFor(now, n, c.ForgetAfter) },
		Unsettled: m.unsettled(now, c.NodeTimeout),
	})
	if step.Gives == nil && !m.moving && step.Doing == "" {
		m.moveErr = nil
	}
	if !m.moving && (step.Change != nil || step.Gives != nil) {
		step.Waits = m.attempt(now, step)
	}
	m.show(now, msg.Activity{Doing: step.Doing, Waits: step.Waits})
	return m.out.Drain()
}

// attempt takes a step of this node's, or returns what keeps it from that.
func (m *Machine) attempt(now time.Time, step Step) (waits string) {
	if differing := filter(step.Needs, func(n *cluster.Node) bool { return !n.Is(cluster.Agrees) }); len(differing) > 0 {
		if m.due(&m.asking, now, m.view.Digest(), 10*time.Millisecond, time.Second) {
			for _, n := range differing {
				m.out.Tell(msg.Topology, msg.Probe{Peer: n.ID})
			}
		}
		return fmt.Sprintf("%s sees another layout than this node", nameOf(differing[0]))
	}
	patience := 100 * time.Millisecond
	if _, leads := step.Change.(msg.Lead); leads {
		patience = 15 * time.Second // A failover that comes to nothing holds up writes for most of that.
	}
	switch {
	case !m.due(&m.acting, now, m.view.Digest(), patience, 256*patience):
	case step.Gives != nil:
		m.move(step.Gives)
	default:
		m.out.Tell(msg.Topology, msg.Planned{Digest: m.view.Digest(), Change: step.Change, Reason: step.Doing})
	}
	if step.Gives != nil && m.moveErr != nil {
		return "the last move failed: " + m.moveErr.Error()
	}
	return ""
}

func (m *Machine) move(plan *placement.Plan) {
	limit := m.env.Config.SlotsPerMove
	if !m.env.HasKeys() {
		limit = hashslot.Count
	}
	numbers, target := plan.Batch(func(id string) []int { return slices.Collect(new(m.view.Slots(id)).All()) }, limit)
	slots := new(cluster.SlotSet)
	for _, slot := range numbers {
		slots.Add(slot)
	}
	m.moving = true
	m.out.Add(msg.MoveSlots{Slots: slots, Target: target})
}

// backoff paces the attempts at something, for as long as the layout has one digest.
type backoff struct {
	digest uint32
	pause  time.Duration
	until  time.Time
}

// due reports whether it is time for another attempt, and if so counts one.
func (m *Machine) due(b *backoff, now time.Time, digest uint32, first, longest time.Duration) bool {
	if b.digest != digest {
		*b = backoff{digest: digest}
	}
	due := !now.Before(b.until)
	if due {
		b.pause = min(cmp.Or(2*b.pause, first), longest)
		b.until = now.Add(b.pause)
	}
	m.out.WakeBy(b.until)
	return due
}

func (m *Machine) show(now time.Time, activity msg.Activity) {
	switch {
	case m.shown == nil || activity != *m.shown:
		m.shown, m.logAt = &activity, now.Add(usualWait)
		m.out.Add(activity)
	case activity.Waits != "" && !m.logAt.IsZero() && !now.Before(m.logAt):
		m.logAt = time.Time{}
		m.env.Log.Warn("the planner waits", "reason", activity.Waits)
	}
}
