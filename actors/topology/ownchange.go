package topology

import (
	"maps"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
)

// ownChange is what this master last changed of its slots and open migrations.
//
// A replica that takes over must know those. They reach it over the bus, not the replication
// stream. A node saves what a ping says before it answers, so the master notes the packet
// number of each change, and an answer to any later ping shows that the replica has it.
type ownChange struct {
	*table
	network *network

	lastSlots *cluster.SlotSet
	lastMoves map[int]cluster.Move
	epoch     uint64
	at        time.Time
	// seq and slotsSeq are the sequence numbers of the last packets before any change, and before one of the slots or their epoch.
	seq, slotsSeq uint32
	// newOwners have taken slots from this master. A replica that has not heard them would inherit those.
	newOwners []*member
}

func (c *ownChange) note() {
	c.lastSlots, c.lastMoves, c.seq, c.at = c.me.slots, maps.Clone(c.moves), c.network.seq, c.now
}

// notice notes a change if there has been one.
func (c *ownChange) notice() {
	claimChanged := c.lastSlots != c.me.slots || c.epoch != c.me.ConfigEpoch
	if claimChanged {
		c.epoch, c.slotsSeq = c.me.ConfigEpoch, c.network.seq
	}
	if claimChanged || !maps.Equal(c.lastMoves, c.moves) {
		c.note()
	}
}

// savedBy reports whether a replica has saved this master's present slots and open migrations.
func (c *ownChange) savedBy(p *member) bool {
	return p != nil && p.echoedAfter(c.seq) && p.echoedAfter(p.adoptedAt)
}
