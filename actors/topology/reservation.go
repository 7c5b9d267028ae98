package topology

import (
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
)

// reserveFor is ample for the rest of a transaction.
const reserveFor = time.Second

// reservation keeps the bus out of a transaction that deletes slots, adds them
// and takes a new epoch, as redis-cli's fix does. A peer that imports a slot
// would take the gap for a handover, and one that claims it would fill the gap.
type reservation struct {
	// slots go to no other node, and own, which were this node's, are still advertised.
	slots, own *cluster.SlotSet
	until      time.Time
}

func (t *table) reserve(slots *cluster.SlotSet) {
	all := slots.Union(t.reservedSlots())
	t.reservation = reservation{all, t.advertised().Intersect(all), t.now.Add(reserveFor)}
}

func (t *table) reservedSlots() *cluster.SlotSet {
	if t.now.Before(t.reservation.until) {
		return t.reservation.slots
	}
	return t.none
}

// advertised returns the slots that this node's packets claim for its shard.
func (t *table) advertised() *cluster.SlotSet {
	if t.me.Is(cluster.Master) && t.now.Before(t.reservation.until) {
		return t.me.slots.Union(t.reservation.own.Minus(t.owned()))
	}
	return t.shardMaster(t.me).held()
}
