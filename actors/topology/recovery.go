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

// recovery is the wait of a master that has restarted, or has seen a record
// that names another. It serves neither clients nor syncs until it knows that
// it has all that was committed. That is so if its copy is still a member, if
// its log is as long as a member's, or, with no member left, if no log is longer.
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

func newRecovery() *recovery {
	return &recovery{reports: map[*member]report{}, reason: "this master has yet to make sure that it has not been replaced"}
}

// report is what a replica has said of its data.
type report struct {
	copy   uint64
	offset int64
	ahead  bool
}

func (m *Machine) noteReplicaReport(p *member, heard msg.Heard) {
	in, r := heard.Message, m.recovery
	if r == nil || in.MasterID != m.me.ID {
		return
	}
	// A Troupe replica names its history once it knows that this node reads it.
	e := &in.Extensions
	if p.Is(cluster.Troupe) && e.ShardID == "" {
		return
	}
	if quorum.Guards(r.record) && !p.Is(cluster.Foreign) && (len(e.Registers) == 0 || quorum.Compare(e.Registers[0].Record, r.record) != 0) {
		return
	}
	said := report{copy: e.Copy, offset: in.Offset, ahead: m.isAhead(p, in)}
	// Only an answer is sure to have been written since this node's restart.
	if _, reported := r.reports[p]; reported || said.ahead || heard.Answer {
		r.reports[p] = said
	}
}

// isAhead reports whether a replica has all that this master has, and more.
func (m *Machine) isAhead(p *member, in *bus.Message) bool {
	e, record := &in.Extensions, m.recovery.record
	own, position := m.env.Replication(), m.ownPosition()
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
		return m.past.history == "" || e.History == m.past.history || e.PreviousHistory == m.past.history
	}
	history := own.ID
	if own.PreviousID != "" && own.PreviousOffset == own.Offset {
		history = own.PreviousID
	}
	return e.History == history || e.PreviousHistory == history && (e.PreviousOffset >= position || p.Is(cluster.Foreign))
}

// ownPosition is how much of the stream that it last served this node has. A snapshot may be of any other.
func (m *Machine) ownPosition() int64 {
	switch r := m.env.Replication(); {
	case r.Journaled || m.past.history == "" || m.past.history == r.ID:
		return r.Offset
	case m.past.history == r.PreviousID:
		return r.PreviousOffset
	}
	return 0
}

func (m *Machine) reviewRecovery() {
	record := m.ownRecord()
	if m.recovery == nil {
		m.recovery, m.unshown = newRecovery(), true
	}
	r := m.recovery
	if r.since.IsZero() || quorum.Compare(record, r.record) != 0 {
		*r = recovery{record: record, reports: map[*member]report{}, since: m.now, yielding: r.yielding, reason: r.reason}
		for _, p := range m.replicasOf(m.me) {
			m.ping(p)
		}
	}
	if m.leaveToSuccessor(r) {
		return
	}
	if r.cleared = r.cleared || m.hasAllData(r); r.cleared {
		m.resumeLeading(r)
	}
}

// leaveToSuccessor ends the wait for a successor that will take no slot from this master, and reports whether it has.
func (m *Machine) leaveToSuccessor(r *recovery) bool {
	if r.record == nil {
		return false
	}
	switch p := m.peer(r.record.Master); {
	case p == nil || !p.Is(cluster.Master) || p.ShardID != m.me.ShardID:
	case !m.me.Votes():
		m.follow(p, "it has replaced this shard's master")
		return true
	case p.informed.After(r.since) && !p.claimed.Overlaps(m.me.slots):
		m.splitFrom(p)
		m.out.WakeBy(m.now)
		return true
	}
	return false
}

// splitFrom makes a shard of its own of the slots that this master's successor never heard of, or has moved away.
func (m *Machine) splitFrom(successor *member) {
	if m.leaveImports(successor); !m.me.Votes() {
		m.follow(successor, "it has replaced this shard's master")
		return
	}
	m.past.successor, m.me.ShardID = successor, m.randomID()
	m.changed()
	m.announce(everyone)
}

