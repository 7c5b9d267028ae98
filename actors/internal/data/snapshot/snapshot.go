package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/keyspace/rdb"
)

// Why a snapshot fails.
var (
	ErrTooMany        = errors.New("too many snapshots are running")
	ErrDataReplaced   = errors.New("the data was flushed or replaced during the snapshot")
	errSnapshotClosed = errors.New("snapshot closed")
)

const streamDatabaseField = "repl-stream-db"

// Options says what a snapshot holds.
type Options struct {
	// Format is what the reader takes. Its Timed version is used only if the data needs it.
	Format rdb.Format
	// Slots, if set, limits the snapshot to some slots.
	Slots *cluster.SlotSet
	// OneDatabase is for a reader that has only database 0.
	OneDatabase bool
	// Record activates the stream, for a reader that goes on from the cut.
	Record bool
	// ForImport puts HugeMark before the values that the target of a slot move should store in steps.
	ForImport bool
	// AtCut, if set, runs while the gate is held: the place to open a cursor.
	AtCut func(*Snapshot)
}

// Snapshot is the data as it was at one offset of the stream, taken without a fork.
type Snapshot struct {
	// History and Offset are the stream's position at the cut. They mean
	// something only if Recorded, which tells that the stream was active.
	History  commitlog.History
	Offset   int64
	Recorded bool
	// Database is the one that the stream has selected there.
	Database int
	// keys and volatile count database 0 at the cut.
	keys, volatile int

	taker   *Taker
	version int
	// format is what the reader takes in a file of that version.
	format    rdb.Format
	forImport bool
	lane      uint8 // as a bit
	slots     *cluster.SlotSet
	libraries [][]byte
	records   *spool
	// cursors holds each slot's next place, and belongs to that slot's turn.
	cursors [hashslot.Count]place
	swept   bool
	// strayed tells that a frozen value may have left its slot.
	strayed atomic.Bool
}

// Take cuts a snapshot. Write it at once and then Close it: what writers
// save for it stays in memory until it is written. It must not be called from a turn.
func (t *Taker) Take(options Options) (*Snapshot, error) {
	s := &Snapshot{taker: t, version: options.Format.Usual, forImport: options.ForImport, slots: options.Slots, records: newSpool()}
	defer t.Delayed(time.Now())
	var err error
	t.Gate.Exclusively(func() { err = s.begin(options) })
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Busy reports whether Take would fail now with ErrTooMany.
func (t *Taker) Busy() bool {
	for lane := range lanes {
		if t.running[lane].Load() == nil {
			return false
		}
	}
	return true
}

// begin takes a free lane and makes the cut, under the gate.
func (s *Snapshot) begin(options Options) error {
	if s.taker.Damaged() {
		return workers.ErrStopping
	}
	if err := s.chooseVersion(options); err != nil {
		return err
	}
	for lane := range lanes {
		if s.taker.running[lane].CompareAndSwap(nil, s) {
			s.lane = 1 << lane
			s.cut(options)
			return nil
		}
	}
	return ErrTooMany
}

// chooseVersion refuses before anything is written, so that a replica keeps the data that it has.
func (s *Snapshot) chooseVersion(options Options) error {
	s.format = rdb.Format{Usual: options.Format.Usual, ExtendedStreams: options.Format.ExtendedStreams}
	for index := range hashslot.Count {
		for database, table := range s.taker.Slots.Store.Tables(index) {
			if (database == 0 && !table.HasTimed()) || s.slots != nil && !s.slots.Has(index) {
				continue
			}
			if err := s.makeRoomFor(database, table, options); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Snapshot) makeRoomFor(database int, table *keyspace.Table, options Options) error {
	var item keyspace.Item
	switch {
	case database != 0 && options.OneDatabase && table.Sample(0, false, &item):
		return fmt.Errorf("key %.200q is in database %d, and the reader has only database 0", item.Key(), database)
	case !table.HasTimed():
	case options.Format.Timed != 0:
		s.version, s.format = options.Format.Timed, options.Format
	default:
		if table.FirstTimed(&item); s.taker.Types.At(item.Type()).Kind == rdb.Hash {
			return fmt.Errorf("key %.200q: %w", item.Key(), rdb.ErrFieldExpiry)
		}
	}
	return nil
}

func (s *Snapshot) cut(options Options) {
	t := s.taker
	if options.Record {
		t.Stream.Activate()
	}
	s.History, s.Offset = t.Stream.Position()
	s.Recorded = t.Stream.Active()
	s.Database = t.Stream.Database() // A master's SELECT may slip in before this, but no command that it affects.
	s.libraries = t.Types.LibrarySources()
	// Slots that are empty now need no sweep, whatever they get later.
	var pending cluster.SlotSet
	for index := range hashslot.Count {
		if t.Slots.Len(index) > 0 && (s.slots == nil || s.slots.Has(index)) {
			s.keys, s.volatile = s.keys+t.Slots.Table(0, index).Len(), s.volatile+t.Slots.Table(0, index).Volatile()
			t.Slots.At(index).Snapshots |= s.lane
			pending.Add(index)
		}
	}
	s.slots = &pending
	if options.AtCut != nil {
		options.AtCut(s)
	}
}

// WriteRDB writes the snapshot as an RDB file, once. aux lists further names and values.
func (s *Snapshot) WriteRDB(ctx context.Context, w io.Writer, aux ...string) error {
	out := rdb.NewEncoder(w, s.version)
	out.Header()
	aux = append(aux, "redis-ver", "7.2.4", "redis-bits", "64", "ctime", strconv.FormatInt(time.Now().Unix(), 10))
	if s.Recorded {
		aux = append(aux, streamDatabaseField, strconv.Itoa(s.Database), "repl-id", s.History.ID, "repl-offset", strconv.FormatInt(s.Offset, 10))
	}
	for i := 0; i+1 < len(aux); i += 2 {
		out.Aux(aux[i], aux[i+1])
	}
	for _, source := range s.libraries {
		out.Function(source)
	}
	out.Database(s.keys, s.volatile)
	s.startSweep()
	defer context.AfterFunc(ctx, func() { s.records.fail(context.Cause(ctx)) })()
	err := s.records.drain(func(records []byte) error {
		out.Raw(records)
		return out.Flush()
	})
	if err != nil {
		return err
	}
	return out.Footer()
}

// Close ends the snapshot, written or not.
func (s *Snapshot) Close() {
	s.records.fail(errSnapshotClosed)
	s.startSweep()
}

func (s *Snapshot) startSweep() {
	if !s.swept {
		s.swept = true
		s.taker.Workers.Go("snapshot", s.sweep)
	}
}
