package topology

import (
	"cmp"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
)

// recoverer is for a master that has restarted, or has seen a record that names another.
// Such a master serves neither clients nor syncs until it knows that it has all that was
// committed. That is so if its copy is still a member, if its log is as long as a
// member's, or, with no member left, if no log is longer.
type recoverer struct {
	*table
	records  *records
	role     *role
	sender   *sender
	lease    *lease
	proposer *proposer
	fence    *fence
	leader   *leader
	follower *follower
}

// recovery is the wait of a master that may not serve yet.
type recovery struct {
	// record is the one that the reports speak of. Under a later one, their senders may have committed more.
	record  *bus.Record
	reports map[*member]report
	// since is when the wait for reports began, or a replica was last seen able to take over.
	since    time.Time
	yielding bool
	// cleared tells that only the voters are still needed.
	cleared bool
	// waitingFor holds the nodes without which the shard cannot go on.
	waitingFor []string
	reason     string
}

// report is what a replica has said of its data.
type report struct {
	copy   uint64
	offset int64
	ahead  bool
}

func newRecovery() *recovery {
	return &recovery{reports: map[*member]report{}, reason: "this master has yet to make sure that it has not been replaced"}
}

func (re *recoverer) noteReport(p *member, heard msg.Heard) {
	in, r := heard.Message, re.role.recovery
	if r == nil || in.MasterID != re.me.ID {
		return
	}
	// A Troupe replica names its history once it knows that it is talking to its master, and that this reads it.
	e := &in.Extensions
	if p.Is(cluster.Troupe) && e.History == "" {
		return
	}
	if quorum.Guards(r.record) && !p.Is(cluster.Foreign) && (len(e.Registers) == 0 || quorum.Compare(e.Registers[0].Record, r.record) != 0) {
		return
	}
	said := report{copy: e.Copy, offset: in.Offset, ahead: re.isAhead(p, in)}
	// Only an answer is sure to have been written since this node's restart.
	if _, reported := r.reports[p]; reported || said.ahead || heard.Answer {
		r.reports[p] = said
	}
}

// isAhead reports whether a replica has all that this master has, and more.
func (re *recoverer) isAhead(p *member, in *bus.Message) bool {
	e, record := &in.Extensions, re.role.recovery.record
	own, position := re.env.Replication(), re.ownPosition()
	switch {
	case in.Offset <= position:
		return false
	case quorum.Guards(record) && quorum.Admits(record, bus.Member{Node: p.ID, Copy: e.Copy}):
		return true
	case p.unsynced():
		return false
	case quorum.Names(record, p.ID) || position == 0 || !p.Is(cluster.Troupe):
		return true // The members of one record hold parts of one stream.
	case !own.Journaled:
		return re.role.past.history == "" || e.History == re.role.past.history || e.PreviousHistory == re.role.past.history
	}
	history := own.ID
	if own.PreviousID != "" && own.PreviousOffset == own.Offset {
		history = own.PreviousID
	}
	return e.History == history || e.PreviousHistory == history && (e.PreviousOffset >= position || p.Is(cluster.Foreign))
}

// ownPosition is how much of the stream that it last served this node has. A snapshot may be of any other.
func (re *recoverer) ownPosition() int64 {
	switch r := re.env.Replication(); {
	case r.Journaled || re.role.past.history == "" || re.role.past.history == r.ID:
		return r.Offset
	case re.role.past.history == r.PreviousID:
		return r.PreviousOffset
	}
	return 0
}

func (re *recoverer) review() {
	record := re.records.own()
	if re.role.recovery == nil {
		re.role.recovery, re.unshown = newRecovery(), true
	}
	r := re.role.recovery
	if r.since.IsZero() || quorum.Compare(record, r.record) != 0 {
		*r = recovery{record: record, reports: map[*member]report{}, since: re.now, yielding: r.yielding, reason: r.reason}
		for _, p := range re.replicasOf(re.me) {
			re.sender.ping(p)
		}
	}
	if re.leaveToSuccessor(r) {
		return
	}
	if r.cleared = r.cleared || re.hasAllData(r); r.cleared {
		re.resumeLeading(r)
	}
}

