package topology

import (
	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
)

// fence prepares a node to be its shard's only in-sync copy. It stops acknowledging,
// so that its old master can commit nothing more, and syncs its file, since no
// other copy would make up for a power cut.
type fence struct {
	*table
	records *records
	role    *role

	number       int
	up, complete bool
}

// review keeps the fence up from before such a record is written until
// the node leads or the record is replaced, whatever became of the attempt.
func (f *fence) review() {
	record := f.records.own()
	named := f.me.Is(cluster.Replica) && quorum.Guards(record) && record.Master == f.me.ID && quorum.Admits(record, f.records.ownCopy())
	switch wanted := named || f.role.campaigning() || f.role.recovery != nil; {
	case wanted && !f.up:
		f.number, f.up = f.number+1, true
		f.out.Tell(msg.InSync, msg.Fence{Number: f.number})
	case !wanted && f.up:
		f.up, f.complete = false, false
		f.out.Tell(msg.InSync, msg.Unfence{})
	}
}

func (f *fence) fenced(in msg.Fenced) {
	f.complete = f.complete || f.up && in.Number == f.number
}
