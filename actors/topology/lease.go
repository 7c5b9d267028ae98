package topology

import (
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

// lease is how long this master may serve. It has two parts, both made of promises that come with pongs.
//
// Each in-sync replica promises not to take the master's place for a while. No
// other replica can, so until the first of those promises ends no read is stale.
//
// A majority of the voters, itself included, promises not to vote for
// its replacement. That stops a master that is cut off, and is all that guards a
// shard while it has no in-sync set.
type lease struct {
	*table
	role   *role
	sender *sender

	// given is what the data plane was last told.
	given msg.Lease
}

// forever stands for a lease that needs no other node.
const forever = 100 * 365 * 24 * time.Hour

// promise returns for how long this node will neither vote nor campaign to replace the member. It goes into a pong.
func (le *lease) promise(p *member) time.Duration {
	span := le.timeout()
	switch {
	case le.votedAgainst(p) || p.OwnsSlots() && p.Is(cluster.Failed):
		return 0
	case p.ID != le.me.MasterID:
	case le.role.campaigning() || p.paused:
		return 0
	default:
		span /= 2 // A replica's promise must end first, or it would delay its own election.
	}
	p.promised = le.now.Add(span)
	return span
}

// takeShare renews a peer's part in this node's lease. It counts from when the ping
// left, since the promise cannot have begun earlier. Redis and Valkey promise
// nothing, so their pong stands for a promise of the node timeout.
func (le *lease) takeShare(l *link, pong *bus.Message) {
	span, answered := le.timeout(), 0
	if pong.Troupe.Has(bus.IsTroupe) {
		span = min(span, pong.Troupe.Promise)
		answered = slices.IndexFunc(l.pings, func(p ping) bool { return p.seq == pong.Troupe.Echo })
	}
	if answered < 0 || len(l.pings) == 0 {
		return
	}
	l.peer.informed = l.pings[answered].sent
	if span > 0 {
		l.peer.backed = l.pings[answered].seq
		le.setShare(l.peer, shareEnd(l.pings[answered].sent, span))
	}
	l.pings = slices.Delete(l.pings, 0, answered+1)
}

// shareEnd allows for a peer whose clock runs up to 6% faster.
func shareEnd(asked time.Time, span time.Duration) time.Time { return asked.Add(span - span/16) }

// restart voids every share, and every ping that could still bring one, and asks anew.
func (le *lease) restart() {
	for _, p := range le.members {
		le.voidShare(p)
		// A replica's share counts from the moment that it is promoted.
		if p != le.me && !p.Votes() && p.connected() {
			le.sender.ping(p)
		}
	}
	le.sender.pingVoters()
}

// voidShare ends the member's part of the lease, and forgets the pings that could renew it.
func (le *lease) voidShare(p *member) {
	if le.setShare(p, time.Time{}); p.out != nil && p.Is(cluster.Troupe) {
		p.out.pings = nil
	}
}

func (le *lease) end() time.Time {
	switch {
	case le.me.Is(cluster.Replica) && le.role.graceful:
		return le.given.Until
	case le.me.Is(cluster.Replica) || le.role.recovery != nil:
		return time.Time{}
	}
	return le.majority(func(p *member) time.Time { return p.share })
}

// unreplacedUntil returns when the first promise of an in-sync replica ends.
func (le *lease) unreplacedUntil() time.Time {
	if !le.role.leadership.leading || le.role.pause != nil && le.role.pause.drained {
		return time.Time{}
	}
	until := le.me.created.Add(forever)
	for _, id := range le.role.leadership.counted {
		p := le.peer(id)
		if p == nil || p.MasterID != le.me.ID {
			return time.Time{}
		}
		until = earliest(until, p.share)
	}
	return until
}

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }
