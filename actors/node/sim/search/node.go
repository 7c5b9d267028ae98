package search

import (
	"fmt"

	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
)

// node is one state of a node. An event is applied to a copy.
type node struct {
	space    *space
	proposer quorum.Proposer
	facts
}

// facts are all that tells one state of a node from another.
type facts struct {
	// master is self on a master and on a mere voter.
	self, master id
	// register and awaited sum up the proposer.
	register uint32
	awaited  voters
	// outbid is set while the node needs a new ballot to go on.
	outbid bool

	log             log
	written, synced int8
	copyID          uint8
	// wiped tells that the node has ever lost its files.
	wiped bool
	core  *core
	// feeds are the replicas whose links this master holds.
	feeds [holders]bool

	campaigning bool
	leadership  leadership
	nextVoters  voters
	recovery    recovery
}

func (n *node) record() *bus.Record { return n.proposer.Register.Record }

func (n *node) recovering() bool {
	return n.self < holders && n.master == n.self && !n.leadership.leading
}

func (n *node) tell(in input) { n.core = n.space.cores.after(n.core, in) }

func (n *node) reportFile() { n.tell(progress{n.log.end(), n.written, n.synced}) }

func (n *node) apply(e event) {
	switch e.kind {
	case pings, isPinged, hearsLate:
		n.proposer.Hear(e.peer.String(), n.space.registers[e.register])
	case follows:
		n.follow(e.peer, n.space.registers[e.register])
	case bids:
		n.proposer.Bid()
	case campaigns:
		n.campaign()
	case givesUp:
		n.endCampaign()
	case plansVoters:
		n.nextVoters = e.voters
	case hearsReport:
		n.noteReport(e)
	case stopsWaiting:
		n.recovery.waited = true
	case findsSilent:
		n.leadership.answering[e.peer] = false
		n.tell(n.leadership)
		n.tell(timeout{})
	case admits:
		n.leadership.answering[e.peer] = true
		n.tell(n.leadership)
	case isKilled, losesPower, losesFiles:
		n.restart(e)
	default:
		n.applyToData(e)
	}
	n.settle()
}

func (n *node) applyToData(e event) {
	switch e.kind {
	case takesWrite:
		n.log = e.log
	case writesFile:
		n.written = n.log.end()
	case syncsFile:
		n.synced = n.written
	case receives, receivesQuietly:
		n.log, n.written = e.log, e.log.end()
	case takesFullCopy:
		n.log, n.written, n.synced, n.copyID = e.log, e.log.end(), e.log.end(), n.copyID+1
	case links:
		n.feeds[e.peer] = true
		n.tell(acknowledged{e.peer, e.number})
		n.tell(linked{e.peer, e.copyID})
	case hearsAck:
		n.tell(acknowledged{e.peer, e.number})
	case unlinks:
		n.feeds[e.peer], n.leadership.answering[e.peer] = false, false
		n.tell(unlinked(e.peer))
		n.tell(n.leadership)
	}
	n.reportFile()
}

// diskWork has no syncs but those that the watermark asks for: a power cut may spare any more.
func (n *node) diskWork() (e event, due bool) {
	if n.synced < n.written && n.core.syncWanted {
		return own(syncsFile), true
	}
	return own(writesFile), n.written < n.log.end()
}

// restart keeps nodes.conf, and as much of the log as the event says. A start syncs the file.
func (n *node) restart(e event) {
	n.proposer = quorum.Proposer{Self: n.proposer.Self, Register: n.proposer.Register}
	n.facts = facts{
		self: n.self, master: n.master, log: n.log.upTo(e.number), written: e.number, synced: e.number,
		copyID: n.copyID, wiped: n.wiped || e.kind == losesFiles, core: n.space.newCore,
	}
	if e.kind != isKilled && !n.space.forgetfulCopies {
		n.copyID++
	}
	n.reportFile()
}

func (n *node) String() string {
	role := "replica of " + n.master.String()
	switch {
	case n.self >= holders:
		return describe(n.proposer.Register)
	case n.leadership.leading:
		role = "leads"
	case n.recovering():
		role = "recovers"
	case n.campaigning:
		role = "candidate"
	}
	return fmt.Sprintf("%s; %s, copy %d, log %v, %d synced", describe(n.proposer.Register), role, n.copyID, n.log, n.synced)
}

// space numbers the states of nodes and remembers their steps, of which there
// are few beside the states of the cluster. So each is computed once.
type space struct {
	sabotage
	nodes       []*node
	nodeNumbers map[facts]uint32
	steps       map[step]uint32

	registers       []bus.Register
	registerNumbers map[string]uint32

	cores   cores
	newCore *core
}

type step struct {
	node  uint32
	event event
}

func newSpace(broken sabotage) *space {
	return &space{
		sabotage: broken, nodeNumbers: map[facts]uint32{}, steps: map[step]uint32{}, registerNumbers: map[string]uint32{},
		cores: cores{}, newCore: &core{next: map[input]*core{}},
	}
}

func (s *space) after(from uint32, e event) uint32 {
	to, found := s.steps[step{from, e}]
	if !found {
		n := *s.nodes[from]
		n.apply(e)
		to = s.number(n)
		s.steps[step{from, e}] = to
	}
	return to
}

func (s *space) number(n node) uint32 {
	n.register, n.awaited = s.numberRegister(n.proposer.Register), votersOf(n.proposer.Awaited())
	number, found := s.nodeNumbers[n.facts]
	if !found {
		number = uint32(len(s.nodes))
		s.nodes, s.nodeNumbers[n.facts] = append(s.nodes, new(n)), number
	}
	return number
}

func (s *space) numberRegister(g bus.Register) uint32 {
	text := describe(g)
	number, found := s.registerNumbers[text]
	if !found {
		number = uint32(len(s.registers))
		s.registers, s.registerNumbers[text] = append(s.registers, g), number
	}
	return number
}
