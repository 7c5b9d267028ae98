package search

import (
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
)

// This file restates topology's rules, under the names that they have there.

func (n *node) settle() {
	n.outbid = false
	if n.campaigning {
		n.claimRecord()
	}
	if n.leadership.leading && n.record().Master != n.self.String() {
		n.stopLeading()
	}
	if n.recovering() {
		n.tell(fence(true))
		n.reviewRecovery()
	}
	if n.self < holders && !n.space.unfencedCandidates {
		named := n.master != n.self && n.record().Master == n.self.String() && n.admitted()
		n.tell(fence(n.campaigning || n.recovering() || named))
	}
	for n.leadership.leading && n.keepRecord() {
		n.leadership.saved = n.core.proposal
		n.tell(n.leadership)
	}
}

func (n *node) ownCopy() bus.Member { return bus.Member{Node: n.self.String(), Copy: uint64(n.copyID)} }

func soleWish(master bus.Member) quorum.Wish {
	return quorum.Wish{Master: master.Node, Members: []bus.Member{master}}
}

// pursue leaves the bid to an event of its own, which is counted.
func (n *node) pursue(wish quorum.Wish) (saved bool) {
	n.outbid = n.proposer.Outbid()
	n.proposer.Write(wish)
	return n.proposer.Saved() && wish.MetBy(n.record())
}

// follow obeys a master's claim, unless the record names another.
func (n *node) follow(master id, shown bus.Register) {
	if n.proposer.Hear(master.String(), shown); n.record().Master == master.String() {
		n.endCampaign()
		n.stopLeading()
		n.master, n.recovery = master, recovery{}
	}
}

func (n *node) campaign() {
	n.campaigning = true
	if n.proposer.Outbid() {
		n.proposer.Bid()
	}
	if !n.space.unfencedCandidates {
		n.tell(fence(true))
	}
}

func (n *node) endCampaign() { n.campaigning = false }

func (n *node) admitted() bool { return quorum.Admits(n.record(), n.ownCopy()) || n.space.anyCandidate }

func (n *node) claimRecord() {
	switch {
	case !n.admitted():
		n.endCampaign()
	case !n.core.fenced && !n.space.unfencedCandidates:
		n.outbid = n.proposer.Outbid()
	case n.pursue(soleWish(n.ownCopy())):
		n.master = n.self
		n.endCampaign()
		n.lead()
	}
}

func (n *node) lead() {
	n.recovery, n.leadership = recovery{}, leadership{leading: true, first: copiesOf(n.record().Members).with(n.self, 0)}
	for replica, copyID := range n.leadership.first {
		n.leadership.answering[replica] = copyID != 0
	}
	n.tell(n.leadership)
}

func (n *node) stopLeading() {
	n.leadership, n.nextVoters = leadership{}, voters{}
	n.tell(n.leadership)
	for replica := range holders {
		if n.feeds[replica] {
			n.feeds[replica] = false
			n.tell(unlinked(replica))
		}
	}
}

// keepRecord reports whether the machine's latest proposal has just been saved.
func (n *node) keepRecord() bool {
	replicas, pending := n.leadership.first, n.core.proposal != n.leadership.saved
	if n.core.proposal != 0 {
		replicas = n.core.proposed
	}
	wish := quorum.Wish{Master: n.self.String(), Members: replicas.with(n.self, n.copyID).members()}
	saved := n.proposer.Saved() && wish.MetBy(n.record())
	wish.Voters = n.nextVoters.names()
	if pending || !wish.MetBy(n.record()) {
		saved = n.pursue(wish) || saved
	}
	if n.nextVoters == votersOf(n.record().Voters) {
		n.nextVoters = voters{}
	}
	return pending && (saved || n.space.unsavedSets)
}

// voterSteps returns the voters that a master may want next: it may or may not
// know that x has replaced v, and take former masters for dead or alive.
func (n *node) voterSteps() (steps []voters) {
	for _, wanted := range [][]string{{n.self.String(), "v", "w"}, {n.self.String(), "w", "x"}} {
		for _, alive := range []bool{true, false} {
			next := quorum.NextVoters(n.record().Voters, wanted, func(node string) bool { return alive || slices.Contains(wanted, node) })
			if next != nil && n.space.suddenVoters {
				next = wanted
			}
			if next != nil {
				steps = append(steps, votersOf(next))
			}
		}
	}
	return steps
}

type recovery struct {
	// record numbers a register that holds only the record which the reports speak of.
	record          uint32
	reports         [holders]report
	waited, cleared bool
}

// report has a zero copyID until the replica has reported.
type report struct {
	copyID uint8
	end    int8
	ahead  bool
}

func (n *node) recordNumber() uint32 { return n.space.numberRegister(bus.Register{Record: n.record()}) }

func (n *node) noteReport(e event) {
	shown := n.space.registers[e.register]
	n.proposer.Hear(e.peer.String(), shown)
	if n.recovery.record == n.recordNumber() && quorum.Compare(shown.Record, n.record()) == 0 {
		ahead := e.log.end() > n.log.end() && (quorum.Names(n.record(), e.peer.String()) || e.log.contains(n.log))
		n.recovery.reports[e.peer] = report{e.copyID, e.log.end(), ahead}
	}
}

func (n *node) reviewRecovery() {
	r := &n.recovery
	if record := n.recordNumber(); record != r.record {
		*r = recovery{record: record}
	}
	if r.cleared || n.hasAllData() {
		*r = recovery{record: r.record, cleared: true}
		n.resumeLeading()
	}
}

func (n *node) hasAllData() bool {
	mine := n.record().Master == n.self.String()
	whole, wait := mine && quorum.Admits(n.record(), n.ownCopy()), false
	for _, named := range n.record().Members {
		switch said := n.recovery.reports[idOf(named.Node)]; {
		case named.Node == n.self.String():
		case said.copyID == 0:
			wait = true
		case uint64(said.copyID) != named.Copy:
		case said.ahead || !mine:
			wait = true
		default:
			whole = true
		}
	}
	return whole || !wait && n.recovery.waited && n.hasLongestLog()
}

func (n *node) hasLongestLog() bool {
	best, longest := n.self, report{}
	for replica, said := range n.recovery.reports {
		if said.ahead && said.end > longest.end {
			best, longest = id(replica), said
		}
	}
	if best != n.self {
		n.pursue(soleWish(bus.Member{Node: best.String(), Copy: uint64(longest.copyID)}))
	}
	return best == n.self
}

func (n *node) resumeLeading() {
	wish := soleWish(n.ownCopy())
	if n.record().Master == n.self.String() && quorum.Admits(n.record(), n.ownCopy()) {
		wish.Members = n.record().Members
	}
	if n.core.fenced && n.pursue(wish) {
		n.lead()
	} else {
		n.recovery.record = n.recordNumber()
	}
}
