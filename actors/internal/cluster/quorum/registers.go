package quorum

import (
	"maps"
	"slices"
	"time"

	"github.com/troupekv/troupe/transport/bus"
)

const (
	// abandonAfter is how long a register outlives the last mention of its shard.
	abandonAfter = 10 * time.Minute
	// maxRegisters bounds what peers can make a node remember.
	maxRegisters = 1 << 15
)

// Registers is all the registers that one node knows. The zero value knows none.
type Registers struct {
	// Own is that of the node's shard, the only one in which it may propose.
	Own    Proposer
	others map[string]*otherRegister
}

type otherRegister struct {
	bus.Register
	// A register is kept on disk, and shown to others, once this node is among its voters.
	kept  bool
	heard time.Time
}

// Record returns the newest known record of a shard, or nil.
func (r *Registers) Record(shard string) *bus.Record {
	if shard == r.Own.Register.Shard {
		return r.Own.Register.Record
	}
	if other := r.others[shard]; other != nil {
		return other.Record
	}
	return nil
}

// Keep adds a register that was saved. Call it before Join.
func (r *Registers) Keep(now time.Time, saved bus.Register) {
	r.add(&otherRegister{Register: saved, kept: true, heard: now})
}

func (r *Registers) add(other *otherRegister) {
	if r.others == nil {
		r.others = map[string]*otherRegister{}
	}
	r.others[other.Shard] = other
}

// Join makes Own the register of the given node and shard, and reports whether it was another.
func (r *Registers) Join(now time.Time, self, shard string) (changed bool) {
	last := r.Own.Register
	if last.Shard == shard && r.Own.Self == self {
		return false
	}
	if last.Record != nil {
		r.Keep(now, last)
	}
	r.Own = Proposer{Self: self, Register: bus.Register{Shard: shard}}
	if known := r.others[shard]; known != nil {
		r.Own.Register = known.Register
		delete(r.others, shard)
	}
	return true
}

// Hear takes a register that a node has shown, and reports whether Kept has changed.
func (r *Registers) Hear(now time.Time, from string, heard bus.Register) (mustSave bool) {
	other := r.others[heard.Shard]
	switch {
	case heard.Record == nil:
		return false
	case heard.Shard == r.Own.Register.Shard:
		return r.Own.Hear(from, heard)
	case other == nil && len(r.others) >= maxRegisters:
		return false
	case other == nil:
		other = &otherRegister{Register: bus.Register{Shard: heard.Shard}}
		r.add(other)
	}
	becomesVoter := !other.kept && HasVoter(heard.Record, r.Own.Self)
	other.kept, other.heard = other.kept || becomesVoter, now
	return Merge(&other.Register, heard) && other.kept || becomesVoter
}

// Answer appends what this node keeps of the other shards that a ping asks about.
func (r *Registers) Answer(answer, asked []bus.Register) []bus.Register {
	for _, each := range asked {
		if other := r.others[each.Shard]; other != nil && other.kept {
			answer = append(answer, other.Register)
		}
	}
	return answer
}

// Kept returns the registers that must be saved, in a repeatable order.
func (r *Registers) Kept() (kept []bus.Register) {
	if own := r.Own.Register; own.Record != nil {
		kept = append(kept, own)
	}
	for _, shard := range slices.Sorted(maps.Keys(r.others)) {
		if other := r.others[shard]; other.kept {
			kept = append(kept, other.Register)
		}
	}
	return kept
}

// Sweep drops the registers of shards that have long had no node, and reports whether Kept has changed.
func (r *Registers) Sweep(now time.Time, living []string) (mustSave bool) {
	for _, shard := range living {
		if other := r.others[shard]; other != nil {
			other.heard = now
		}
	}
	for shard, other := range r.others {
		if now.Sub(other.heard) > abandonAfter {
			delete(r.others, shard)
			mustSave = mustSave || other.kept
		}
	}
	return mustSave
}
