package topology

import (
	"slices"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
)

// proposer has the voters save records of this node's shard, by the rules of package quorum.
type proposer struct {
	*table
	records *records
	role    *role
	sender  *sender

	// asked is the register that the voters were last sent, and again is when to repeat that.
	asked bus.Register
	again time.Time
	// rebid is the earliest time for another ballot. It keeps two proposers from foiling each other for ever.
	rebid time.Time
}

// soleWish returns the wish for a record with one member.
func soleWish(master bus.Member, open bool) quorum.Wish {
	return quorum.Wish{Master: master.Node, Members: []bus.Member{master}, Open: open}
}

// pursue takes the next step towards a record, and reports whether a majority has saved it.
func (pr *proposer) pursue(wish quorum.Wish) (saved bool) {
	pr.takeBallot()
	last := pr.records.own()
	if pr.records.Own.Write(wish) {
		pr.wrote(last)
		pr.out.WakeBy(pr.now)
	}
	pr.askVoters()
	return pr.records.Own.Saved() && wish.MetBy(pr.records.own())
}

// takeBallot makes sure that the highest ballot is this node's, or soon will be.
func (pr *proposer) takeBallot() {
	switch {
	case !pr.records.Own.Outbid():
	case pr.now.Before(pr.rebid):
		pr.out.WakeBy(pr.rebid)
	default:
		pr.records.Own.Bid()
		pr.unsaved, pr.rebid = true, pr.now.Add(pr.retryPause()+time.Duration(pr.env.Rand.Int64N(int64(pr.retryPause()))))
	}
}

func (pr *proposer) retryPause() time.Duration { return min(pr.timeout()/4, 250*time.Millisecond) }

// askVoters pings the voters that have yet to show this node's register.
func (pr *proposer) askVoters() {
	awaited := pr.records.Own.Awaited()
	if len(awaited) == 0 {
		return
	}
	if pr.asked != pr.records.Own.Register || !pr.now.Before(pr.again) {
		pr.asked, pr.again = pr.records.Own.Register, pr.now.Add(pr.retryPause())
		for _, id := range awaited {
			if voter := pr.peer(id); voter != nil {
				pr.sender.ping(voter)
			}
		}
	}
	pr.out.WakeBy(pr.again)
}

// impose writes a record without asking the voters of the last one.
func (pr *proposer) impose(wish quorum.Wish, reason string) {
	pr.role.followShard()
	last := pr.records.own()
	if last != nil {
		pr.env.Log.Warn("writes its shard's record without the voters' consent", "reason", reason)
	}
	pr.records.Own.Impose(pr.me.ConfigEpoch, wish)
	pr.role.noteGeneration()
	pr.wrote(last)
}

func (pr *proposer) wrote(last *bus.Record) {
	pr.unsaved, pr.leaseMoved = true, true
	if !sameMembers(last, pr.records.own()) {
		pr.unshown = true
		pr.announce(everyone)
	}
}

// wantedVoters returns the masters with slots, or as many as a record may have.
// A master without replicas has nobody to disagree with, and so needs only itself.
func (pr *proposer) wantedVoters() []string {
	if pr.env.Config.Standalone {
		return pr.shardVoters()
	}
	var masters []*member
	replicated := false
	for _, p := range pr.members {
		if p.OwnsSlots() && !p.Is(cluster.Foreign) {
			masters = append(masters, p)
		}
		replicated = replicated || p.MasterID == pr.me.ID
	}
	if !replicated || len(masters) == 0 {
		return []string{pr.me.ID}
	}
	// Shards outlive their masters, so this order changes least.
	slices.SortFunc(masters, func(a, b *member) int { return strings.Compare(a.ShardID, b.ShardID) })
	voters := make([]string, min(len(masters), bus.MaxVoters))
	for i := range voters {
		voters[i] = masters[i].ID
	}
	return voters
}

// shardVoters returns the nodes of a standalone shard. A dead voter stays until another node has taken its place.
// Of two voters neither could go on alone, so a master with one replica needs only itself.
func (pr *proposer) shardVoters() []string {
	voters := []string{pr.me.ID}
	for _, p := range pr.replicasOf(pr.me) {
		if !p.Is(cluster.Failed) {
			voters = append(voters, p.ID)
		}
	}
	for _, id := range pr.records.own().Voters {
		if len(voters) <= int(pr.me.Shape.Replicas) && pr.known(id) != nil && !slices.Contains(voters, id) {
			voters = append(voters, id)
		}
	}
	if len(voters) < cluster.FewestVoters {
		return voters[:1]
	}
	return voters[:min(len(voters), bus.MaxVoters)]
}

// nextVoters returns the voters of this shard's next record, or nil if they are to stay.
func (pr *proposer) nextVoters(wanted []string) []string {
	return quorum.NextVoters(pr.records.own().Voters, wanted, func(id string) bool {
		p := pr.known(id)
		return p == pr.me || p != nil && p.healthy() && p.connected() && !p.Is(cluster.Foreign)
	})
}

// votersRemoved reports whether an operator has declared so many of this
// shard's voters dead, by FORGET or TAKEOVER, that the rest are no majority.
func (pr *proposer) votersRemoved() bool {
	return !quorum.Majority(pr.records.own().Voters, func(id string) bool {
		p := pr.known(id)
		if p == nil || p.healthy() || p.OwnsSlots() || !p.Is(cluster.Master) {
			return p != nil
		}
		record := pr.records.Record(p.ShardID)
		return record == nil || record.Master == id || record.Ballot.Generation <= p.ConfigEpoch
	})
}
