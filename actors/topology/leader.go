package topology

import (
	"slices"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
)

// leader is a serving master's care of its shard's record. The replication machine says which
// replicas it wants in the in-sync set; leader gets that saved, and tells the machine how things stand.
type leader struct {
	*table
	records   *records
	role      *role
	ownChange *ownChange
	lease     *lease
	proposer  *proposer
}

// leadership is the state of a master that its shard's record names.
type leadership struct {
	leading bool
	// off says why the promise is off. inSyncEpoch is zero from then until a record that guards is saved.
	off         string
	inSyncEpoch int
	// first holds the replicas with which the inSyncEpoch began.
	first    []bus.Member
	proposal msg.ProposeInSync
	// saved is the last proposal that a majority has saved.
	saved msg.ProposeInSync
	// voters are those of the last saved record.
	voters []string
	// counted holds every replica that a record in force may name. The lease needs them all.
	counted []string
	// droppingSince is when a member began to be in the way.
	droppingSince time.Time
	stalled       bool
	// wantedVoters is as of the last view. votersSettled tells that the record can get no closer to them.
	wantedVoters  []string
	votersSettled bool
}

// pastLeadership is what outlasts a leadership.
type pastLeadership struct {
	// record is one under which this node was last master, and generation its own. A forced failover begins a new one.
	record     *bus.Record
	generation uint64
	// tenures and inSyncEpochs are the last numbers that were given out.
	tenures, inSyncEpochs int
	// told is what the replication machine last heard.
	told msg.Leadership
	// history is the replication id under which this node last served as master.
	history string
	// successor has replaced this master in all but some slots, which it may have moved elsewhere.
	successor *member
}

// dropping reports whether a replica that is no longer wanted may still be elected.
func (l *leadership) dropping() bool {
	return slices.ContainsFunc(l.counted, func(id string) bool { return !quorum.Among(l.proposal.Members, id) })
}

// lead makes this master serve. Its shard's record names it, and is saved unless the promise is off.
func (le *leader) lead() {
	le.role.noteGeneration()
	le.role.recovery, le.role.leadership = nil, leadership{leading: true}
	if le.records.whyOff() == "" && quorum.Guards(le.records.own()) {
		le.beginInSyncEpoch()
	}
	le.role.past.tenures++
	le.unshown = true
	le.ownChange.note()
	le.announce(everyone)
}

func (le *leader) beginInSyncEpoch() {
	l := &le.role.leadership
	le.role.past.inSyncEpochs++
	l.inSyncEpoch = le.role.past.inSyncEpochs
	l.first = slices.DeleteFunc(slices.Clone(le.records.own().Members), func(each bus.Member) bool { return each.Node == le.me.ID })
	l.proposal = msg.ProposeInSync{Members: l.first}
	l.saved, l.voters, le.unshown = l.proposal, le.records.own().Voters, true
	le.count(l.first)
}

func (le *leader) count(replicas []bus.Member) {
	for _, each := range replicas {
		if l := &le.role.leadership; !slices.Contains(l.counted, each.Node) {
			l.counted, le.leaseMoved = append(l.counted, each.Node), true
		}
	}
}

func (le *leader) proposeInSync(in msg.ProposeInSync) {
	if l := &le.role.leadership; l.inSyncEpoch != 0 && in.InSyncEpoch == l.inSyncEpoch {
		l.proposal = in
	}
}

// beingReplaced reports whether the replica for which this master is paused has
// begun to take the record. Clients wait meanwhile, and are redirected afterwards.
func (le *leader) beingReplaced() bool {
	f := le.role.pause
	return f != nil && f.drained && !f.expired && le.role.leadership.leading && le.records.Own.Register.Promised.Node == f.replica.ID &&
		(!quorum.Guards(le.records.own()) || quorum.Names(le.records.own(), f.replica.ID))
}

func (le *leader) reviewOff() {
	if !le.unshown {
		return
	}
	off := le.records.whyOff()
	if off == le.role.leadership.off {
		return
	}
	if off == "" {
		le.role.leadership.off = ""
		return
	}
	le.env.Log.Warn("the promise that no reply is undone is off for this shard", "reason", off)
	le.role.leadership = leadership{leading: true, off: off}
}

