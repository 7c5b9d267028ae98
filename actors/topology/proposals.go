package topology

import (
	"slices"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
)

// retries paces this node's requests to its shard's voters.
type retries struct {
	// asked is the register that they were last sent, and again is when to repeat that.
	asked bus.Register
	again time.Time
	// rebid is the earliest time for another ballot. It keeps two bidders from foiling each other for ever.
	rebid time.Time
}

// soleWish returns the wish for a record with one member.
func soleWish(master bus.Member, open bool) quorum.Wish {
	return quorum.Wish{Master: master.Node, Members: []bus.Member{master}, Open: open}
}

// pursue takes the next step towards a record, and reports whether a majority has saved it.
func (m *Machine) pursue(wish quorum.Wish) (saved bool) {
	m.takeBallot()
	last := m.ownRecord()
	if m.registers.Own.Write(wish) {
		m.wrote(last)
		m.out.WakeBy(m.now)
	}
	m.askVoters()
	return m.registers.Own.Saved() && wish.MetBy(m.ownRecord())
}

// takeBallot makes sure that the highest ballot is this node's, or soon will be.
func (m *Machine) takeBallot() {
	c := &m.retries
	switch {
	case !m.registers.Own.Outbid():
	case m.now.Before(c.rebid):
		m.out.WakeBy(c.rebid)
	default:
		m.registers.Own.Bid()
		m.unsaved, c.rebid = true, m.now.Add(m.retryPause()+time.Duration(m.env.Rand.Int64N(int64(m.retryPause()))))
	}
}

func (m *Machine) retryPause() time.Duration { return min(m.timeout()/4, 250*time.Millisecond) }

// askVoters pings the voters that have yet to show this node's register.
func (m *Machine) askVoters() {
	awaited, c := m.registers.Own.Awaited(), &m.retries
	if len(awaited) == 0 {
		return
	}
	if c.asked != m.registers.Own.Register || !m.now.Before(c.again) {
		c.asked, c.again = m.registers.Own.Register, m.now.Add(m.retryPause())
		for _, id := range awaited {
			if voter := m.peer(id); voter != nil {
				m.ping(voter)
			}
		}
	}
	m.out.WakeBy(c.again)
}

// impose writes a record without asking the voters of the last one.
func (m *Machine) impose(wish quorum.Wish, reason string) {
	m.followShard()
	last := m.ownRecord()
	if last != nil {
		m.env.Log.Warn("writes its shard's record without the voters' consent", "reason", reason)
	}
	m.registers.Own.Impose(m.me.ConfigEpoch, wish)
	m.noteGeneration()
	m.wrote(last)
}

func (m *Machine) wrote(last *bus.Record) {
	m.unsaved, m.leaseMoved = true, true
	if !sameMembers(last, m.ownRecord()) {
		m.unshown = true
		m.announce(everyone)
	}
}

// wantedVoters returns the masters with slots, or as many as a record may have.
// A master without replicas has nobody to disagree with, and so needs only itself.
func (m *Machine) wantedVoters() []string {
	var masters []*member
	replicated := false
	for _, p := range m.members {
		if p.Votes() && !p.Is(cluster.Foreign) {
			masters = append(masters, p)
		}
		replicated = replicated || p.MasterID == m.me.ID
	}
	if !replicated || len(masters) == 0 {
		return []string{m.me.ID}
	}
	// Shards outlive their masters, so this order changes least.
	slices.SortFunc(masters, func(a, b *member) int { return strings.Compare(a.ShardID, b.ShardID) })
	voters := make([]string, min(len(masters), quorum.MaxVoters))
	for i := range voters {
		voters[i] = masters[i].ID
	}
	return voters
}

// nextVoters returns the voters of this shard's next record, or nil if they are to stay.
func (m *Machine) nextVoters(wanted []string) []string {
	return quorum.NextVoters(m.ownRecord().Voters, wanted, func(id string) bool {
		p := m.known(id)
		return p == m.me || p != nil && p.healthy() && p.connected() && !p.Is(cluster.Foreign)
	})
}

// votersRemoved reports whether an operator has declared so many of this
// shard's voters dead, by FORGET or TAKEOVER, that the rest are no majority.
func (m *Machine) votersRemoved() bool {
	return !quorum.Majority(m.ownRecord().Voters, func(id string) bool {
		p := m.known(id)
		if p == nil || p.healthy() || p.Votes() || !p.Is(cluster.Master) {
			return p != nil
		}
		record := m.registers.Record(p.ShardID)
		return record == nil || record.Master == id || record.Ballot.Generation <= p.ConfigEpoch
	})
}
