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
//
// The rules that need no table are libraries under internal/cluster: vote,
// quorum, news and nodesconf. The files here apply them:
//
//	table, member, view, conf          what is known, shown and saved
//	links, receive, packets, gossip    the bus
//	membership, health                 who belongs, and who has failed
//	roles, claims, epochs              who is a master, and of which slots
//	moves, assignments, bid            slots that change hands
//	votes, candidacy, manual           failovers
//	leadership, recovery, proposals    the shard's record
//	lease                              how long a master may serve
package topology

import (
	"fmt"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/cluster/news"
	"github.com/troupekv/troupe/actors/internal/cluster/nodesconf"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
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

	table
	network
	bans         news.Bans
	announcement announcement
	// announcedMarks is the state of this node that the others were last told.
	announcedMarks bus.Marks
	registers      quorum.Registers

	// As a voter.
	lastVoteEpoch uint64
	heldRequests  []*voteRequest

	// As a replica that would become master, or a master that must be confirmed.
	candidacy *candidacy
	recovery  *recovery
	retries   retries
	fence     fence

	// As a master.
	leadership leadership
	past       pastLeadership
	ownChange  ownChange
	waiters    []*waiter
	bid        *bid
	// collision is a master that has the same epoch.
	collision *member
	manualFailovers

	// What the rest of the node was last given.
	view  *cluster.View
	lease msg.Lease
	// leaseMoved tells that the lease must be worked out anew.
	leaseMoved bool
	wait       wait

	nextSweep time.Time
}

// New returns the machine of a node that starts with the given contents of
// nodes.conf, or with a new identity if there are none.
func New(env msg.Env, now time.Time, conf []byte) (*Machine, error) {
	file, err := nodesconf.Parse(string(conf), env.Config.TLS)
	if err != nil {
		return nil, err
	}
	m := &Machine{env: env, now: now, table: newTable(), network: newNetwork(env.Rand.Uint32()), bans: news.NewBans()}
	if len(file.Nodes) > 0 {
		m.restore(file)
	} else {
		m.me = m.add(m.randomID(), cluster.Myself|cluster.Master)
		m.me.ShardID = m.randomID()
		env.Log.Info("no cluster configuration found; starting as a new node", "id", m.me.ID)
	}
	m.me.Flags |= cluster.Troupe
	m.configure(env.Config)
	m.followShard()
	if m.me.Is(cluster.Master) {
		m.recovery = newRecovery()
		m.noteGeneration()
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
	case msg.MarkFailed:
		m.confirmFailure(in)
	case msg.ClearFailed:
		m.clearFailure(in)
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
	m.sendAnnouncement()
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
