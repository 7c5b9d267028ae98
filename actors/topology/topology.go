// Package topology is the only writer of a node's epochs, members and slots.
//
// Its Machine takes packets in link order, operators' commands, and proposals
// from gossip, failure and election, whose preconditions it checks again. A
// packet's header is built in the step that decides to send it, and a vote in
// the step that applies its epoch.
//
// Flush returns effects in the order that keeps promises true across a crash:
// shorten the lease, save nodes.conf, show the new view, extend the lease, and
// only then send packets and answer commands.
package topology

import (
	"fmt"
	"time"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/actors/msg"
	"github.com/troupekv/troupe/transport/bus"
)

const (
	// idle is the longest pause between looks at the data plane's state.
	idle = 250 * time.Millisecond
	// sweepEvery is the pause between searches for expired bans, handshakes and links.
	sweepEvery = time.Second
)

// Machine is the topology state machine.
type Machine struct {
	env msg.Env
	out msg.Outbox
	now time.Time

	me      *member
	members []*member // in a repeatable order, me included
	byID    map[string]*member
	silent  []*member // those with the flag Suspected
	foreign []*member // and with the flag Foreign
	// roster is a digest of the members' ids.
	roster uint32
	// none is the empty set, which all members without slots share.
	none  *cluster.SlotSet
	moves map[int]cluster.Move
	// ranges are shared by the views, and are nil once a slot has changed hands.
	ranges []cluster.Range

	currentEpoch, lastVoteEpoch uint64
	// servedHistory is the replication id under which this node last served as master.
	servedHistory string

	links    map[msg.LinkID]*link
	lastLink msg.LinkID
	run, seq uint32
	ownIPSet bool

	bans, pardons map[string]time.Time
	reservation   reservation
	collision     *member
	// successor has replaced this master in all but some slots, which it may have moved elsewhere.
	successor      *member
	held           []*voteRequest
	candidacy      *candidacy
	pause          *pause
	pauses         int
	recovery       *recovery
	handover       *handover
	bid            *bid
	waiters        []*waiter
	leaving        bool
	announcedMarks bus.Marks

	// proposer has the register of this node's shard, and registers those of the others.
	proposer        quorum.Proposer
	registers       map[string]*register
	canvassing      canvassing
	leadership      leadership
	briefing        briefing
	fence           fence
	wait            wait
	tenures, spells int
	mandate         msg.Mandate

	view       *cluster.View
	lease      msg.Lease
	shares     []time.Time // scratch space of reachedBy
	unsaved    bool
	unshown    bool
	leaseMoved bool
	// graceful keeps the lease of a master that has handed its shard over.
	graceful  bool
	news      news
	nextSweep time.Time
}

// New returns the machine of a node that starts with the given contents of
// nodes.conf, or with a new identity if there are none.
func New(env msg.Env, now time.Time, conf []byte) (*Machine, error) {
	m := &Machine{
		env: env, now: now, run: env.Rand.Uint32(),
		byID: map[string]*member{}, none: new(cluster.SlotSet), moves: map[int]cluster.Move{},
		links: map[msg.LinkID]*link{}, bans: map[string]time.Time{}, pardons: map[string]time.Time{},
		registers: map[string]*register{},
	}
	if err := m.load(string(conf)); err != nil {
		return nil, err
	}
	if m.me == nil {
		m.me = m.add(m.randomID(), cluster.Myself|cluster.Master)
		m.me.ShardID = m.randomID()
		env.Log.Info("no cluster configuration found; starting as a new node", "id", m.me.ID)
	}
	m.me.Flags |= cluster.Troupe
	m.configure(env.Config)
	m.followShard()
	if m.me.Is(cluster.Master) {
		m.recovery = newRecovery()
	}
	m.view = m.buildView()
	return m, nil
}

// View returns the view as of the last Flush.
func (m *Machine) View() *cluster.View { return m.view }

