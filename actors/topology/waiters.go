package topology

import (
	"maps"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

// waiters are commands that wait until no failover can undo this master's slots and open migrations.
type waiters struct {
	*table
	network   *network
	role      *role
	ownChange *ownChange
	sender    *sender
	leader    *leader

	waiting []*waiter
}

type waiter struct {
	replyTo chan<- msg.Result
	// pings holds the replicas that were in reach at the start. They are waited for though they may not be in sync.
	pings         map[*member]uint32
	seq, slotsSeq uint32
	until         time.Time
}

func (ws *waiters) add(replyTo chan<- msg.Result, timeout time.Duration) {
	ws.ownChange.notice()
	w := &waiter{replyTo: replyTo, pings: map[*member]uint32{}, seq: ws.ownChange.seq, slotsSeq: ws.ownChange.slotsSeq, until: ws.now.Add(timeout)}
	// While slots are being handed over, only fresh answers tell whether the target has claimed them.
	if len(ws.view.Handovers()) > 0 {
		w.slotsSeq = ws.network.seq
	}
	for _, p := range ws.replicasOf(ws.me) {
		if p.Is(cluster.Troupe) && p.healthy() && p.connected() {
			w.pings[p] = ws.sender.ping(p)
		}
	}
	ws.waiting = append(ws.waiting, w)
}

// excuse stops waiting for a replica that is not running.
func (ws *waiters) excuse(p *member) {
	for _, w := range ws.waiting {
		delete(w.pings, p)
	}
}

func (ws *waiters) review() {
	ws.waiting = slices.DeleteFunc(ws.waiting, func(w *waiter) bool {
		maps.DeleteFunc(w.pings, func(p *member, seq uint32) bool {
			return p.echoedAfter(seq-1) || ws.byID[p.ID] != p || ws.role.leadership.inSyncEpoch != 0 && !ws.leader.answers(p)
		})
		switch {
		case ws.heardByAllThatMatter(w) && len(w.pings) == 0:
			ws.reply(w.replyTo, msg.Result{})
		case !ws.now.Before(w.until):
			ws.reply(w.replyTo, msg.Result{Err: msg.ErrNoReplicas})
		default:
			ws.out.WakeBy(earliest(w.until, ws.now.Add(ws.env.Config.AckTimeout/2)))
			return false
		}
		return true
	})
}

// heardByAllThatMatter reports whether the in-sync set has saved the change, and
// a majority of the masters would refuse a candidate that claims older slots.
func (ws *waiters) heardByAllThatMatter(w *waiter) bool {
	l := &ws.role.leadership
	if l.inSyncEpoch == 0 {
		return ws.me.Is(cluster.Replica) || l.leading
	}
	heard := ws.countVoters(func(p *member) bool {
		if p != ws.me {
			ws.sender.pingAfter(p, w.slotsSeq)
		}
		return p == ws.me || p.echoedAfter(w.slotsSeq)
	})
	voters := ws.countVoters(anyMember)
	return (voters == 0 || heard > voters/2) && !slices.ContainsFunc(l.counted, func(id string) bool {
		p := ws.peer(id)
		return p == nil || !p.echoedAfter(w.seq)
	})
}
