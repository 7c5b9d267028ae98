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
// The machine itself only keeps that order. Rules that need no table are libraries
// under internal/cluster: vote, quorum, news and nodesconf. The others are its parts,
// each a type in the file of its name. parts.go shows which may use which.
//
//	table                                what is known
//	network, sender, receiver            the bus
//	membership, health                   who belongs, and who has failed
//	profiles, founder                    a cluster that runs itself
//	claims, epochs, follower             who is a master, and of which slots
//	slotEditor, imports, assignments     slots that change hands
//	bidder, ownChange, waiters           making such a change last
//	role, records, proposer              this node's place in its shard
//	leader, recoverer, fence, lease      whether this master may serve
//	voter, candidate, pauser, leaver     failovers
//	presenter                            the view
package topology

import (
	"errors"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/cluster/nodesconf"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

const (
	// idle is the longest pause between looks at the data plane's state.
	idle = 250 * time.Millisecond
	// sweepEvery is the pause between searches for expired bans, handshakes and links.
	sweepEvery = time.Second
)

// Machine is the topology state machine.
type Machine struct {
	parts
	nextSweep time.Time
}

// New returns the machine of a node that starts with the given contents of
// nodes.conf, or with a new identity if there are none.
func New(env msg.Env, now time.Time, conf []byte) (*Machine, error) {
	file, err := nodesconf.Parse(string(conf), env.Config.TLS)
	if err != nil {
		return nil, err
	}
	m := &Machine{parts: newParts(env, now)}
	if len(file.Nodes) > 0 {
		m.restore(file)
	} else {
		m.me = m.add(m.env.RandomID(), cluster.Myself|cluster.Master)
		m.me.ShardID = m.env.RandomID()
		env.Log.Info("no cluster configuration found; starting as a new node", "id", m.me.ID)
	}
	if env.Config.Standalone && slices.ContainsFunc(m.members, func(p *member) bool { return p.OwnsSlots() && p.SlotCount < hashslot.Count }) {
		return nil, errors.New("it describes a cluster of several shards, and this node has cluster-enabled no")
	}
	m.me.Flags |= cluster.Troupe
	m.configure(env.Config)
	m.role.followShard()
	if m.me.Is(cluster.Master) {
		m.role.recovery = newRecovery()
		m.role.noteGeneration()
	}
	m.me.Shape = env.Config.Shape
	m.view = m.presenter.buildView()
	return m, nil
}

// View returns the view as of the last Flush.
func (m *Machine) View() *cluster.View { return m.view }

// Step implements msg.Machine.
func (m *Machine) Step(now time.Time, in msg.Message) {
	m.now = now
	switch in := in.(type) {
	case msg.Packet:
		if l := m.network.links[in.Link]; l != nil {
			m.receiver.receive(l, in.Message)
		}
	case msg.LinkUp:
		m.network.up(in)
	case msg.LinkDown:
		m.receiver.linkDown(in)
	case msg.Probe:
		m.sender.probe(in)
	case msg.Visit:
		m.founder.visit(in.Addr)
	case msg.SeedsFound:
		m.membership.noteSeeds(in.Needed)
	case msg.Planned:
		m.founder.carryOut(in)
	case msg.Suspect:
		m.health.suspect(in)
	case msg.MarkFailed:
		m.health.confirmFailure(in)
	case msg.ClearFailed:
		m.health.clearFailure(in)
	case msg.Campaign:
		m.candidate.campaign(in)
	case msg.Promote:
		m.candidate.win(in)
	case msg.ProposeInSync:
		m.leader.proposeInSync(in)
	case msg.Fenced:
		m.fence.fenced(in)
	case msg.Adopt:
		m.follower.adopt(in)
	case msg.Drained:
		m.pauser.drained(in)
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
	m.sender.sendAnnouncement()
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
		m.membership.sweep()
		m.network.sweep()
		m.voter.sweep()
		m.records.sweep()
	}
	m.bidder.review()
	if m.unsaved {
		m.follower.followGrandmaster()
		m.inheritShards()
		m.tidyMoves()
		m.ownChange.notice()
	}
	m.records.markVoters()
	m.candidate.review()
	m.reviewLeadership()
	m.records.markVoters()
	m.fence.review()
	m.epochs.breakCollision()
	m.voter.review()
	m.pauser.review()
	m.leaver.review()
	m.waiters.review()
	m.recoverer.watchHistory()
	m.sender.watchMarks()
	m.profiles.review()
	m.presenter.reportWait()
}

func (m *Machine) reviewLeadership() {
	if m.role.followShard(); m.leader.beingReplaced() {
		return
	}
	if m.role.leadership.leading && m.records.own().Master != m.me.ID {
		m.env.Log.Warn("this master stops serving: its shard's record names another", "master", m.records.own().Master)
		m.role.leadership, m.unshown = leadership{}, true
	}
	if m.me.Is(cluster.Master) && !m.role.leadership.leading {
		m.recoverer.review()
	}
	if m.role.leadership.leading {
		m.leader.reviewOff()
		m.sender.propagateOwnChange()
		m.leader.keepRecord()
		m.leader.reviewStall()
	}
	if state := m.leader.describe(); !state.Equal(m.role.past.told) {
		m.role.past.told = state
		m.out.Tell(msg.InSync, state)
	}
}

// commit returns the effects that must precede all others.
func (m *Machine) commit() (effects []msg.Effect) {
	lease := m.lease.given
	setLease := func(next msg.Lease) {
		if !next.Until.Equal(m.lease.given.Until) || !next.Unreplaced.Equal(m.lease.given.Unreplaced) {
			m.lease.given, effects = next, append(effects, next)
		}
	}
	if m.leaseMoved || m.unshown {
		lease = msg.Lease{Until: m.lease.end(), Unreplaced: m.lease.unreplacedUntil()}
		m.unshown = m.unshown || !m.view.Up() && m.presenter.up(lease.Until)
	}
	early := msg.Lease{Until: earliest(lease.Until, m.lease.given.Until), Unreplaced: earliest(lease.Unreplaced, m.lease.given.Unreplaced)}
	// A replica's view refuses writes, so its lease can be ready for promotion.
	if m.view.Myself().Is(cluster.Replica) {
		early = lease
	}
	setLease(early)
	if m.unsaved {
		effects = append(effects, msg.Save{Data: m.encode()})
	}
	if m.unshown {
		m.view = m.presenter.buildView()
		effects = append(effects, msg.Show{View: m.view})
		for _, role := range []msg.Role{msg.Gossip, msg.Failure, msg.Election} {
			effects = append(effects, msg.Tell{To: role, Message: msg.Viewed{View: m.view}})
		}
		if m.env.Config.Plans() {
			effects = append(effects, msg.Tell{To: msg.Planner, Message: msg.Viewed{View: m.view}})
		}
	}
	setLease(lease)
	m.unsaved, m.unshown, m.leaseMoved = false, false, false
	return effects
}

func (m *Machine) configure(c msg.Config) {
	if c.Announce.IP == "" && m.env.Config.Announce.IP != "" {
		m.me.IP, m.membership.ownIPSet = "", false
	}
	m.env.Config = c
	if c.Announce.IP == "" {
		c.Announce.IP = m.me.IP
	}
	m.me.Address, m.me.ForClients, m.me.Name = c.Announce, c.ForClients, c.Name
	m.setFlag(m.me, cluster.NoFailover, c.NoFailover)
	m.changed()
	m.announce(everyone)
}