// leaveToSuccessor ends the wait for a successor that will take no slot from this master, and reports whether it has.
func (re *recoverer) leaveToSuccessor(r *recovery) bool {
	if r.record == nil {
		return false
	}
	switch p := re.peer(r.record.Master); {
	case p == nil || !p.Is(cluster.Master) || p.ShardID != re.me.ShardID:
	case !re.me.OwnsSlots():
		re.follower.follow(p, "it has replaced this shard's master")
		return true
	case p.informed.After(r.since) && !p.claimed.Overlaps(re.me.slots):
		re.follower.splitFrom(p)
		re.out.WakeBy(re.now)
		return true
	}
	return false
}

// hasAllData reports whether this master may go on with its data. If not, it waits or yields.
func (re *recoverer) hasAllData(r *recovery) bool {
	mine := r.record == nil || r.record.Master == re.me.ID
	// Keys that came one by one have left their source. Those of an atomic move have not, until the claim is saved.
	holdsNothing := !re.me.OwnsSlots() && !slices.ContainsFunc(re.sortedMoves(), func(m cluster.Move) bool { return !re.inShard(m.Peer, re.me.ShardID) })
	if mine && (re.env.Config.TrustRestoredData || holdsNothing) {
		return true
	}
	// A replica that the record names will not take over from a master without slots.
	if holdsNothing {
		if _, stillFollows := r.reports[re.peer(r.record.Master)]; stillFollows {
			return true
		}
	}
	if !quorum.Guards(r.record) || mine && re.records.whyOff() != "" {
		patience := re.timeout()
		if !mine && re.now.Sub(r.since) < patience {
			re.waitFor("its shard's record names another master", r.record.Master)
			re.out.WakeBy(r.since.Add(patience))
			return false
		}
		return re.awaitReports(r, patience, func(p *member) bool { return r.reports[p].ahead })
	}
	whole := mine && quorum.Admits(r.record, re.records.ownCopy())
	var better, silent []string
	for _, named := range r.record.Members {
		p := re.peer(named.Node)
		switch said, reported := r.reports[p]; {
		case named.Node == re.me.ID:
		case p == nil && mine: // An operator has forgotten it.
		case p != nil && p.ShardID != re.me.ShardID && p.informed.After(r.since): // It has given up its copy for another shard's.
		case !reported:
			silent = append(silent, named.Node)
		case said.copy != named.Copy:
		case said.ahead || !mine:
			better = append(better, named.Node)
		default:
			whole = true
		}
	}
	isBetter := func(p *member) bool { return slices.Contains(better, p.ID) }
	switch {
	case whole:
		// To yield is not needed, but spares a replica that is ahead a full sync.
		return re.awaitReports(r, min(re.env.Config.AckTimeout, re.timeout()), isBetter)
	case len(better) > 0:
		re.yieldToAny(r, isBetter)
		re.waitFor("an in-sync replica has newer data, and has yet to take over", better...)
		return false
	case len(silent) > 0:
		re.waitFor("this master may lack writes that an in-sync copy has", silent...)
		return false
	}
	return re.hasLongestLog(r)
}

// yieldToAny has this master declare its own failure, which starts an election, if such a replica can win one.
func (re *recoverer) yieldToAny(r *recovery, such func(*member) bool) bool {
	replicas := re.replicasOf(re.me)
	i := slices.IndexFunc(replicas, func(p *member) bool {
		return such(p) && !p.Is(cluster.Suspected|cluster.NoFailover) && p.marks&bus.Unfit == 0
	})
	if i < 0 || !re.me.OwnsSlots() {
		return false
	}
	if r.since = re.now; !r.yielding {
		re.env.Log.Warn("this master yields to a replica with newer data; cluster-trust-restored-data prevents that",
			"replica", replicas[i].ID, "replica_offset", replicas[i].offset, "own_offset", re.ownPosition())
		r.yielding = true
		re.sender.broadcastFail(re.me)
	}
	return true
}

