package topology

import (
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
)

// records holds the shards' records, each in its register. Registers travel in heartbeats: a master or
// a candidate puts its shard's into its pings, and a voter answers with its own, which it has saved by then.
type records struct {
	*table

	quorum.Registers
}

// whyOff returns why this master cannot keep the promise, or "".
func (r *records) whyOff() string {
	const foreign = "Redis, Valkey or an older Troupe"
	if r.env.Config.AckNone {
		return "replica-ack is none"
	}
	if p := r.foreignVoter(); p != nil {
		return "the master " + p.ID + " runs " + foreign
	}
	if replicas := r.replicasOf(r.me); len(replicas) > 0 && !slices.ContainsFunc(replicas, func(p *member) bool { return !p.Is(cluster.Foreign) }) {
		return "every replica of this shard runs " + foreign
	}
	return ""
}

// standing returns what the record says of this node's copy.
func (r *records) standing() msg.Standing {
	switch record := r.guarding(r.me); {
	case record == nil:
		return msg.Unguarded
	case quorum.Admits(record, r.ownCopy()):
		return msg.Member
	}
	return msg.Excluded
}

func (r *records) own() *bus.Record { return r.Record(r.me.ShardID) }

func (r *records) ownCopy() bus.Member {
	return bus.Member{Node: r.me.ID, Copy: r.env.Replication().Copy}
}

func (r *records) learn(from *member, heard []bus.Register) {
	for _, in := range heard {
		last := r.Record(in.Shard)
		r.unsaved = r.Hear(r.now, from.ID, in) || r.unsaved
		r.unshown = r.unshown || !sameMembers(last, r.Record(in.Shard))
	}
}

func sameMembers(a, b *bus.Record) bool {
	return a == b || a != nil && quorum.Wish{Master: a.Master, Members: a.Members, Open: a.Open}.MetBy(b)
}

// markVoters makes those of a standalone shard's record the voters in failures, elections and leases too.
func (r *records) markVoters() {
	if !r.env.Config.Standalone {
		return
	}
	for _, p := range r.members {
		// A node that has yet to join is the only voter of its own record, and must decide nothing.
		if r.setFlag(p, cluster.Voter, quorum.HasVoter(r.own(), p.ID) && len(r.own().Voters) > 1) {
			r.leaseMoved = true
		}
	}
}

func (r *records) sweep() {
	shards := make([]string, len(r.members))
	for i, p := range r.members {
		shards[i] = p.ShardID
	}
	r.unsaved = r.Sweep(r.now, shards) || r.unsaved
}

// guarding returns the record that limits who may replace a master, or nil if none does.
func (r *records) guarding(master *member) *bus.Record {
	if record := r.Record(master.ShardID); quorum.Guards(record) && r.foreignVoter() == nil {
		return record
	}
	return nil
}