// hasAllData reports whether this master may go on with its data. If not, it waits or yields.
func (m *Machine) hasAllData(r *recovery) bool {
	mine := r.record == nil || r.record.Master == m.me.ID
	holdsNothing := !m.me.Votes() && len(m.moves) == 0
	if mine && (m.env.Config.TrustRestoredData || holdsNothing) {
		return true
	}
	if !quorum.Guards(r.record) || mine && m.whyOff() != "" {
		patience := m.timeout()
		if !mine && m.now.Sub(r.since) < patience {
			m.waitFor("its shard's record names another master", r.record.Master)
			m.out.WakeBy(r.since.Add(patience))
			return false
		}
		return m.awaitReports(r, patience, func(p *member) bool { return r.reports[p].ahead })
	}
	whole := mine && quorum.Admits(r.record, m.ownCopy())
	var better, silent []string
	for _, named := range r.record.Members {
		p := m.peer(named.Node)
		switch said, reported := r.reports[p]; {
		case named.Node == m.me.ID:
		case p == nil && mine: // An operator has forgotten it.
		case p != nil && p.ShardID != m.me.ShardID && p.informed.After(r.since): // It has given up its copy for another shard's.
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
		return m.awaitReports(r, min(m.env.Config.AckTimeout, m.timeout()), isBetter)
	case len(better) > 0:
		m.yieldToAny(r, isBetter)
		m.waitFor("an in-sync replica has newer data, and has yet to take over", better...)
		return false
	case len(silent) > 0:
		m.waitFor("this master may lack writes that an in-sync copy has", silent...)
		return false
	}
	return m.hasLongestLog(r)
}

// yieldToAny has this master declare its own failure, which starts an election, if such a replica can win one.
func (m *Machine) yieldToAny(r *recovery, such func(*member) bool) bool {
	replicas := m.replicasOf(m.me)
	i := slices.IndexFunc(replicas, func(p *member) bool {
		return such(p) && !p.Is(cluster.Suspected|cluster.NoFailover) && p.marks&bus.Unfit == 0
	})
	if i < 0 || !m.me.Votes() {
		return false
	}
	if r.since = m.now; !r.yielding {
		m.env.Log.Warn("this master yields to a replica with newer data; cluster-trust-restored-data prevents that",
			"replica", replicas[i].ID, "replica_offset", replicas[i].offset, "own_offset", m.ownPosition())
		r.yielding = true
		m.broadcastFail(m.me)
	}
	return true
}

// awaitReports yields to a better replica, and otherwise waits a while for those that have not reported.
func (m *Machine) awaitReports(r *recovery, patience time.Duration, better func(*member) bool) (done bool) {
	if m.yieldToAny(r, better) {
		m.waitFor("a replica has newer data, and has yet to take over")
		return false
	}
	// A replica that has been yielded to, or voted for, may have won unheard.
	mayHaveWon := r.yielding || m.votedAgainst(m.me)
	if mayHaveWon {
		patience = m.timeout()
	}
	replicas := m.replicasOf(m.me)
	unheard := slices.ContainsFunc(replicas, func(p *member) bool { _, reported := r.reports[p]; return !reported })
	if until := r.since.Add(patience); (mayHaveWon || unheard) && m.now.Before(until) {
		m.waitFor("this master has restarted and waits for its replicas")
		m.out.WakeBy(until)
		return false
	}
	if i := slices.IndexFunc(replicas, better); i >= 0 {
		m.env.Log.Warn("a replica has newer data but cannot take over; that data will be dropped", "replica", replicas[i].ID)
	}
	return true
}

// hasLongestLog decides when every member has lost something. It hands the record to a replica that has more.
func (m *Machine) hasLongestLog(r *recovery) bool {
	if !m.awaitReports(r, m.timeout(), func(*member) bool { return false }) {
		return false
	}
	ahead := slices.DeleteFunc(m.replicasOf(m.me), func(p *member) bool {
		able := p.healthy() && !p.Is(cluster.NoFailover|cluster.Foreign) && m.me.Votes()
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
	m.pursue(soleWish(bus.Member{Node: best.ID, Copy: r.reports[best].copy}, false))
	m.waitFor("the voters have yet to confirm the replica with the longest log", m.registers.Own.Awaited()...)
	return false
}

// resumeLeading has the voters confirm a master that has all the data.
func (m *Machine) resumeLeading(r *recovery) {
	off := m.whyOff() != ""
	wish, mine := soleWish(m.ownCopy(), off), r.record != nil && r.record.Master == m.me.ID
	if mine && quorum.Guards(r.record) && quorum.Admits(r.record, m.ownCopy()) {
		wish.Members, wish.Open = r.record.Members, false
	}
	switch {
	case r.record == nil || !mine && m.foreignVoter() != nil:
		m.impose(wish, "the cluster has masters that keep no records")
	case mine && off:
	case !m.fence.complete:
		return
	// The masters' promises show that they know of no successor.
	case mine && m.votersRemoved() && m.now.Before(m.majority(func(p *member) time.Time { return p.share })):
		m.impose(wish, "an operator has forgotten or replaced most of them")
	case !m.pursue(wish):
		r.record = m.ownRecord()
		m.waitFor("a majority of the shard's voters has yet to confirm this master", m.registers.Own.Awaited()...)
		return
	}
	if len(m.members) > 1 {
		m.env.Log.Info("this master serves again")
	}
	if r.yielding {
		m.restartLease() // yielding released the others from their promises
	}
	m.lead()
}

// waitFor notes why this master does not serve.
func (m *Machine) waitFor(reason string, nodes ...string) {
	r := m.recovery
	if reason != r.reason || !slices.Equal(nodes, r.waitingFor) {
		r.reason, r.waitingFor, m.unshown = reason, nodes, true
	}
}

// watchDataPlane notices what changes without a message: the history that a
// master serves, and a replica's fitness to replace it.
func (m *Machine) watchDataPlane() {
	if m.leadership.leading {
		if id := m.env.Replication().ID; id != m.past.history && bus.ValidID(id) {
			m.past.history, m.unsaved = id, true
		}
	}
	if marks := m.ownMarks(); marks != m.announcedMarks {
		m.announcedMarks, m.unshown = marks, true
		m.announce(everyone)
	}
}