// awaitReports yields to a better replica, and otherwise waits a while for those that have not reported.
func (re *recoverer) awaitReports(r *recovery, patience time.Duration, better func(*member) bool) (done bool) {
	if re.yieldToAny(r, better) {
		re.waitFor("a replica has newer data, and has yet to take over")
		return false
	}
	// A replica that has been yielded to, or voted for, may have won unheard.
	mayHaveWon := r.yielding || re.votedAgainst(re.me)
	if mayHaveWon {
		patience = re.timeout()
	}
	replicas := re.replicasOf(re.me)
	unheard := slices.ContainsFunc(replicas, func(p *member) bool { _, reported := r.reports[p]; return !reported })
	if until := r.since.Add(patience); (mayHaveWon || unheard) && re.now.Before(until) {
		re.waitFor("this master has restarted and waits for its replicas")
		re.out.WakeBy(until)
		return false
	}
	if i := slices.IndexFunc(replicas, better); i >= 0 {
		re.env.Log.Warn("a replica has newer data but cannot take over; that data will be dropped", "replica", replicas[i].ID)
	}
	return true
}

// hasLongestLog decides when every member has lost something. It hands the record to a replica that has more.
func (re *recoverer) hasLongestLog(r *recovery) bool {
	if !re.awaitReports(r, re.timeout(), func(*member) bool { return false }) {
		return false
	}
	ahead := slices.DeleteFunc(re.replicasOf(re.me), func(p *member) bool {
		able := p.healthy() && !p.Is(cluster.NoFailover|cluster.Foreign) && re.me.OwnsSlots()
		return !r.reports[p].ahead || !able && !quorum.Names(r.record, p.ID)
	})
	if len(ahead) == 0 {
		return true
	}
	// Only the logs of the last members are sure to be parts of one stream.
	unnamed := func(p *member) bool { return !quorum.Names(r.record, p.ID) }
	if named := slices.DeleteFunc(slices.Clone(ahead), unnamed); len(named) > 0 {
		ahead = named
	}
	best := slices.MaxFunc(ahead, func(a, b *member) int { return cmp.Compare(r.reports[a].offset, r.reports[b].offset) })
	re.proposer.pursue(soleWish(bus.Member{Node: best.ID, Copy: r.reports[best].copy}, false))
	re.waitFor("the voters have yet to confirm the replica with the longest log", re.records.Own.Awaited()...)
	return false
}

// resumeLeading has the voters confirm a master that has all the data.
func (re *recoverer) resumeLeading(r *recovery) {
	off := re.records.whyOff() != ""
	wish, mine := soleWish(re.records.ownCopy(), off), r.record != nil && r.record.Master == re.me.ID
	if mine && quorum.Guards(r.record) && quorum.Admits(r.record, re.records.ownCopy()) {
		wish.Members, wish.Open = r.record.Members, false
	}
	switch {
	case r.record == nil || !mine && re.foreignVoter() != nil:
		re.proposer.impose(wish, "the cluster has masters that keep no records")
	case mine && off:
	case !re.fence.complete:
		return
	// The masters' promises show that they know of no successor.
	case mine && re.proposer.votersRemoved() && re.now.Before(re.majority(func(p *member) time.Time { return p.share })):
		re.proposer.impose(wish, "an operator has forgotten or replaced most of them")
	case !re.proposer.pursue(wish):
		r.record = re.records.own()
		re.waitFor("a majority of the shard's voters has yet to confirm this master", re.records.Own.Awaited()...)
		return
	}
	if len(re.members) > 1 {
		re.env.Log.Info("this master serves again")
	}
	if r.yielding {
		re.lease.restart() // yielding released the others from their promises
	}
	re.leader.lead()
}

// waitFor notes why this master does not serve.
func (re *recoverer) waitFor(reason string, nodes ...string) {
	r := re.role.recovery
	if reason != r.reason || !slices.Equal(nodes, r.waitingFor) {
		r.reason, r.waitingFor, re.unshown = reason, nodes, true
	}
}

// watchHistory notes which stream this master serves, which no message tells.
func (re *recoverer) watchHistory() {
	if re.role.leadership.leading {
		if id := re.env.Replication().ID; id != re.role.past.history && bus.ValidID(id) {
			re.role.past.history, re.unsaved = id, true
		}
	}
}
