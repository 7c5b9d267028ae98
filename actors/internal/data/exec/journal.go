package exec

import (
	"errors"
	"math"
	"slices"

	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

var errSwapsFeed = errors.New("database 0 holds the logs of a change feed, and cannot be swapped")

// Write is one of a turn's effects, for the hook Journal.
type Write struct {
	Database int
	// Plugin declared the command.
	Plugin string
	Args   [][]byte
}

// isFed reports whether the runner's writes go to the hook Journal.
func (r *Runner) isFed() bool {
	return len(r.executor.Hooks.Journal.List()) > 0 && r.source == fromClient
}

// noteFlush precedes a change to a whole table, whose command names no key.
func (r *Runner) noteFlush(table *keyspace.Table, slot int) {
	if r.isFed() && table.Len() > 0 && !slices.Contains(r.flushedSlots[max(len(r.flushedSlots)-2, 0):], slot) {
		r.flushedSlots = append(r.flushedSlots, slot)
	}
}

// journal passes the turn's effects to the hook, slot by slot. What the hook adds joins them.
func (r *Runner) journal() {
	fx, view := &r.effects, r.executor.View()
	bySlot := map[int][]Write{}
	for _, list := range [][]byte{fx.removals, fx.commands} {
		r.eachEffect(slices.Clone(list), func(req *Request) {
			for _, slot := range r.slotsChangedBy(req) {
				bySlot[slot] = append(bySlot[slot], Write{req.database, req.Spec.Plugin, req.Args})
			}
		})
	}
	r.flushedSlots = nil
	for slot, writes := range bySlot {
		// The keys of any other slot are only being cleared away after a move.
		if view.Serves(slot) || view.ImportingFrom(slot) != nil {
			for _, journal := range r.executor.Hooks.Journal.List() {
				(*journal)(Turn{runner: r, index: slot}, writes)
			}
		}
	}
}

func (r *Runner) eachEffect(list []byte, visit func(*Request)) {
	parser, database := resp.Parser{MaxBulk: math.MaxInt}, r.effects.database
	for len(list) > 0 {
		args, length, _ := parser.Next(list, nil)
		req := Request{Args: args, database: database}
		if list = list[length:]; plugins.Is(args[0], "select") {
			database, _ = plugins.Database(args[1])
		} else if r.resolve(&req); req.err == nil && !isChannel(req.Spec.Flags) {
			visit(&req)
		}
	}
}

func (r *Runner) slotsChangedBy(req *Request) (slots []int) {
	if req.slot == noSlot && req.Spec.Categories&plugins.CategoryKeyspace != 0 {
		slots = slices.Clone(r.flushedSlots)
	}
	r.eachKey(req, nil, func(_ int, key []byte) { slots = append(slots, hashslot.Of(key)) })
	slices.Sort(slots)
	return slices.Compact(slots)
}

// Carries reports whether the turn only moves keys between the ends of a slot's move.
func (t Turn) Carries() bool { return t.runner.carrying }

// IsHeld reports whether a key of the slot is being migrated.
func (t Turn) IsHeld(key []byte) bool { return t.slot().Holds(t.database, key) }

// Amend lets the hook Journal change keys of the slot. change must give Effects for all that it does.
func (t Turn) Amend(change func(plugins.Call)) {
	r := t.runner
	source, slot, opened := r.source, r.slot, r.opened
	r.source, r.slot = fromImport, t.index // The turn has been admitted to write already.
	change(r.ownCall(t.database, t.index, "journal"))
	r.flushEffect()
	r.settle(plugins.ByClient)
	r.source, r.slot, r.opened = source, slot, opened
}
