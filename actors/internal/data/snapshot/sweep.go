package snapshot

import (
	"math/bits"
	"runtime"
	"time"

	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/keyspace/rdb"
)

const (
	// snapshotStep is how many keys a turn of the sweep saves.
	snapshotStep = 128
	// giveWayEvery is the longest that the sweep keeps clients from a busy core.
	giveWayEvery = 100 * time.Microsecond
	// HugeSize is the size of the values that Options.ForImport marks.
	HugeSize = 1 << 20
	// HugeMark is the aux field that comes before each of them.
	HugeMark = "troupe-huge"
)

// place orders the keys of a slot: by database, and then by hash.
type place uint64

func placeOf(database int, hash uint32) place { return place(database)<<32 | place(hash) }

func (p place) database() int { return int(p >> 32) }

// sweeper is the goroutine that saves what no write has saved, and all large values.
type sweeper struct {
	*Snapshot
	scratch Scratch
	clients workers.Poller
	gaveWay time.Time
	// parts encodes large values, and inTurn tells that it is doing so in a slot's turn.
	parts  *rdb.Encoder
	inTurn bool
}

// sweep runs to its end even if the snapshot fails, since the lane is free only
// when no mark is left. A node that stops has no more need of the lane.
func (s *Snapshot) sweep() {
	w := &sweeper{Snapshot: s, gaveWay: time.Now()}
	w.parts = rdb.NewPartEncoder(w, s.version)
	defer w.clients.Close()
	for slot := range s.slots.All() {
		for more := true; more; {
			if s.taker.Workers.Context().Err() != nil {
				s.records.fail(workers.ErrStopping)
				return
			}
			w.giveWay()
			s.taker.Slots.Visit(slot, func() { more = w.step(slot) })
			for value, found := s.records.nextLarge(); found; value, found = s.records.nextLarge() {
				w.saveLarge(value)
			}
		}
	}
	s.taker.running[bits.TrailingZeros8(s.lane)].Store(nil)
	s.records.finish()
}

// giveWay waits for the file's writer to catch up, and now and then lets clients run. It must not be called from a turn.
func (w *sweeper) giveWay() {
	w.records.awaitRoom()
	if time.Since(w.gaveWay) < giveWayEvery {
		return
	}
	if w.clients.Await() != nil {
		runtime.Gosched()
	}
	w.gaveWay = time.Now()
}

// step saves the next keys of a slot, in its turn.
func (w *sweeper) step(slot int) (more bool) {
	cursor, wanted := &w.cursors[slot], w.records.open()
	database := cursor.database()
	w.scratch.begin(w.version, database)
	next := w.taker.Slots.Table(database, slot).Scan(uint32(*cursor), snapshotStep, func(item *keyspace.Item) {
		if marks := item.Marks(); marks&w.lane != 0 {
			item.SetMarks(marks &^ w.lane)
		} else if wanted {
			w.save(&w.scratch, slot, item)
		}
	})
	w.scratch.moveTo(w.records)
	if *cursor = placeOf(database, next); next != 0 {
		return true
	}
	for later, table := range w.taker.Slots.Store.Tables(slot) {
		if later > database && table.Len() > 0 {
			*cursor = placeOf(later, 0)
			return true
		}
	}
	w.taker.Slots.At(slot).Snapshots &^= w.lane
	return false
}

func (w *sweeper) saveLarge(value largeValue) {
	defer w.survivePanic(value.typ, value.key)
	if w.forImport && value.size > HugeSize {
		w.parts.Aux(HugeMark, "")
	}
	if value.database != 0 {
		w.parts.Select(value.database)
	}
	w.parts.Expiry(value.expiresAt)
	w.parts.TypeVersion = value.typ.Version
	w.parts.BeginKey(value.key, value.kind, value.typ.Name)
	value.save(w.parts, func(step func()) { w.takeTurn(value.slot, step) })
	if w.parts.EndValue(); value.database != 0 {
		w.parts.Select(0)
	}
	_ = w.parts.Flush() // The spool has the error.
}

// takeTurn runs step while nothing changes a value that was frozen in the given slot.
func (w *sweeper) takeTurn(slot int, step func()) {
	w.giveWay()
	w.inTurn = true
	defer func() { w.inTurn = false }()
	var strayed bool
	w.taker.Slots.Visit(slot, func() {
		if strayed = w.strayed.Load(); !strayed {
			step()
		}
	})
	if strayed {
		w.taker.Gate.Exclusively(step)
	}
}

// Write takes part of a large value.
func (w *sweeper) Write(part []byte) (int, error) {
	if !w.inTurn {
		w.giveWay()
	}
	return len(part), w.records.addPart(part)
}
