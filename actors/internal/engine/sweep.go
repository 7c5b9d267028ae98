package engine

import (
	"bytes"
	"fmt"
	"math/bits"
	"slices"

	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
)

const (
	// snapshotStep is how many keys a turn of the sweep saves.
	snapshotStep = 128
	// largeSize is the most that is saved of one value in a turn, if its type can do it in steps.
	largeSize = 32 << 10
	// hugeSize is the size of the values that SnapshotOptions.ForImport marks with the aux field hugeMark.
	hugeSize = 1 << 20
	hugeMark = "troupe-huge"
)

// largeValue is a key whose value is frozen, to be encoded by the sweep.
type largeValue struct {
	key        []byte
	expiresAt  int64
	typ        *plugins.Type
	slot, size int
	save       plugins.Frozen
}

// sweeper is the goroutine that saves what no write has saved, and all large values.
type sweeper struct {
	*Snapshot
	runner   *Runner
	breather Breather
	// parts encodes large values, and inTurn tells that it is doing so in a slot's turn.
	parts  *rdb.Encoder
	inTurn bool
}

// sweep runs to its end even if the snapshot fails, since the lane is free only
// when no mark is left. An engine that stops has no more need of the lane.
func (s *Snapshot) sweep() {
	w := &sweeper{Snapshot: s, runner: s.engine.NewRunner(Client{})}
	w.parts = rdb.NewPartEncoder(w, s.version)
	w.runner.Begin()
	defer w.breather.Close()
	for slot := range s.slots.All() {
		for more := true; more; {
			if s.engine.stopping.Load() {
				s.records.fail(errStopping)
				return
			}
			w.giveWay()
			w.runner.Visit(slot, func(t Turn) { more = s.step(t) })
			for value, found := s.records.nextLarge(); found; value, found = s.records.nextLarge() {
				w.saveLarge(value)
			}
		}
	}
	s.engine.snapshots[bits.TrailingZeros8(s.lane)].Store(nil)
	s.records.finish()
}

func (w *sweeper) giveWay() {
	w.records.awaitRoom()
	w.breather.Breathe()
}

func (s *Snapshot) step(t Turn) (more bool) {
	out, wanted := t.runner.codec.encoder(s.version), s.records.open()
	cursor := &s.cursors[t.index]
	*cursor = t.Table().Scan(*cursor, snapshotStep, func(item *keyspace.Item) {
		if marks := item.Marks(); marks&s.lane != 0 {
			item.SetMarks(marks &^ s.lane)
		} else if wanted {
			s.save(out, t.entry(item))
		}
	})
	s.records.add(out.Buffered())
	t.runner.codec.shed()
	if *cursor == 0 {
		t.slot().lanes &^= s.lane
	}
	return *cursor != 0
}

// save encodes a key, or leaves that to the sweep if its value is large.
func (s *Snapshot) save(out *rdb.Encoder, key *entry) {
	typ := key.dataType()
	defer s.survivePanic(typ, key.Key())
	if size := key.Size(); size > largeSize {
		if frozen := freeze(key); frozen != nil {
			s.records.addLarge(largeValue{bytes.Clone(key.Key()), key.ExpiresAt(), typ, key.index, size, frozen})
			return
		}
	}
	out.Expiry(key.ExpiresAt())
	out.BeginKey(key.Key(), typ.Kind, typ.Name)
	typ.Save(out, key)
	out.EndValue()
}

// survivePanic fails the snapshot, not the node, if a plugin panics.
func (s *Snapshot) survivePanic(typ *plugins.Type, key []byte) {
	if recover() != nil {
		s.records.fail(fmt.Errorf("the plugin of type %s panicked while saving key %q", typ.Name, key))
	}
}

// freeze returns nil if the value can only be saved at once.
func freeze(key *entry) plugins.Frozen {
	switch typ, packed := key.dataType(), key.Object() == nil; {
	case !packed && typ.Freeze != nil:
		return typ.Freeze(key)
	case !packed || !typ.Verbatim:
		return nil
	}
	value := key.item.Freeze()
	size := value.Len()
	return func(out *rdb.Encoder, inTurn func(func())) {
		out.Len(size)
		for more := true; more; {
			inTurn(func() {
				value.Read(largeSize, out.Raw)
				more = value.Len() > 0
			})
		}
	}
}

func (w *sweeper) saveLarge(value largeValue) {
	defer w.survivePanic(value.typ, value.key)
	if w.forImport && value.size > hugeSize {
		w.parts.Aux(hugeMark, "")
	}
	w.parts.Expiry(value.expiresAt)
	w.parts.BeginKey(value.key, value.typ.Kind, value.typ.Name)
	value.save(w.parts, func(step func()) { w.takeTurn(value.slot, step) })
	w.parts.EndValue()
	_ = w.parts.Flush() // The spool has the error.
}

// takeTurn runs step while nothing changes a value that was frozen in the given slot.
func (w *sweeper) takeTurn(slot int, step func()) {
	w.giveWay()
	w.inTurn = true
	defer func() { w.inTurn = false }()
	var strayed bool
	w.runner.Visit(slot, func(Turn) {
		if strayed = w.strayed; !strayed {
			step()
		}
	})
	if strayed {
		w.runner.Exclusively(step)
	}
}

// Write takes part of a large value.
func (w *sweeper) Write(part []byte) (int, error) {
	if !w.inTurn {
		w.giveWay()
	}
	return len(part), w.records.addPart(part)
}

// noteStrayValue is called when an exclusive command stores a value in e. If it
// has a key of another slot open too, a frozen value may have changed slots.
func (r *Runner) noteStrayValue(e *entry) {
	if !slices.ContainsFunc(r.entries[:r.opened], func(other *entry) bool { return other.index != e.index }) {
		return
	}
	for lane := range lanes {
		if s := r.engine.snapshots[lane].Load(); s != nil {
			s.strayed = true
		}
	}
}
