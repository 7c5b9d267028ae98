package topology

import (
	"hash/crc32"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/transport/bus"
)

// A failover changes who the voters are, and a majority of the old ones need
// not overlap one of the new: each can count its own master of one shard. But
// any majority holds a voter of that election. So with each vote and promise a
// node names the successions that it knows or has backed, and the asker does
// not rely on a master that they unseat.

// toggleInElectorate notes that the member has begun or ceased to vote.
func (m *Machine) toggleInElectorate(p *member) { m.electorate ^= crc32.ChecksumIEEE([]byte(p.ID)) }

// successionsFor returns what goes with the answer to a ping or a request for votes.
func (m *Machine) successionsFor(in *bus.Message) (all []bus.Succession) {
	if in.Troupe.Electorate == 0 {
		return nil
	}
	for _, p := range m.members {
		if p.backed != nil {
			all = append(all, *p.backed)
		}
		if in.Troupe.Electorate != m.electorate && p.Votes() {
			all = append(all, bus.Succession{Shard: p.ShardID, Heir: p.ID, Epoch: p.ConfigEpoch})
		}
	}
	return all
}

// noteSuccessions keeps those of an answer that are news.
func (m *Machine) noteSuccessions(p *member, in *bus.Message) {
	p.successions = nil
	for _, s := range in.Extensions.Successions {
		if heir := m.known(s.Heir); heir == nil || heir != m.me && heir.ConfigEpoch < s.Epoch {
			p.successions = append(p.successions, s)
			m.leaseMoved = true
		}
	}
}

// doubts returns the successions that this node has backed or that its witnesses name.
func (m *Machine) doubts(witness func(*member) bool) (all []bus.Succession) {
	for _, p := range m.members {
		if p.backed != nil {
			all = append(all, *p.backed)
		}
		if len(p.successions) > 0 && witness(p) {
			all = append(all, p.successions...)
		}
	}
	return all
}

func (p *member) unseatedBy(s bus.Succession) bool {
	return p.ShardID == s.Shard && p.ID != s.Heir && p.ConfigEpoch < s.Epoch
}

func (p *member) doubted(doubts []bus.Succession) bool {
	return slices.ContainsFunc(doubts, p.unseatedBy)
}

func (m *Machine) inDoubt() bool { return m.me.Votes() && m.me.doubted(m.doubts(m.backsLease)) }

// blocking is how many masters beyond doubt leave too few others for a majority.
func blocking(voters int) int { return voters - voters/2 }

// campaigning reports whether this replica may yet win its last election.
func (m *Machine) campaigning() bool {
	return m.candidacy != nil && m.now.Before(m.candidacy.until)
}

// noteOutcome ends the doubt about a candidate whose heartbeat shows how it fared.
// One that follows a master unknown as such may have won and been replaced since.
func (m *Machine) noteOutcome(p *member, in *bus.Message) {
	if p.backed != nil && in.CurrentEpoch >= p.backed.Epoch && !in.Troupe.Has(bus.Campaigning) && m.shardMaster(p).Is(cluster.Master) {
		p.backed, m.unsaved, m.leaseMoved = nil, true, true
	}
}

// dropSettledSuccessions ends the doubt about shards whose master has an epoch as new.
func (m *Machine) dropSettledSuccessions() {
	for _, p := range m.members {
		if s := p.backed; s != nil && slices.ContainsFunc(m.members, func(q *member) bool {
			return q.Votes() && q.ShardID == s.Shard && q.ConfigEpoch >= s.Epoch
		}) {
			p.backed = nil
		}
	}
}

// inheritDuties binds a winner by the promises and votes that its former master
// may have given. Of the votes, those that elected anyone are known to its voters.
func (m *Machine) inheritDuties(doubts []bus.Succession) {
	for _, p := range m.members {
		if retired := p.Is(cluster.Master) && p.Is(cluster.Failed) && !p.Votes(); !retired && !p.gone && p.marks&bus.Yielding == 0 {
			p.promised = m.now.Add(m.timeout())
		}
	}
	for _, s := range doubts {
		heir := m.peer(s.Heir)
		i := slices.IndexFunc(m.members, func(p *member) bool { return p != m.me && p.Votes() && p.unseatedBy(s) })
		if heir == nil || i < 0 {
			continue
		}
		m.members[i].votedAt, m.members[i].votedFor = m.now, heir.ID
		if heir.backed == nil || heir.backed.Epoch < s.Epoch {
			heir.backed = &s
		}
	}
}

// outlastDoubt has a master that still holds its lease long after an election
// outbid the silent candidate. Else its vote would never count again.
func (m *Machine) outlastDoubt() {
	switch {
	case !m.inDoubt():
		m.doubtedSince = time.Time{}
	case m.doubtedSince.IsZero():
		m.doubtedSince = m.now
	case m.now.Sub(m.doubtedSince) > 2*m.timeout() && m.pause == nil && m.now.Before(m.leaseEnd()):
		m.bump("a replica that was given votes to replace it has not been heard from")
	}
}
