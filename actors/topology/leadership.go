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

// leadership is the state of a master that its shard's record names. The
// replication machine says which replicas it wants in the in-sync set; this
// file gets that saved, and tells the machine how things stand.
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
	// counted holds every replica that a record in force may name. The lease needs them all.
	counted []string
	// droppingSince is when a member began to be in the way.
	droppingSince time.Time
	stalled       bool
	// wantedVoters is as of the last view. votersSettled tells that the record can get no closer to them.
	wantedVoters  []string
	votersSettled bool
}

// dropping reports whether a replica that is no longer wanted may still be elected.
func (l *leadership) dropping() bool {
	return slices.ContainsFunc(l.counted, func(id string) bool { return !quorum.Among(l.proposal.Members, id) })
}

// pastLeadership is what outlasts a leadership.
type pastLeadership struct {
	// generation is that of the last record under which this node was master. A forced failover begins a new one.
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

// lead makes this master serve. Its shard's record names it, and is saved unless the promise is off.
func (m *Machine) lead() {
	m.noteGeneration()
	m.recovery, m.leadership = nil, leadership{leading: true}
	if m.whyOff() == "" && quorum.Guards(m.ownRecord()) {
		m.beginInSyncEpoch()
	}
	m.past.tenures++
	m.unshown = true
	m.noteOwnChange()
	m.announce(everyone)
}

func (m *Machine) beginInSyncEpoch() {
	l := &m.leadership
	m.past.inSyncEpochs++
	l.inSyncEpoch = m.past.inSyncEpochs
	l.first = slices.DeleteFunc(slices.Clone(m.ownRecord().Members), func(each bus.Member) bool { return each.Node == m.me.ID })
	l.proposal = msg.ProposeInSync{Members: l.first}
	l.saved, m.unshown = l.proposal, true
	m.count(l.first)
}

func (m *Machine) count(replicas []bus.Member) {
	for _, each := range replicas {
		if l := &m.leadership; !slices.Contains(l.counted, each.Node) {
			l.counted, m.leaseMoved = append(l.counted, each.Node), true
		}
	}
}

// whyOff returns why this master cannot keep the promise, or "".
func (m *Machine) whyOff() string {
	const foreign = "Redis, Valkey or an older Troupe"
	if m.env.Config.AckNone {
		return "replica-ack is none"
	}
	if p := m.foreignVoter(); p != nil {
		return "the master " + p.ID + " runs " + foreign
	}
	if replicas := m.replicasOf(m.me); len(replicas) > 0 && !slices.ContainsFunc(replicas, func(p *member) bool { return !p.Is(cluster.Foreign) }) {
		return "every replica of this shard runs " + foreign
	}
	return ""
}

func (m *Machine) proposeInSync(in msg.ProposeInSync) {
	if l := &m.leadership; l.inSyncEpoch != 0 && in.InSyncEpoch == l.inSyncEpoch {
		l.proposal = in
	}
}

func (m *Machine) reviewLeadership() {
	if m.followShard(); m.beingReplaced() {
		return
	}
	if m.leadership.leading && m.ownRecord().Master != m.me.ID {
		m.env.Log.Warn("this master stops serving: its shard's record names another", "master", m.ownRecord().Master)
		m.leadership, m.unshown = leadership{}, true
	}
	if m.me.Is(cluster.Master) && !m.leadership.leading {
		m.reviewRecovery()
	}
	if m.leadership.leading {
		m.reviewOff()
		m.propagateOwnChange()
		m.keepRecord()
		m.reviewStall()
	}
	if state := m.describeLeadership(); !state.Equal(m.past.told) {
		m.past.told = state
		m.out.Tell(msg.InSync, state)
	}
}

// beingReplaced reports whether the replica for which this master is paused has
// begun to take the record. Clients wait meanwhile, and are redirected afterwards.
func (m *Machine) beingReplaced() bool {
	f := m.pause
	return f != nil && f.drained && !f.expired && m.leadership.leading && m.registers.Own.Register.Promised.Node == f.replica.ID &&
		(!quorum.Guards(m.ownRecord()) || quorum.Names(m.ownRecord(), f.replica.ID))
}

func (m *Machine) reviewOff() {
	if !m.unshown {
		return
	}
	off := m.whyOff()
	if off == m.leadership.off {
		return
	}
	if off == "" {
		m.leadership.off = ""
		return
	}
	m.env.Log.Warn("the promise that no reply is undone is off for this shard", "reason", off)
	m.leadership = leadership{leading: true, off: off}
}

// keepRecord brings the record in line with the latest proposal and the masters of the cluster.
func (m *Machine) keepRecord() {
	l := &m.leadership
	wish, proposal := soleWish(m.ownCopy(), l.off != ""), l.proposal
	// A replica that could be elected must know which slots the shard has.
	if slices.ContainsFunc(proposal.Members, func(each bus.Member) bool {
		return !slices.Contains(l.counted, each.Node) && !m.hasOwnChange(m.peer(each.Node))
	}) {
		m.askVoters()
		return
	}
	wish.Members = append(wish.Members, proposal.Members...)
	slices.SortFunc(wish.Members, func(a, b bus.Member) int { return strings.Compare(a.Node, b.Node) })
	m.count(proposal.Members)

	saved := m.registers.Own.Saved() && wish.MetBy(m.ownRecord())
	if m.unshown || l.wantedVoters == nil {
		l.wantedVoters = m.wantedVoters()
	}
	wish.Voters = m.nextVoters(l.wantedVoters)
	l.votersSettled = wish.Voters == nil
	switch {
	case saved:
		m.noteSaved()
	case wish.MetBy(m.ownRecord()) && m.registers.Own.Outbid() && proposal.Number == l.saved.Number && (l.inSyncEpoch != 0 || l.off != ""):
		return // A new ballot would only get in a candidate's way.
	case m.votersRemoved() && m.now.Before(m.leaseEnd()):
		wish.Voters = nil
		m.impose(wish, "an operator has forgotten or replaced most of them")
	}
	if m.pursue(wish) {
		m.noteSaved()
	}
}

func (m *Machine) noteSaved() {
	l := &m.leadership
	if l.inSyncEpoch == 0 && l.off == "" {
		m.env.Log.Info("the promise that no reply is undone is on for this shard")
		m.beginInSyncEpoch()
	}
	if l.saved.Number != l.proposal.Number {
		l.saved, l.counted, m.unshown = l.proposal, nil, true
		m.count(l.saved.Members)
	}
}

// reviewStall gives up on held replies when a member has long been in the way.
func (m *Machine) reviewStall() {
	l := &m.leadership
	dropping := l.dropping()
	if !dropping {
		l.droppingSince = time.Time{}
	} else if l.droppingSince.IsZero() {
		l.droppingSince = m.now
	}
	if stalled := dropping && m.now.Sub(l.droppingSince) >= m.timeout(); stalled != l.stalled {
		l.stalled, m.unshown = stalled, true
	}
}

func (m *Machine) describeLeadership() msg.Leadership {
	l := &m.leadership
	if !l.leading {
		return msg.Leadership{}
	}
	state := msg.Leadership{Tenure: m.past.tenures, InSyncEpoch: l.inSyncEpoch, Members: l.first, Saved: l.saved.Number, Stalled: l.stalled}
	for _, p := range m.replicasOf(m.me) {
		state.Replicated = true
		// A replica joins only once a failover to it would work.
		if m.answers(p) && (slices.Contains(l.counted, p.ID) || l.votersSettled && m.hasOwnChange(p)) {
			state.Answering = append(state.Answering, p.ID)
		}
	}
	if m.pause != nil {
		state.Successor = m.pause.replica.ID
	}
	return state
}

// answers reports whether a replica renews its part of the lease. While this master is paused, none does.
func (m *Machine) answers(p *member) bool {
	if p.Is(cluster.Foreign) || !p.pingSent.IsZero() && m.now.Sub(p.pingSent) >= m.env.Config.AckTimeout {
		return false
	}
	return m.now.Before(p.share) || m.pause != nil && p.connected()
}

func (m *Machine) noteGeneration() {
	if record := m.ownRecord(); record != nil && record.Master == m.me.ID {
		m.past.generation = record.Ballot.Generation
	}
}
