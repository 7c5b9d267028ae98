package control

import (
	"sync/atomic"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

// elections counts this node's campaigns.
type elections struct {
	begun, won atomic.Int64
	// epoch is that of the last one. It belongs to topology's turn.
	epoch uint64
}

func (e *elections) noteMessage(message msg.Message) {
	if campaign, ok := message.(msg.Campaigning); ok {
		e.epoch = campaign.Epoch
		e.begun.Add(1)
	}
}

// noteView counts a promotion under the campaign's epoch. A majority of votes
// is no win yet: each further vote repeats it, and topology may still refuse.
func (e *elections) noteView(old, next *cluster.View) {
	if me := next.Myself(); old.Myself().Is(cluster.Replica) && me.OwnsSlots() && me.ConfigEpoch == e.epoch {
		e.won.Add(1)
	}
}
