// Package balance plans which slots to move so that masters carry the same load.
// The load may be keys, bytes or commands, or one for each slot to even out their number.
package balance

import (
	"cmp"
	"slices"
)

// Slot is a hash slot and its load.
type Slot struct {
	Number int
	Load   int64
}

// Master is one shard in a plan.
type Master struct {
	ID, Addr string
	// Now and After are its load before the plan and after it.
	Now, After int64
	// slots are those of its own that it has not given away, the lightest first.
	slots []Slot
}

// NewMaster returns a master that owns the slots, which it keeps. Those without load never move.
func NewMaster(id, addr string, slots []Slot) *Master {
	m := &Master{ID: id, Addr: addr, slots: slices.DeleteFunc(slots, func(s Slot) bool { return s.Load <= 0 })}
	slices.SortFunc(m.slots, func(a, b Slot) int { return cmp.Or(cmp.Compare(a.Load, b.Load), a.Number-b.Number) })
	for _, slot := range m.slots {
		m.Now += slot.Load
	}
	m.After = m.Now
	return m
}

// ByCount is NewMaster with the same load for each slot.
func ByCount(id, addr string, numbers []int) *Master {
	slots := make([]Slot, len(numbers))
	for i, number := range numbers {
		slots[i] = Slot{Number: number, Load: 1}
	}
	return NewMaster(id, addr, slots)
}

// Move is all that one master gives to another.
type Move struct {
	Source, Target *Master
	// Slots are in ascending order.
	Slots []int
	Load  int64
}

// Even moves slots from the heaviest master to the lightest until they differ
// by at most tolerance percent of the mean. The true minimum is a bin-packing
// problem; taking the slot that closes most of the gap comes near it.
func Even(masters []*Master, tolerance int64) []Move {
	var p plan
	for open := slices.Clone(masters); len(open) > 1; {
		source, target, mean := slices.MaxFunc(open, byLoad), slices.MinFunc(open, byLoad), meanLoad(open)
		gap, slack := source.After-target.After, mean*tolerance/100
		if gap <= slack {
			break
		}
		if at := source.nearest(min(source.After-mean+slack/2, mean-target.After+slack/2, gap/2), gap); at >= 0 {
			p.give(source, at, target)
		} else {
			// Its slots are too heavy to help, but the others can still be evened out.
			open = slices.DeleteFunc(open, func(m *Master) bool { return m == source })
		}
	}
	return p.moves()
}

// Drain moves each of a master's slots to the lightest of the receivers.
func Drain(leaving *Master, receivers []*Master) []Move {
	var p plan
	for len(leaving.slots) > 0 {
		p.give(leaving, len(leaving.slots)-1, slices.MinFunc(receivers, byLoad))
	}
	return p.moves()
}

func byLoad(a, b *Master) int { return cmp.Compare(a.After, b.After) }

func meanLoad(masters []*Master) (mean int64) {
	for _, m := range masters {
		mean += m.After
	}
	return mean / int64(len(masters))
}

// nearest returns the index of the slot whose load is nearest to ideal, among those below limit, or -1.
func (m *Master) nearest(ideal, limit int64) int {
	at := m.lastUpTo(ideal)
	if next := at + 1; next < len(m.slots) && m.slots[next].Load < limit && (at < 0 || m.slots[next].Load-ideal < ideal-m.slots[at].Load) {
		return m.lastUpTo(m.slots[next].Load)
	}
	return at
}

func (m *Master) lastUpTo(load int64) int {
	above, _ := slices.BinarySearchFunc(m.slots, load+1, func(s Slot, load int64) int { return cmp.Compare(s.Load, load) })
	return above - 1
}

// plan holds each moving slot twice: with the master that gives it, and with the one that takes it.
type plan struct{ given, taken []heldSlot }

type heldSlot struct {
	Slot
	master *Master
}

func (p *plan) give(source *Master, at int, target *Master) {
	slot := source.slots[at]
	source.slots = slices.Delete(source.slots, at, at+1)
	source.After, target.After = source.After-slot.Load, target.After+slot.Load
	p.given, p.taken = append(p.given, heldSlot{slot, source}), append(p.taken, heldSlot{slot, target})
}

// moves pairs givers and takers anew. Slots of equal load can stand in for
// each other, so each master gets unbroken ranges from few others.
func (p *plan) moves() (moves []Move) {
	slices.SortFunc(p.given, func(a, b heldSlot) int { return cmp.Or(cmp.Compare(a.Load, b.Load), a.Number-b.Number) })
	slices.SortStableFunc(p.taken, func(a, b heldSlot) int {
		return cmp.Or(cmp.Compare(a.Load, b.Load), cmp.Compare(a.master.Addr, b.master.Addr))
	})
	for i, slot := range p.given {
		source, target := slot.master, p.taken[i].master
		if source == target {
			continue
		}
		at := slices.IndexFunc(moves, func(m Move) bool { return m.Source == source && m.Target == target })
		if at < 0 {
			at, moves = len(moves), append(moves, Move{Source: source, Target: target})
		}
		moves[at].Slots = append(moves[at].Slots, slot.Number)
		moves[at].Load += slot.Load
	}
	for _, m := range moves {
		slices.Sort(m.Slots)
	}
	return moves
}
