// Package planner forms a standalone shard from nodes that share their seeds, and keeps it in shape.
//
// No node coordinates. Each applies one pure function, Next, to its own view, and
// takes only the step that falls to itself. Topology checks each proposal again.
package planner

import (
	"cmp"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

const (
	// idle is the pause after which a proposal that came to nothing is made again.
	idle = 250 * time.Millisecond
	// usualWait is ample for nodes that start together, whose waits are not worth a line in the log.
	usualWait = time.Second
)

// Machine is the planner's state machine. It keeps the times that a view lacks.
type Machine struct {
	env  msg.Env
	out  msg.Outbox
	view *cluster.View

	failedAt map[string]time.Time
	// waits is the last step's, and is logged at logAt unless that is zero.
	waits string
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
		failedAt := map[string]time.Time{}
		for _, n := range in.View.Nodes() {
			if n.Is(cluster.Failed) {
				failedAt[n.ID] = cmp.Or(m.failedAt[n.ID], now)
			}
		}
		m.failedAt = failedAt
	}
	m.out.WakeBy(now)
}

// Flush implements msg.Machine.
func (m *Machine) Flush(now time.Time) ([]msg.Effect, time.Time) {
	if !m.out.Due(now, idle) || m.view == nil {
		return m.out.Drain()
	}
	step := Next(m.view, func(n *cluster.Node) bool {
		return n.Is(cluster.Failed) && now.Sub(m.failedAt[n.ID]) >= m.env.Config.ForgetAfter
	})
	if step.Proposal != nil {
		m.out.Tell(msg.Topology, step.Proposal)
	}
	if step.Waits != m.waits {
		m.waits, m.logAt = step.Waits, now.Add(usualWait)
	} else if m.waits != "" && !m.logAt.IsZero() && !now.Before(m.logAt) {
		m.logAt = time.Time{}
		m.env.Log.Warn("this node waits to take its place in the shard", "reason", m.waits)
	}
	return m.out.Drain()
}