// keepRecord brings the record in line with the latest proposal and the masters of the cluster.
func (le *leader) keepRecord() {
	l := &le.role.leadership
	wish, proposal := soleWish(le.records.ownCopy(), l.off != ""), l.proposal
	// A replica that could be elected must know which slots the shard has.
	if slices.ContainsFunc(proposal.Members, func(each bus.Member) bool {
		return !slices.Contains(l.counted, each.Node) && !le.ownChange.savedBy(le.peer(each.Node))
	}) {
		le.proposer.askVoters()
		return
	}
	wish.Members = append(wish.Members, proposal.Members...)
	slices.SortFunc(wish.Members, func(a, b bus.Member) int { return strings.Compare(a.Node, b.Node) })
	le.count(proposal.Members)

	saved := le.records.Own.Saved() && wish.MetBy(le.records.own())
	if le.unshown || l.wantedVoters == nil {
		l.wantedVoters = le.proposer.wantedVoters()
	}
	wish.Voters = le.proposer.nextVoters(l.wantedVoters)
	l.votersSettled = wish.Voters == nil
	switch {
	case saved:
		le.noteSaved()
	case wish.MetBy(le.records.own()) && le.records.Own.Outbid() && le.nothingToSave():
		return // A new ballot would only get in a candidate's way.
	case le.proposer.votersRemoved() && le.now.Before(le.lease.end()):
		wish.Voters = nil
		le.proposer.impose(wish, "an operator has forgotten or replaced most of them")
	}
	if le.proposer.pursue(wish) {
		le.noteSaved()
	}
}

// nothingToSave reports whether an earlier record, which was saved, says all that the newest does.
func (le *leader) nothingToSave() bool {
	l := &le.role.leadership
	return l.proposal.Number == l.saved.Number && (l.off != "" || l.inSyncEpoch != 0 && slices.Equal(l.voters, le.records.own().Voters))
}

func (le *leader) noteSaved() {
	l := &le.role.leadership
	if l.inSyncEpoch == 0 && l.off == "" {
		le.env.Log.Info("the promise that no reply is undone is on for this shard")
		le.beginInSyncEpoch()
	}
	if l.saved.Number != l.proposal.Number {
		l.saved, l.counted, le.unshown = l.proposal, nil, true
		le.count(l.saved.Members)
	}
	if voters := le.records.own().Voters; !slices.Equal(l.voters, voters) {
		l.voters, le.unshown = voters, true
	}
}

// reviewStall gives up on held replies when a member has long been in the way.
func (le *leader) reviewStall() {
	l := &le.role.leadership
	dropping := l.dropping()
	if !dropping {
		l.droppingSince = time.Time{}
	} else if l.droppingSince.IsZero() {
		l.droppingSince = le.now
	}
	if stalled := dropping && le.now.Sub(l.droppingSince) >= le.timeout(); stalled != l.stalled {
		l.stalled, le.unshown = stalled, true
	}
}

func (le *leader) describe() msg.Leadership {
	l := &le.role.leadership
	if !l.leading {
		return msg.Leadership{}
	}
	state := msg.Leadership{Tenure: le.role.past.tenures, InSyncEpoch: l.inSyncEpoch, Members: l.first, Saved: l.saved.Number, Stalled: l.stalled}
	for _, p := range le.replicasOf(le.me) {
		state.Replicated = true
		// A replica joins only once a failover to it would work.
		if le.answers(p) && (slices.Contains(l.counted, p.ID) || l.votersSettled && le.ownChange.savedBy(p)) {
			state.Answering = append(state.Answering, p.ID)
		}
	}
	if le.role.pause != nil {
		state.Successor = le.role.pause.replica.ID
	}
	return state
}

// answers reports whether a replica renews its part of the lease. While this master is paused, none does.
func (le *leader) answers(p *member) bool {
	if p.Is(cluster.Foreign) || !p.pingSent.IsZero() && le.now.Sub(p.pingSent) >= le.env.Config.AckTimeout {
		return false
	}
	return le.now.Before(p.share) || le.role.pause != nil && p.connected()
}
