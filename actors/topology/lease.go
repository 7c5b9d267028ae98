package topology

import (
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/transport/bus"
)

// A master's lease has two parts, both made of promises that come with pongs.
//
// Each in-sync replica promises not to take the master's place for a while. No
// other replica can, so until the first of those promises ends no read is stale.
//
// A majority of the masters with slots, itself included, promises not to vote for
// its replacement. That stops a master that is cut off, and is all that guards a
// shard while it has no in-sync set.

// forever stands for a lease that needs no other node.
const forever = 100 * 365 * 24 * time.Hour

// promise returns for how long this node will neither vote nor campaign to replace the member. It goes into a pong.
func (m *Machine) promise(p *member) time.Duration {
	span := m.timeout()
	switch {
	case m.votedAgainst(p) || p.Votes() && p.Is(cluster.Failed):
		return 0
	case p.ID != m.me.MasterID:
	case m.campaigning() || p.paused:
		return 0
	default:
		span /= 2 // A replica's promise must end first, or it would delay its own election.
	}
	p.promised = m.now.Add(span)
	return span
}

// takeShare renews a peer's part in this node's lease. It counts from when the ping
// left, since the promise cannot have begun earlier. Redis and Valkey promise
// nothing, so their pong stands for a promise of the node timeout.
func (m *Machine) takeShare(l *link, pong *bus.Message) {
	span, answered := m.timeout(), 0
	if pong.Troupe.Has(bus.IsTroupe) {
		span = min(span, pong.Troupe.Promise)
		answered = slices.IndexFunc(l.pings, func(p ping) bool { return p.seq == pong.Troupe.Echo })
	}
	if answered < 0 || len(l.pings) == 0 {
		return
	}
	l.peer.informed = l.pings[answered].sent
	if span > 0 {
		l.peer.backed = l.pings[answered].seq
		m.setShare(l.peer, shareEnd(l.pings[answered].sent, span))
	}
	l.pings = slices.Delete(l.pings, 0, answered+1)
}

// shareEnd allows for a peer whose clock runs up to 6% faster.
func shareEnd(asked time.Time, span time.Duration) time.Time { return asked.Add(span - span/16) }

func (m *Machine) setShare(p *member, end time.Time) {
	p.share = end
	m.leaseMoved = m.leaseMoved || p.Votes() || p.MasterID == m.me.ID || slices.Contains(m.leadership.counted, p.ID)
}

// restartLease voids every share, and every ping that could still bring one, and asks anew.
func (m *Machine) restartLease() {
	for _, p := range m.members {
		m.voidShare(p)
		// A replica's share counts from the moment that it is promoted.
		if p != m.me && !p.Votes() && p.connected() {
			m.ping(p)
		}
	}
	m.pingVoters()
}

func (m *Machine) pingVoters() {
	for _, p := range m.members {
		if p != m.me && p.Votes() {
			m.ping(p)
		}
	}
}

// voidShare ends the member's part of the lease, and forgets the pings that could renew it.
func (m *Machine) voidShare(p *member) {
	if m.setShare(p, time.Time{}); p.out != nil && p.Is(cluster.Troupe) {
		p.out.pings = nil
	}
}

func (m *Machine) leaseEnd() time.Time {
	switch {
	case m.me.Is(cluster.Replica) && m.graceful:
		return m.lease.Until
	case m.me.Is(cluster.Replica) || m.recovery != nil:
		return time.Time{}
	}
	return m.majority(func(p *member) time.Time { return p.share })
}

// unreplacedUntil returns when the first promise of an in-sync replica ends.
func (m *Machine) unreplacedUntil() time.Time {
	if !m.leadership.leading || m.pause != nil && m.pause.drained {
		return time.Time{}
	}
	until := m.me.created.Add(forever)
	for _, id := range m.leadership.counted {
		p := m.peer(id)
		if p == nil || p.MasterID != m.me.ID {
			return time.Time{}
		}
		until = earliest(until, p.share)
	}
	return until
}

// majority returns the latest time that a majority of the masters with slots
// reach, where this node reaches any.
func (m *Machine) majority(of func(*member) time.Time) time.Time {
	always, times := m.me.created.Add(forever), make([]time.Time, 0, 16)
	for _, p := range m.members {
		if p == m.me && p.Votes() {
			times = append(times, always)
		} else if p.Votes() {
			times = append(times, of(p))
		}
	}
	if len(times) == 0 {
		return always
	}
	slices.SortFunc(times, time.Time.Compare)
	return times[(len(times)-1)/2]
}

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }
