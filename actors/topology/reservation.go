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

func (m *Machine) reserve(slots *cluster.SlotSet) {
	all := slots.Union(m.reservedSlots())
	m.reservation = reservation{all, m.advertised().Intersect(all), m.now.Add(reserveFor)}
}

func (m *Machine) reservedSlots() *cluster.SlotSet {
	if m.now.Before(m.reservation.until) {
		return m.reservation.slots
	}
	return m.none
}

// advertised returns the slots that this node's packets claim for its shard.
func (m *Machine) advertised() *cluster.SlotSet {
	if m.me.Is(cluster.Master) && m.now.Before(m.reservation.until) {
		return m.me.slots.Union(m.reservation.own.Minus(m.owned()))
	}
	return m.shardMaster(m.me).held()
}
