// Package gossip decides when to talk to each peer: when to ping it, when to
// dial it again, when to rebuild a link that has fallen silent, and when to try
// the seeds. It owns only timers; topology sends the packets, which package news fills.
package gossip

import (
	"maps"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

const (
	// firstRetry is the shortest pause before dialling again or asking again
	// for a refused lease. It doubles up to longestRetry.
	firstRetry   = 10 * time.Millisecond
	longestRetry = 500 * time.Millisecond
	// extraPing is how often the peer that answered longest ago is pinged out of turn.
	extraPing = time.Second
	// seedRetry is how often the seeds are tried while a known node is out of reach, or the shard has yet to form.
	seedRetry = 500 * time.Millisecond
	// seedRound is how often a cluster that runs itself tries them anyway. A seed that
	// it has forgotten may be back without its files, and know of no other node.
	seedRound = time.Minute
)

type peer struct {
	node     *cluster.Node
	answered time.Time
	// asked is when the unanswered ping on the present link left.
	asked time.Time
	// retry, if set, replaces the usual time of the next ping.
	retry   time.Time
	backoff time.Duration
	linked  bool
	// promise is the length of its last part in the lease.
	promise time.Duration
}

// Machine is the gossip state machine.
type Machine struct {
	env       msg.Env
	out       msg.Outbox
	view      *cluster.View
	peers     []*peer
	byID      map[string]*peer
	nextExtra time.Time
	nextSeeds time.Time
	nextRound time.Time
}

// New returns a machine that waits for its first view.
func New(env msg.Env) *Machine { return &Machine{env: env, byID: map[string]*peer{}} }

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
	case msg.Lost:
		if p := m.byID[in.Peer]; p != nil {
			p.linked, p.asked = false, time.Time{}
			m.retryLater(now, p)
		}
	}
}

func (m *Machine) adopt(now time.Time, view *cluster.View) {
	m.view, m.peers = view, m.peers[:0]
	for _, node := range view.Nodes() {
		if node == view.Myself() {
			continue
		}
		p := m.byID[node.ID]
		if p == nil || p.node.IP != node.IP || p.node.BusPort != node.BusPort {
			p = &peer{retry: now}
			m.byID[node.ID] = p
		}
		p.node = node
		m.peers = append(m.peers, p)
	}
	if len(m.byID) > len(m.peers) {
		maps.DeleteFunc(m.byID, func(id string, _ *peer) bool { return view.Node(id) == nil })
	}
	m.out.WakeBy(now)
}

func (m *Machine) heard(now time.Time, p *peer, in msg.Heard) {
	if !in.Answer {
		if !p.linked && p.asked.IsZero() && p.retry.After(now.Add(firstRetry)) {
			p.retry = now.Add(firstRetry) // it is back
			m.out.WakeBy(p.retry)
		}
		return
	}
	if !p.linked {
		p.backoff = 0
	}
	p.answered, p.asked, p.retry, p.linked = now, time.Time{}, time.Time{}, true
	p.promise = in.Message.Troupe.Promise
	if t := in.Message.Troupe; t.Has(bus.IsTroupe) && t.Promise == 0 && m.view.Myself().Is(cluster.Master) {
		m.retryLater(now, p)
		return
	}
	p.backoff = 0
	m.out.WakeBy(m.due(p))
}

func (m *Machine) retryLater(now time.Time, p *peer) {
	p.retry = now.Add(p.backoff)
	p.backoff = min(max(2*p.backoff, firstRetry), longestRetry, m.env.Config.NodeTimeout/4)
	m.out.WakeBy(p.retry)
}

// due returns when the peer next needs a ping.
func (m *Machine) due(p *peer) time.Time {
	c := m.env.Config
	switch {
	case !p.asked.IsZero():
		return p.asked.Add(c.NodeTimeout / 2)
	case !p.retry.IsZero():
		return p.retry
	}
	interval := c.NodeTimeout * 2 / 5
	if me := m.view.Myself(); p.node.Votes() && me.Is(cluster.Master) || p.node.MasterID == me.ID {
		interval = c.NodeTimeout / 4 // these answers keep the lease alive
		if p.promise > 0 {
			interval = min(interval, p.promise/2) // its node timeout may be shorter
		}
	}
	if c.PingInterval > 0 {
		interval = min(interval, c.PingInterval)
	}
	return p.answered.Add(interval)
}

// Flush implements msg.Machine.
func (m *Machine) Flush(now time.Time) ([]msg.Effect, time.Time) {
	if m.out.Due(now, extraPing) && m.view != nil {
		m.pingThoseDue(now)
		m.pingLongestQuiet(now)
		m.trySeeds(now)
	}
	return m.out.Drain()
}

func (m *Machine) pingThoseDue(now time.Time) {
	// Routine pings that are nearly due leave together, which saves wake-ups.
	soon := now.Add(m.env.Config.NodeTimeout / 32)
	for _, p := range m.peers {
		due := m.due(p)
		if routine := p.asked.IsZero() && p.retry.IsZero(); !due.After(now) || routine && due.Before(soon) {
			m.probe(now, p)
			due = m.due(p)
		}
		m.out.WakeBy(due)
	}
}

// probe pings the peer, on a new link if the last ping went unanswered: the
// fault may be the link's alone.
func (m *Machine) probe(now time.Time, p *peer) {
	rebuild := !p.asked.IsZero()
	m.out.Tell(msg.Topology, msg.Probe{Peer: p.node.ID, Rebuild: rebuild})
	p.asked, p.retry = now, time.Time{}
	p.linked = p.linked && !rebuild
}

// pingLongestQuiet keeps gossip flowing when the node timeout is long.
func (m *Machine) pingLongestQuiet(now time.Time) {
	if now.Before(m.nextExtra) {
		return
	}
	m.nextExtra = now.Add(extraPing)
	var quietest *peer
	for _, p := range m.peers {
		if p.linked && p.asked.IsZero() && (quietest == nil || p.answered.Before(quietest.answered)) {
			quietest = p
		}
	}
	if quietest != nil {
		m.probe(now, quietest)
	}
}

func (m *Machine) trySeeds(now time.Time) {
	if c := m.env.Config; c.HasSeeds && c.Plans() && !now.Before(m.nextRound) {
		if !m.nextRound.IsZero() {
			m.out.Add(msg.FindSeeds{})
		}
		m.nextRound = now.Add(seedRound)
	}
	forming := m.env.Config.Plans() && m.view.Size() == 0
	outOfReach := func(p *peer) bool { return !p.linked && !p.node.Is(cluster.Handshake) }
	if !m.env.Config.HasSeeds || !forming && !slices.ContainsFunc(m.peers, outOfReach) {
		return
	}
	if !now.Before(m.nextSeeds) {
		m.nextSeeds = now.Add(seedRetry)
		m.out.Add(msg.FindSeeds{})
	}
	m.out.WakeBy(m.nextSeeds)
}
