package topology

import (
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/transport/bus"
)

// A master acknowledges writes only while a majority of the masters with
// slots, itself included, have promised not to vote for its replacement. Every
// majority that could elect a replica then holds a voter that will wait.

// forever stands for a lease that needs no other node.
const forever = 100 * 365 * 24 * time.Hour

// promise returns for how long this node will now withhold its vote against the member.
func (m *Machine) promise(p *member) time.Duration {
	if m.votedAgainst(p) || p.Votes() && (p.Is(cluster.Failed) || m.now.Before(m.rivalLease(p, p.slots))) {
		return 0
	}
	p.promised = m.now.Add(m.timeout())
	return m.timeout()
}

// rivalsOf returns the earlier masters of the member's shard that claim the
// slots. They have been replaced, but may not know it.
func (m *Machine) rivalsOf(p *member, slots *cluster.SlotSet) (rivals []*member) {
	for _, q := range m.members {
		if m.isRival(q, p, slots) {
			rivals = append(rivals, q)
		}
	}
	return rivals
}

func (m *Machine) isRival(p, heir *member, slots *cluster.SlotSet) bool {
	return p != m.me && p.Is(cluster.Master) && p.ShardID == heir.ShardID && p.ConfigEpoch < heir.ConfigEpoch && p.claimed.Overlaps(slots)
}

// rivalLease returns until when a promise to a rival keeps the slots from anyone else.
func (m *Machine) rivalLease(p *member, slots *cluster.SlotSet) (end time.Time) {
	for _, q := range m.rivalsOf(p, slots) {
		if !m.votedAgainst(q) {
			end = latest(end, q.promised)
		}
	}
	return end
}

// noteRivals picks the replaced masters whose claims a restart must not forget,
// because a promise to them still runs.
func (m *Machine) noteRivals() {
	for _, p := range m.members {
		p.rival = m.now.Before(p.promised) && !m.votedAgainst(p) && !sameSlots(p.slots, p.claimed) &&
			slices.ContainsFunc(m.members, func(heir *member) bool { return m.isRival(p, heir, heir.slots) })
	}
}

// sweepRivals drops ended promises from nodes.conf, where a restart would renew them.
func (m *Machine) sweepRivals() {
	m.unsaved = m.unsaved || slices.ContainsFunc(m.members, func(p *member) bool { return p.rival && !m.now.Before(p.promised) })
}

// takeShare renews a peer's share from the time at which the ping that it
// answers was sent. Redis and Valkey promise nothing, so their pong must do.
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
		m.setShare(l.peer, shareEnd(l.pings[answered].sent, span))
	}
	l.pings = slices.Delete(l.pings, 0, answered+1)
}

// shareEnd allows for a peer whose clock runs up to 6% faster.
func shareEnd(asked time.Time, span time.Duration) time.Time { return asked.Add(span - span/16) }

func (m *Machine) setShare(p *member, end time.Time) {
	p.share = end
	m.leaseMoved = m.leaseMoved || p.Votes()
}

// restartLease voids every share, and every ping that could still bring one, and asks anew.
func (m *Machine) restartLease() {
	m.earned = time.Time{}
	for _, p := range m.members {
		m.setShare(p, time.Time{})
		if p.out != nil && p.Is(cluster.Troupe) {
			p.out.pings = nil
		}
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

func (m *Machine) leaseEnd() time.Time {
	switch {
	case m.me.Is(cluster.Replica) && m.graceful:
		return m.lease
	case m.me.Is(cluster.Replica) || m.recovery != nil:
		return time.Time{}
	}
	lease := m.majority(func(p *member) time.Time { return p.share })
	if doubts := m.doubts(m.backsLease); len(doubts) > 0 && m.countVoters(anyMember) > 1 {
		// What was promised before a doubt arose stays good: the heir honours it.
		sure := m.reachedBy(blocking, func(p *member) time.Time {
			if p.doubted(doubts) {
				return time.Time{}
			}
			return m.orForever(p, p.share)
		})
		lease = earliest(lease, latest(m.earned, sure))
	}
	m.earned = lease
	return lease
}

func (m *Machine) backsLease(p *member) bool { return m.now.Before(p.share) }

// majority returns the latest time that a majority of the masters with slots
// reach, where this node reaches any.
func (m *Machine) majority(of func(*member) time.Time) time.Time {
	return m.reachedBy(func(voters int) int { return voters/2 + 1 }, func(p *member) time.Time { return m.orForever(p, of(p)) })
}

func (m *Machine) orForever(p *member, t time.Time) time.Time {
	if p == m.me {
		return m.me.created.Add(forever)
	}
	return t
}

// reachedBy returns the latest time that enough of the masters with slots reach.
func (m *Machine) reachedBy(enough func(voters int) int, of func(*member) time.Time) time.Time {
	m.shares = m.shares[:0]
	for _, p := range m.members {
		if p.Votes() {
			m.shares = append(m.shares, of(p))
		}
	}
	if len(m.shares) == 0 {
		return m.me.created.Add(forever)
	}
	slices.SortFunc(m.shares, time.Time.Compare)
	return m.shares[len(m.shares)-enough(len(m.shares))]
}

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }
func latest(times ...time.Time) time.Time   { return slices.MaxFunc(times, time.Time.Compare) }