// Step implements msg.Machine.
func (m *Machine) Step(now time.Time, in msg.Message) {
	m.now = now
	switch in := in.(type) {
	case msg.Packet:
		if l := m.links[in.Link]; l != nil {
			m.receive(l, in.Message)
		}
	case msg.LinkUp:
		m.linkUp(in)
	case msg.LinkDown:
		m.linkDown(in)
	case msg.Probe:
		m.probe(in)
	case msg.Visit:
		m.visit(in.Addr)
	case msg.Suspect:
		m.suspect(in)
	case msg.Condemn:
		m.condemn(in)
	case msg.Absolve:
		m.absolve(in)
	case msg.Campaign:
		m.campaign(in)
	case msg.Promote:
		m.win(in)
	case msg.ProposeInSync:
		m.proposeInSync(in)
	case msg.Fenced:
		m.fenced(in)
	case msg.Adopt:
		m.adopt(in)
	case msg.Drained:
		m.drained(in)
	case msg.Configure:
		m.configure(in.Config)
	case msg.Request:
		m.request(in)
	}
}

// Flush implements msg.Machine.
func (m *Machine) Flush(now time.Time) ([]msg.Effect, time.Time) {
	m.now = now
	m.out.Due(now, idle)
	m.settle()
	m.spreadNews()
	state := m.commit()
	effects, wake := m.out.Drain()
	if len(state) > 0 {
		effects = append(state, effects...)
	}
	return effects, wake
}

// settle applies the rules that depend on the state as a whole, or on time.
func (m *Machine) settle() {
	if !m.now.Before(m.nextSweep) {
		m.nextSweep = m.now.Add(sweepEvery)
		m.sweepMembers()
		m.sweepLinks()
		m.sweepVotes()
		m.sweepRegisters()
	}
	m.reviewBid()
	if m.unsaved {
		m.followGrandmaster()
		m.inheritShards()
		m.tidyMoves()
		m.noticeOwnChanges()
	}
	m.reviewCandidacy()
	m.reviewLeadership()
	m.reviewFence()
	m.breakCollision()
	m.reviewHeldRequests()
	m.reviewPause()
	m.reviewHandover()
	m.reviewWaiters()
	m.watchDataPlane()
	m.reportWait()
}

// commit returns the effects that must precede all others.
func (m *Machine) commit() (effects []msg.Effect) {
	lease := m.lease
	setLease := func(next msg.Lease) {
		if !next.Until.Equal(m.lease.Until) || !next.Unreplaced.Equal(m.lease.Unreplaced) {
			m.lease, effects = next, append(effects, next)
		}
	}
	if m.leaseMoved || m.unshown {
		lease = msg.Lease{Until: m.leaseEnd(), Unreplaced: m.unreplacedUntil()}
		m.unshown = m.unshown || !m.view.Up() && m.up(lease.Until)
	}
	early := msg.Lease{Until: earliest(lease.Until, m.lease.Until), Unreplaced: earliest(lease.Unreplaced, m.lease.Unreplaced)}
	// A replica's view refuses writes, so its lease can be ready for promotion.
	if m.view.Myself().Is(cluster.Replica) {
		early = lease
	}
	setLease(early)
	if m.unsaved {
		effects = append(effects, msg.Save{Data: m.encode()})
	}
	if m.unshown {
		m.view = m.buildView()
		effects = append(effects, msg.Show{View: m.view})
		for _, role := range []msg.Role{msg.Gossip, msg.Failure, msg.Election} {
			effects = append(effects, msg.Tell{To: role, Message: msg.Viewed{View: m.view}})
		}
	}
	setLease(lease)
	m.unsaved, m.unshown, m.leaseMoved = false, false, false
	return effects
}

// changed marks a change that must reach both nodes.conf and the view.
func (m *Machine) changed() { m.unsaved, m.unshown = true, true }

func (m *Machine) timeout() time.Duration { return m.env.Config.NodeTimeout }

func (m *Machine) configure(c msg.Config) {
	if c.Announce.IP == "" {
		m.ownIPSet = m.ownIPSet && m.env.Config.Announce.IP == ""
	}
	m.env.Config = c
	if c.Announce.IP == "" {
		c.Announce.IP = m.me.IP
	}
	m.me.Address, m.me.Name = c.Announce, c.Name
	m.setFlag(m.me, cluster.NoFailover, c.NoFailover)
	m.changed()
	m.announce(everyone)
}

func (m *Machine) randomID() string {
	r := m.env.Rand
	return fmt.Sprintf("%016x%016x%08x", r.Uint64(), r.Uint64(), r.Uint32())
}
