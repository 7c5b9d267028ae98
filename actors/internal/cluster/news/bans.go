package news

import (
	"maps"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/transport/bus"
)

// BanTime is how long gossip cannot bring a forgotten node back.
const BanTime = 60 * time.Second

// Bans holds the nodes that were lately forgotten.
type Bans struct {
	until map[string]time.Time
	// lifted is when a ban would end that began as the last one was lifted. A peer
	// that tells of one which ends no later has not heard that it is over.
	lifted map[string]time.Time
}

// NewBans returns an empty list.
func NewBans() Bans { return Bans{until: map[string]time.Time{}, lifted: map[string]time.Time{}} }

// Has reports whether a node is banned.
func (b Bans) Has(now time.Time, id string) bool { return now.Before(b.until[id]) }

// Add bans a node that this one has forgotten, whatever went before.
func (b Bans) Add(id string, until time.Time) {
	b.until[id] = until
	delete(b.lifted, id)
}

// Hear takes over a peer's ban, and reports whether it is news. There is always room for that of a known node.
func (b Bans) Hear(now time.Time, ban bus.Ban, known bool) bool {
	until := now.Add(time.Duration(min(ban.Seconds, uint64(BanTime/time.Second))) * time.Second)
	if b.Has(now, ban.ID) || !until.After(b.lifted[ban.ID]) || !known && len(b.until) >= cluster.MaxNodes {
		return false
	}
	b.Add(ban.ID, until)
	return true
}

// Lift ends a ban, as when an operator has the node meet the cluster again.
func (b Bans) Lift(now time.Time, id string) {
	delete(b.until, id)
	if len(b.lifted) < cluster.MaxNodes {
		b.lifted[id] = now.Add(BanTime)
	}
}

// Outlived returns the nodes of which a peer tells a ban that began before this node lifted it.
func (b Bans) Outlived(now time.Time, told []bus.Ban) (ids []string) {
	for _, ban := range told {
		// What is left was rounded down, and a ban that began afterwards must stand.
		if ban.Seconds < uint64(BanTime/time.Second) && now.Add(time.Duration(ban.Seconds+1)*time.Second).Before(b.lifted[ban.ID]) {
			ids = append(ids, ban.ID)
		}
	}
	return ids
}

// Clear drops every ban, for CLUSTER RESET.
func (b Bans) Clear() { clear(b.until) }

// ToTell returns the bans for a heartbeat, in a repeatable order.
func (b Bans) ToTell(now time.Time) (bans []bus.Ban) {
	if len(b.until) == 0 {
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(b.until)) {
		if left := b.until[id].Sub(now) / time.Second; left > 0 {
			bans = append(bans, bus.Ban{ID: id, Seconds: uint64(left)})
		}
	}
	return bans
}

// Sweep frees what has expired.
func (b Bans) Sweep(now time.Time) {
	over := func(_ string, until time.Time) bool { return !now.Before(until) }
	maps.DeleteFunc(b.until, over)
	maps.DeleteFunc(b.lifted, over)
}
