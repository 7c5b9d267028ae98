// Package election is a replica's side of a failover: whether and when to
// campaign, and the tally of votes. It also moves a spare replica to a master
// that has none. Topology sends the requests and promotes. The voter's side is package vote.
package election

import (
	"maps"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

const (
	// offsetWait is the longest wait for the other replicas' final offsets.
	offsetWait = 100 * time.Millisecond
	// rankDelay is the head start of each fresher replica.
	rankDelay = 500 * time.Millisecond
	// shardDelay staggers shards that fail together, so that each has its own epoch.
	shardDelay = 40 * time.Millisecond
	// contestedRetry is the first wait for votes once another candidate has
	// taken this one's epoch. It doubles with each attempt.
	contestedRetry = 60 * time.Millisecond
	// redisGrace lets Redis and Valkey voters, which drop an early request
	// instead of holding it, hear of the failure first.
	redisGrace = 100 * time.Millisecond
	// poll is the pause between reviews while the master is failed.
	poll = 10 * time.Millisecond
	idle = time.Second
)

// sibling is what another replica of the same master last said.
type sibling struct {
	offset int64
	unfit  bool
	at     time.Time
}

// attempt is one request for votes.
type attempt struct {
	began time.Time
	// epoch is zero until topology has sent the requests.
	epoch     uint64
	voters    map[string]bool
	contested bool
	// proposed is the number of votes with which promotion was last proposed.
	proposed int
	// patience is how long to wait for votes if the epoch is contested.
	patience time.Duration
}

// Machine is the election state machine.
type Machine struct {
	env  msg.Env
	out  msg.Outbox
	view *cluster.View
	term
	orphans map[string]time.Time
}

// term is the state that lasts while this node follows one master.
type term struct {
	master       string
	masterYields bool
	siblings     map[string]sibling
	// doubted and failed are when the master became suspect and failed.
	doubted, failed time.Time
	// standBack is the end of the time left to a sibling that campaigns.
	standBack time.Time
	// gaveWayAt is the number of the attempt that was last put off for a sibling.
	gaveWayAt int
	attempt   *attempt
	attempts  int
	manual    *manual
	objection string
}

// New returns a machine that waits for its first view.
func New(env msg.Env) *Machine { return &Machine{env: env} }

// Step implements msg.Machine.
func (m *Machine) Step(now time.Time, in msg.Message) {
	switch in := in.(type) {
	case msg.Configure:
		m.env.Config = in.Config
	case msg.Viewed:
		m.adopt(now, in.View)
	case msg.Heard:
		m.heard(now, in)
		if m.failed.IsZero() && m.manual == nil {
			return
		}
	case msg.Campaigning:
		if m.attempt != nil {
			m.attempt.epoch = in.Epoch
			clear(m.attempt.voters)
			m.attempt.voters[m.view.Myself().ID] = true // It counts if this replica is a voter.
		}
	case msg.StartManual:
		m.manual = &manual{deadline: now.Add(manualTimeout), forced: in.Force, ready: in.Force}
		m.attempt, m.attempts, m.gaveWayAt = nil, 0, 0
	}
	m.out.WakeBy(now)
}

func (m *Machine) adopt(now time.Time, view *cluster.View) {
	m.view = view
	if id := view.Myself().MasterID; id != m.master || m.siblings == nil {
		m.term = term{master: id, siblings: map[string]sibling{}}
	}
	master := view.MyMaster()
	if master == nil {
		return
	}
	m.doubted = since(m.doubted, now, master.Is(cluster.Suspected|cluster.Failed))
	m.failed = since(m.failed, now, master.Is(cluster.Failed))
	if m.failed.IsZero() && m.manual == nil {
		m.attempt, m.attempts, m.gaveWayAt, m.objection = nil, 0, 0, ""
	}
	if a := m.attempt; a != nil && a.epoch != 0 {
		taken := slices.ContainsFunc(view.Nodes(), func(n *cluster.Node) bool { return n.ConfigEpoch == a.epoch })
		a.contested = a.contested || taken || view.CurrentEpoch() > a.epoch
	}
}

// since keeps the time at which a condition began to hold.
func since(began, now time.Time, holds bool) time.Time {
	switch {
	case !holds:
		return time.Time{}
	case began.IsZero():
		return now
	}
	return began
}

func (m *Machine) heard(now time.Time, in msg.Heard) {
	p, a := in.Message, m.attempt
	switch {
	case in.Outdated || m.master == "":
	case p.Sender == m.master:
		m.masterYields = p.Troupe.Has(bus.Yielding)
		if p.Paused && m.manual != nil {
			m.manual.paused, m.manual.offset = true, p.Offset
		} else if m.manual != nil && m.manual.paused && p.Type.Heartbeat() {
			m.env.Log.Warn("gave up the manual failover: the master is no longer paused")
			m.manual, m.attempt = nil, nil
		}
	case p.MasterID == m.master:
		m.siblings[p.Sender] = sibling{offset: p.Offset, unfit: p.Troupe.Has(bus.Unfit | bus.Excluded), at: now}
		if p.Type == bus.AuthRequest {
			m.giveWay(now, p.Sender)
		}
	}
	if a == nil || a.epoch == 0 {
		return
	}
	switch {
	case p.Type == bus.AuthAck && p.CurrentEpoch == a.epoch:
		a.voters[p.Sender] = true
	case p.Type == bus.AuthRequest && p.CurrentEpoch >= a.epoch, p.Type == bus.Update:
		a.contested = true
	}
}

// giveWay leaves the field to a sibling that campaigns. If both have gathered
// votes, the lesser waits until its voters are free to choose again, or neither
// would ever have a majority. It does try again, since the other may be unable to win.
func (m *Machine) giveWay(now time.Time, sibling string) {
	switch {
	case now.Before(m.standBack) || m.gaveWayAt > m.attempts:
		return
	case m.attempts == 0:
		m.standBack = now.Add(2 * rankDelay)
	case m.outranks(sibling):
		m.standBack = now.Add(3*m.env.Config.NodeTimeout + 2*rankDelay)
	default:
		return
	}
	m.gaveWayAt = m.attempts + 1
}

func (m *Machine) outranks(id string) bool {
	if sibling, mine := m.view.Node(id), m.view.Myself().Place.Priority; sibling != nil && sibling.Place.Priority != mine {
		return sibling.Place.Priority < mine
	}
	theirs, mine := m.siblings[id].offset, m.env.Replication().Offset
	return theirs > mine || theirs == mine && id < m.view.Myself().ID
}

// Flush implements msg.Machine.
func (m *Machine) Flush(now time.Time) ([]msg.Effect, time.Time) {
	if m.out.Due(now, idle) && m.view != nil && m.view.MyMaster() != nil {
		m.reviewManual(now)
		m.reviewElection(now)
		m.reviewOrphans(now)
	}
	return m.out.Drain()
}

func (m *Machine) reviewElection(now time.Time) {
	byHand := m.manual != nil && m.manual.ready
	if !m.view.MyMaster().OwnsSlots() || m.failed.IsZero() && !byHand {
		return
	}
	m.out.WakeBy(now.Add(poll))
	if m.attempt != nil && !m.concluded(now) {
		return
	}
	if !byHand && (!m.fit() || now.Before(m.turn())) {
		return
	}
	patience := contestedRetry << min(m.attempts, 10)
	patience += time.Duration(m.env.Rand.Int64N(int64(patience)))
	m.attempt = &attempt{began: now, voters: map[string]bool{}, patience: patience}
	m.attempts++
	m.out.Tell(msg.Topology, msg.Campaign{Master: m.master, Manual: byHand, Forced: byHand && m.manual.forced})
}

// concluded proposes promotion if the attempt has won, and reports whether it
// is time for another.
func (m *Machine) concluded(now time.Time) bool {
	a := m.attempt
	maps.DeleteFunc(a.voters, func(id string, _ bool) bool {
		voter := m.view.Node(id)
		return voter == nil || !voter.Votes()
	})
	// Topology may count other masters by now, so each further vote is worth a new proposal.
	if len(a.voters) >= m.view.Quorum() && len(a.voters) > a.proposed {
		m.out.Tell(msg.Topology, msg.Promote{Epoch: a.epoch, Voters: slices.Sorted(maps.Keys(a.voters))})
		a.began, a.proposed = now, len(a.voters)
		return false
	}
	limit := max(m.env.Config.NodeTimeout, rankDelay)
	if m.manual != nil {
		limit = min(limit, manualTimeout/3)
	}
	if a.contested {
		limit = min(limit, a.patience)
	}
	if now.Sub(a.began) < limit {
		return false
	}
	m.env.Log.Info("the election ended without a majority", "epoch", a.epoch, "votes", len(a.voters), "needed", m.view.Quorum(), "contested", a.contested)
	m.attempt = nil
	return true
}

func (m *Machine) fit() bool {
	objection := m.env.Replication().Objection(m.env.Config, m.standing(), m.masterYields)
	if objection != "" && objection != m.objection {
		m.env.Log.Warn("this replica will not replace its failed master", "master", m.master, "reason", objection)
	}
	m.objection = objection
	return objection == ""
}

func (m *Machine) standing() msg.Standing {
	switch {
	case m.view.Myself().Is(cluster.InSync):
		return msg.Member
	case m.view.MyMaster().Is(cluster.Unguarded):
		return msg.Unguarded
	}
	return msg.Excluded
}

// turn returns when this replica may campaign: at once if it is the freshest
// of the first failed shard and has heard from its siblings.
func (m *Machine) turn() time.Time {
	var wait time.Duration
	me, rank := m.view.Myself(), 0
	for _, replica := range m.view.Replicas(m.master) {
		s := m.siblings[replica.ID]
		if replica == me || s.unfit || replica.Is(cluster.Suspected|cluster.Failed|cluster.NoFailover) {
			continue
		}
		if s.at.Before(m.doubted) {
			wait = offsetWait
		}
		if m.outranks(replica.ID) {
			rank++
		}
	}
	for _, node := range m.view.Nodes() {
		if node.OwnsSlots() && !node.Is(cluster.Troupe|cluster.Failed) {
			wait = max(wait, redisGrace)
		}
	}
	turn := m.failed.Add(wait + time.Duration(rank)*rankDelay + time.Duration(m.shardsAhead())*shardDelay)
	if turn.Before(m.standBack) {
		return m.standBack
	}
	return turn
}

// shardsAhead counts the other failing shards whose turn comes first.
func (m *Machine) shardsAhead() (count int) {
	for _, node := range m.view.Nodes() {
		if node.ID < m.master && node.OwnsSlots() && node.Is(cluster.Suspected|cluster.Failed) {
			count++
		}
	}
	return count
}
