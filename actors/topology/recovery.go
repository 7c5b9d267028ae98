package topology

import (
	"time"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/actors/msg"
	"github.com/troupekv/troupe/transport/bus"
)

// recovery is the wait of a restarted master, which may have lost writes that
// its replicas hold. Serving a sync would take those from them too.
type recovery struct {
	until time.Time
	// ahead tells, for each replica that has reported, whether it has more data.
	ahead    map[*member]bool
	yielding bool
}

func (m *Machine) beginRecovery() {
	if m.me.Votes() && len(m.replicasOf(m.me)) > 0 && !m.env.Config.TrustRestoredData {
		m.recovery = &recovery{ahead: map[*member]bool{}}
	}
}

func (m *Machine) noteReplicaReport(p *member, heard msg.Heard) {
	in := heard.Message
	if m.recovery == nil || in.MasterID != m.me.ID {
		return
	}
	// A Troupe replica names its history once it knows that this node reads it.
	e, troupe := &in.Extensions, p.Is(cluster.Troupe)
	if troupe && e.ShardID == "" {
		return
	}
	served := m.servedHistory
	sameHistory := !troupe || served == "" || e.History == served || e.PreviousHistory == served
	ahead := sameHistory && !p.unsynced() && in.Offset > m.ownPosition()
	// Until it has answered, a replica may count on a pause that this node has forgotten.
	if _, reported := m.recovery.ahead[p]; reported || ahead || heard.Answer {
		m.recovery.ahead[p] = ahead
	}
}

// ownPosition is how much of the history that it last served this node has loaded.
func (m *Machine) ownPosition() int64 {
	switch r := m.env.Replication(); m.servedHistory {
	case "", r.ID:
		return r.Offset
	case r.PreviousID:
		return r.PreviousOffset
	}
	return 0
}

func (m *Machine) reviewRecovery() {
	r := m.recovery
	if r == nil {
		return
	}
	if r.until.IsZero() {
		r.until = m.now.Add(m.timeout())
		m.env.Log.Info("this master has restarted and waits for its replicas to report")
	}
	var heir, passedOver *member
	waiting := m.votedAgainst(m.me) // that election may yet be won
	for _, p := range m.replicasOf(m.me) {
		ahead, reported := r.ahead[p]
		switch {
		case ahead && !p.Is(cluster.Suspected|cluster.NoFailover) && p.marks&bus.Unfit == 0:
			heir = p
		case ahead:
			passedOver = p
		}
		waiting = waiting || !reported
	}
	switch {
	case heir != nil && m.me.Votes():
		m.yield(heir)
		r.until = m.now.Add(m.timeout()) // should the heir fall silent, it may have won
	case (waiting || r.yielding) && m.now.Before(r.until):
		m.out.WakeBy(r.until)
	default:
		if passedOver != nil {
			m.env.Log.Warn("a replica has newer data but cannot take over; that data will be lost", "replica", passedOver.ID)
		}
		m.env.Log.Info("this master serves again", "all_replicas_reported", !waiting)
		m.recovery, m.unshown = nil, true
		if r.yielding {
			m.restartLease() // yielding released the voters from their promises
		}
		m.announce(everyone)
	}
}

// yield has this master declare its own failure, which starts an election.
func (m *Machine) yield(heir *member) {
	if m.recovery.yielding {
		return
	}
	m.env.Log.Warn("this master yields to a replica with newer data; cluster-trust-restored-data prevents that",
		"replica", heir.ID, "replica_offset", heir.offset, "own_offset", m.ownPosition())
	m.recovery.yielding = true
	m.broadcastFail(m.me)
}

// watchDataPlane notices what changes without a message: the history that a
// master serves, and a replica's fitness to replace it.
func (m *Machine) watchDataPlane() {
	if m.me.Is(cluster.Master) && m.recovery == nil {
		if id := m.env.Replication().ID; id != m.servedHistory && bus.ValidID(id) {
			m.servedHistory, m.unsaved = id, true
		}
	}
	if m.campaigning() {
		m.out.WakeBy(m.candidacy.until)
	}
	if marks := m.ownMarks(); marks != m.announcedMarks {
		m.announcedMarks = marks
		m.announce(everyone)
	}
}
