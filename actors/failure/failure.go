// Package failure detects failed nodes. It times each peer's silence, tallies
// the masters' reports, and proposes PFAIL, FAIL and recovery to topology.
//
// Its proposals follow from its state and the view, so one that topology
// refuses is made again for as long as it holds.
package failure

import (
	"maps"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

const (
	// reportLife is how many node timeouts a report counts for.
	reportLife = 2
	// troupeHold is how long FAIL sticks to a Troupe master that answers again,
	// to let an election finish. It can be short because its lease keeps it safe.
	troupeHold = time.Second
	// recheck is the pause between reviews while any peer is in doubt.
	recheck = 50 * time.Millisecond
)

type peer struct {
	node     *cluster.Node
	heard    time.Time
	asked    time.Time // of the oldest unanswered ping
	answered time.Time
	failed   time.Time
	gone     bool
	marks    bus.Marks
}

// Machine is the failure detector's state machine.
type Machine struct {
	env   msg.Env
	out   msg.Outbox
	view  *cluster.View
	peers []*peer
	byID  map[string]*peer
	// reports holds when each master last reported a node, by node and then by master.
	reports map[string]map[string]time.Time
	planned time.Time
}

// New returns a machine that waits for its first view.
func New(env msg.Env) *Machine {
	return &Machine{env: env, byID: map[string]*peer{}, reports: map[string]map[string]time.Time{}}
}

// Step implements msg.Machine.
func (m *Machine) Step(now time.Time, in msg.Message) {
	switch in := in.(type) {
	case msg.Configure:
		m.env.Config = in.Config
		m.out.WakeBy(now)
	case msg.Viewed:
		m.adopt(now, in.View)
	case msg.Heard:
		if p := m.byID[in.Message.Sender]; p != nil {
			m.heard(now, p, in)
		}
	case msg.Asked:
		if p := m.byID[in.Peer]; p != nil && p.asked.IsZero() {
			p.asked = now
			m.out.WakeBy(m.deadline(p))
		}
	case msg.Gone:
		if p := m.byID[in.Peer]; p != nil {
			p.gone = true
			m.out.WakeBy(now)
		}
	case msg.Request:
		if count, ok := in.Command.(msg.CountReports); ok {
			all, _ := m.tally(now, count.Node)
			m.out.Add(msg.Reply{To: in.ReplyTo, Result: msg.Result{Number: all}})
		}
	}
}

func (m *Machine) adopt(now time.Time, view *cluster.View) {
	m.view, m.peers = view, m.peers[:0]
	for _, node := range view.Nodes() {
		if node.Is(cluster.Myself | cluster.Handshake) {
			continue
		}
		p := m.byID[node.ID]
		if p == nil {
			p = &peer{heard: now}
			m.byID[node.ID] = p
		}
		if node.Is(cluster.Failed) && (p.node == nil || !p.node.Is(cluster.Failed)) {
			p.failed = now
		}
		p.node = node
		m.peers = append(m.peers, p)
	}
	if len(m.byID) > len(m.peers) {
		maps.DeleteFunc(m.byID, func(id string, _ *peer) bool { return view.Node(id) == nil })
	}
	for id := range m.reports {
		if m.byID[id] == nil {
			delete(m.reports, id)
		}
	}
	m.out.WakeBy(now)
}

func (m *Machine) heard(now time.Time, p *peer, in msg.Heard) {
	p.heard, p.gone = now, false
	if in.Answer {
		p.answered, p.asked = now, time.Time{}
	}
	if p.node.Is(cluster.Failed) {
		m.out.WakeBy(now)
	}
	if in.Outdated {
		return
	}
	p.marks = in.Message.Troupe.Marks
	if in.Message.Type.Heartbeat() && p.node.Is(cluster.Master|cluster.Voter) {
		m.takeReports(now, in.Message)
	}
}

func (m *Machine) takeReports(now time.Time, from *bus.Message) {
	failing := bus.Suspected | bus.Failed
	if from.Troupe.Has(bus.IsTroupe) {
		// Troupe lists every node that is silent towards it, and tells that from
		// a FAIL that it has merely been told of.
		failing = bus.Suspected
		for _, by := range m.reports {
			delete(by, from.Sender)
		}
	}
	for i := range from.Gossip {
		g := &from.Gossip[i]
		if g.Flags&failing == 0 {
			delete(m.reports[g.ID], from.Sender)
		} else if p := m.byID[g.ID]; p != nil {
			if m.reports[g.ID] == nil {
				m.reports[g.ID] = map[string]time.Time{}
			}
			m.reports[g.ID][from.Sender] = now
			if !p.node.Is(cluster.Failed) {
				m.out.WakeBy(now)
			}
		}
	}
}

// tally counts the unexpired reports of voters about a node: all
// of them, and those from Troupe nodes.
func (m *Machine) tally(now time.Time, about string) (all, troupe int) {
	for id, at := range m.reports[about] {
		reporter := m.view.Node(id)
		if reporter == nil || now.Sub(at) > reportLife*m.env.Config.NodeTimeout {
			delete(m.reports[about], id)
		} else if reporter.Votes() {
			all++
			if reporter.Is(cluster.Troupe) {
				troupe++
			}
		}
	}
	if len(m.reports[about]) == 0 {
		delete(m.reports, about)
	}
	return all, troupe
}

// Flush implements msg.Machine.
func (m *Machine) Flush(now time.Time) ([]msg.Effect, time.Time) {
	timeout := m.env.Config.NodeTimeout
	if m.out.Due(now, timeout) {
		overslept := !m.planned.IsZero() && now.Sub(m.planned) > timeout/4
		for _, p := range m.peers {
			if overslept && !p.asked.IsZero() {
				p.asked = now // the answer may be waiting to be read
			}
			m.reviewSilence(now, p)
			m.reviewReports(now, p)
		}
	}
	effects, wake := m.out.Drain()
	m.planned = wake
	return effects, wake
}

// deadline is when a peer that owes an answer has been silent for the node
// timeout, and has had half of it to answer.
func (m *Machine) deadline(p *peer) time.Time {
	timeout := m.env.Config.NodeTimeout
	silent, unanswered := p.heard.Add(timeout), p.asked.Add(timeout/2)
	if silent.After(unanswered) {
		return silent
	}
	return unanswered
}

func (m *Machine) reviewSilence(now time.Time, p *peer) {
	reason := "silent for the node timeout"
	switch {
	case p.node.Is(cluster.Suspected):
		return
	case p.gone:
		reason = "its links closed and it refuses new ones"
	case p.asked.IsZero():
		return
	case now.Before(m.deadline(p)):
		m.out.WakeBy(m.deadline(p))
		return
	}
	m.out.Tell(msg.Topology, msg.Suspect{Peer: p.node.ID, Since: p.heard, Reason: reason})
	m.out.WakeBy(now.Add(recheck))
}

func (m *Machine) reviewReports(now time.Time, p *peer) {
	all, troupe := m.tally(now, p.node.ID)
	// A node that still hears the peer trusts only Troupe's reports, which are
	// withdrawn at once; Redis's linger long after a recovery.
	reports := troupe
	if p.node.Is(cluster.Suspected) {
		reports = all
		if m.view.Myself().Votes() {
			reports++
		}
	}
	agreed := reports >= m.view.Quorum()
	switch {
	case !p.node.Is(cluster.Failed):
		if agreed {
			m.out.Tell(msg.Topology, msg.MarkFailed{Peer: p.node.ID, Reports: reports})
		}
	case !p.node.Is(cluster.Suspected) && p.answered.After(p.failed):
		if reason := m.recovery(now, p); reason != "" && !agreed {
			m.out.Tell(msg.Topology, msg.ClearFailed{Peer: p.node.ID, Reason: reason})
		}
		m.out.WakeBy(now.Add(recheck))
	}
}

// recovery returns why a failed peer that answers again is no longer failed,
// or "" while a replica may yet replace it.
func (m *Machine) recovery(now time.Time, p *peer) string {
	hold := 2 * m.env.Config.NodeTimeout
	if p.node.Is(cluster.Troupe) {
		hold = min(hold, troupeHold)
	}
	switch {
	case p.marks&bus.Yielding != 0:
		return ""
	case !p.node.OwnsSlots():
		return "it answers again and owns no slots"
	case !m.hasSuccessor(p.node):
		return "it answers again and no replica can replace it"
	case now.Sub(p.failed) > hold:
		return "it answers again and nobody has replaced it"
	}
	return ""
}

func (m *Machine) hasSuccessor(master *cluster.Node) bool {
	for _, replica := range m.view.Replicas(master.ID) {
		if !replica.Is(cluster.Failed | cluster.NoFailover) {
			return true
		}
	}
	return false
}
