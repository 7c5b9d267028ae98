package topology

import (
	"cmp"
	"errors"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

// leaver has a replica replace this master before it stops.
type leaver struct {
	*table
	network *network
	role    *role
	sender  *sender
	lease   *lease

	handover *handover
}

// handover is a master's wish to be replaced before it stops.
type handover struct {
	replyTo   chan<- msg.Result
	successor *member
	until     time.Time
}

func (l *leaver) begin(replyTo chan<- msg.Result) {
	if l.handover != nil {
		l.reply(replyTo, msg.Result{Err: errors.New("a handover is in progress")})
		return
	}
	l.role.leaving = true
	l.handover = &handover{replyTo: replyTo, until: l.now.Add(handoverTime)}
}

func (l *leaver) stay() {
	if l.handover != nil {
		l.reply(l.handover.replyTo, msg.Result{Err: errors.New("the handover was called off")})
	}
	l.handover, l.role.leaving = nil, false
}

func (l *leaver) review() {
	h := l.handover
	if h == nil {
		return
	}
	var err error
	switch successor := l.bestSuccessor(h.successor); {
	case !l.me.OwnsSlots() || len(l.replicasOf(l.me)) == 0:
	case successor == nil:
		err = errors.New("no Troupe replica is connected, synced and allowed to fail over")
	case !l.now.Before(l.lease.end()):
		err = errors.New("a majority of the voters cannot be reached")
	case !l.now.Before(h.until):
		err = errors.New("the replica did not take over in time")
	default:
		if successor != h.successor {
			h.successor = successor
			l.env.Log.Info("hands its shard over", "replica", successor.ID)
			l.network.send(successor.out, l.sender.packet(bus.ManualStart))
		}
		l.out.WakeBy(h.until)
		return
	}
	l.handover = nil
	l.reply(h.replyTo, msg.Result{Err: err})
}

// invite asks a replica to take over from a master that stays.
func (l *leaver) invite(id string) error {
	successor := l.bestSuccessor(l.peer(id))
	switch {
	case !l.me.OwnsSlots():
		return errors.New("ERR FAILOVER is not valid when server is a replica.")
	case l.role.pause != nil:
		return errors.New("ERR FAILOVER already in progress.")
	case successor == nil || id != "" && successor.ID != id:
		return errors.New("NOGOODSLAVE No suitable replica to promote")
	}
	l.network.send(successor.out, l.sender.packet(bus.ManualStart))
	return nil
}

// bestSuccessor returns chosen if that can still take over, and else the best that can: by being in sync, priority and offset.
func (l *leaver) bestSuccessor(chosen *member) (best *member) {
	for _, p := range l.replicasOf(l.me) {
		if !p.Is(cluster.Troupe) || !p.healthy() || !p.connected() || p.marks&bus.Unfit != 0 {
			continue
		}
		if p == chosen {
			return p
		}
		if best == nil || cmp.Or(cmp.Compare(p.Flags&cluster.InSync, best.Flags&cluster.InSync),
			cmp.Compare(best.Place.Priority, p.Place.Priority), cmp.Compare(p.offset, best.offset)) > 0 {
			best = p
		}
	}
	return best
}
