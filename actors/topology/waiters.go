package topology

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

// waiter is a command that waits until no failover can undo this master's slots and open migrations.
type waiter struct {
	replyTo chan<- msg.Result
	// pings holds the replicas that were in reach at the start. They are waited for though they may not be in sync.
	pings         map[*member]uint32
	seq, slotsSeq uint32
	until         time.Time
}

func (m *Machine) awaitReplicas(replyTo chan<- msg.Result, timeout time.Duration) {
	m.noticeOwnChanges()
	w := &waiter{replyTo: replyTo, pings: map[*member]uint32{}, seq: m.ownChange.seq, slotsSeq: m.ownChange.slotsSeq, until: m.now.Add(timeout)}
	// While slots are being handed over, only fresh answers tell whether the target has claimed them.
	if len(m.view.Handovers()) > 0 {
		w.slotsSeq = m.seq
	}
	for _, p := range m.replicasOf(m.me) {
		if p.Is(cluster.Troupe) && p.healthy() && p.connected() {
			w.pings[p] = m.ping(p)
		}
	}
	m.waiters = append(m.waiters, w)
}

// excuse stops waiting for a replica that is not running.
func (m *Machine) excuse(p *member) {
	for _, w := range m.waiters {
		delete(w.pings, p)
	}
}

func (m *Machine) reviewWaiters() {
	m.waiters = slices.DeleteFunc(m.waiters, func(w *waiter) bool {
		maps.DeleteFunc(w.pings, func(p *member, seq uint32) bool {
			return p.echoedAfter(seq-1) || m.byID[p.ID] != p || m.leadership.inSyncEpoch != 0 && !m.answers(p)
		})
		switch {
		case m.heardByAllThatMatter(w) && len(w.pings) == 0:
			m.reply(w.replyTo, msg.Result{})
		case !m.now.Before(w.until):
			m.reply(w.replyTo, msg.Result{Err: errors.New("NOREPLICAS Not enough good replicas to write.")})
		default:
			m.out.WakeBy(earliest(w.until, m.now.Add(m.env.Config.AckTimeout/2)))
			return false
		}
		return true
	})
}

// heardByAllThatMatter reports whether the in-sync set has saved the change, and
// a majority of the masters would refuse a candidate that claims older slots.
func (m *Machine) heardByAllThatMatter(w *waiter) bool {
	l := &m.leadership
	if l.inSyncEpoch == 0 {
		return m.me.Is(cluster.Replica) || l.leading
	}
	heard := m.countVoters(func(p *member) bool {
		if p != m.me {
			m.pingAfter(p, w.slotsSeq)
		}
		return p == m.me || p.echoedAfter(w.slotsSeq)
	})
	voters := m.countVoters(anyMember)
	return (voters == 0 || heard > voters/2) && !slices.ContainsFunc(l.counted, func(id string) bool {
		p := m.peer(id)
		return p == nil || !p.echoedAfter(w.seq)
	})
}
