package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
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

// Options says what a snapshot holds.
type Options struct {
	// Format is what the reader takes. Its Timed version is used only if the data needs it.
	Format rdb.Format
	// Slots, if set, limits the snapshot to some slots.
	Slots *cluster.SlotSet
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
	// Keys and Volatile count the whole node's keys at the cut.
	Keys, Volatile int64

	taker     *Taker
	version   int
	forImport bool
	lane      uint8 // as a bit
	slots     *cluster.SlotSet
	libraries [][]byte
	records   *spool
	// cursors holds each slot's next hash, and belongs to that slot's turn.
	cursors [hashslot.Count]uint32
	swept   bool
	// strayed tells that a frozen value may have left its slot. It belongs to the exclusive gate.
	strayed bool
}

// Take cuts a snapshot. Write it at once and then Close it: what writers
// save for it stays in memory until it is written. It must not be called from a turn.
func (t *Taker) Take(options Options) (s *Snapshot, err error) {
	s = &Snapshot{taker: t, version: options.Format.Usual, forImport: options.ForImport, slots: options.Slots, records: newSpool()}
	defer t.Delayed(time.Now())
	t.Gate.Exclusively(func() {
		if t.Damaged() {
			s, err = nil, workers.ErrStopping
			return
		}
		if err = s.chooseVersion(options.Format); err != nil {
			s = nil
			return
		}
		for lane := 0; lane < lanes && s.lane == 0; lane++ {
			if t.running[lane].CompareAndSwap(nil, s) {
				s.lane = 1 << lane
			}
		}
		if s.lane == 0 {
			s, err = nil, ErrTooMany
			return
		}
		s.cut(options)
	})
	return s, err
}

// chooseVersion refuses before anything is written, so that a replica keeps the data that it has.
func (s *Snapshot) chooseVersion(format rdb.Format) error {
	for index := range hashslot.Count {
		table, first := s.taker.Slots.Table(index), keyspace.Item{}
		if !table.HasTimed() || s.slots != nil && !s.slots.Has(index) {
			continue
		}
		if format.Timed != 0 {
			s.version = format.Timed
			return nil
		}
		if table.FirstTimed(&first); s.taker.Types.At(first.Type()).Kind == rdb.Hash {
			return fmt.Errorf("key %.200q: %w", first.Key(), rdb.ErrFieldExpiry)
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
	s.Keys, s.Volatile = t.Slots.Count()
	if t.Types.Libraries != nil {
		s.libraries = t.Types.Libraries.Sources()
	}
	// Slots that are empty now need no sweep, whatever they get later.
	var pending cluster.SlotSet
	for index := range hashslot.Count {
		if t.Slots.Table(index).Len() > 0 && (s.slots == nil || s.slots.Has(index)) {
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
		aux = append(aux, "repl-stream-db", "0", "repl-id", s.History.ID, "repl-offset", strconv.FormatInt(s.Offset, 10))
	}
	for i := 0; i+1 < len(aux); i += 2 {
		out.Aux(aux[i], aux[i+1])
	}
	for _, source := range s.libraries {
		out.Function(source)
	}
	out.Database(int(s.Keys), int(s.Volatile))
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
