package engine

import (
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/keyspace/rdb"
)

// lanes is how many snapshots can run at once: each takes one mark bit of every key.
const lanes = 4

// Why a snapshot fails.
var (
	ErrTooManySnapshots = errors.New("too many snapshots are running")
	ErrDataReplaced     = errors.New("the data was flushed or replaced during the snapshot")
	errSnapshotClosed   = errors.New("snapshot closed")
	errStopping         = errors.New("the node is stopping")
)

// SnapshotOptions says what a snapshot holds.
type SnapshotOptions struct {
	// Version is rdb.Version10 or rdb.Version11.
	Version int
	// Slots, if set, limits the snapshot to some slots.
	Slots *cluster.SlotSet
	// Record activates the stream, for a reader that goes on from the cut.
	Record bool
	// ForImport marks the values that Import should store in steps.
	ForImport bool
	// AtCut, if set, runs while the gate is held: the place to open a cursor.
	AtCut func(*Snapshot)
}

// Snapshot is the data as it was at one offset of the stream, taken without a fork.
//
// A sweep saves each slot's keys in hash order. A key that the sweep has yet
// to reach is saved just before its first write, and marked; a new key is only
// marked. The sweep skips marked keys and clears their marks. A large value is
// not saved but frozen, and the sweep then encodes it in steps.
type Snapshot struct {
	// History and Offset are the stream's position at the cut. They mean
	// something only if Recorded, which tells that the stream was active.
	History  commitlog.History
	Offset   int64
	Recorded bool
	// Keys and Volatile count the whole node's keys at the cut.
	Keys, Volatile int64

	engine    *Engine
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

// Snapshot cuts a snapshot. Write it at once and then Close it: what writers
// save for it stays in memory until it is written. It must not be called from a turn.
func (e *Engine) Snapshot(options SnapshotOptions) (s *Snapshot, err error) {
	s = &Snapshot{engine: e, version: options.Version, forImport: options.ForImport, slots: options.Slots, records: newSpool()}
	defer e.Hooks.Delayed(SnapshotDelay, time.Now())
	e.Gate.Exclusively(func() {
		if e.Refusal(Damaged) != nil {
			s, err = nil, errStopping
			return
		}
		for lane := 0; lane < lanes && s.lane == 0; lane++ {
			if e.snapshots[lane].CompareAndSwap(nil, s) {
				s.lane = 1 << lane
			}
		}
		if s.lane == 0 {
			s, err = nil, ErrTooManySnapshots
			return
		}
		s.cut(options)
	})
	return s, err
}

func (s *Snapshot) cut(options SnapshotOptions) {
	e := s.engine
	if options.Record {
		e.Stream.Activate()
	}
	s.History, s.Offset = e.Stream.Position()
	s.Recorded = e.Stream.Active()
	s.Keys, s.Volatile = e.Count()
	if e.Libraries != nil {
		s.libraries = e.Libraries.Sources()
	}
	// Slots that are empty now need no sweep, whatever they get later.
	var pending cluster.SlotSet
	for index := range e.slots {
		if e.Store.Table(index).Len() > 0 && (s.slots == nil || s.slots.Has(index)) {
			e.slots[index].lanes |= s.lane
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
		s.engine.Go(s.sweep)
	}
}

// lanesBehind returns the lanes of the snapshots that have yet to reach a key.
func (e *Engine) lanesBehind(key *entry) (behind uint8) {
	for lane := range lanes {
		if key.slot().lanes&(1<<lane) != 0 && key.item.Hash() >= e.snapshots[lane].Load().cursors[key.index] {
			behind |= 1 << lane
		}
	}
	return behind
}

// preserve saves a key for the snapshots that still need its present value.
func (r *Runner) preserve(key *entry) {
	if !key.item.Exists() {
		return
	}
	needed := r.engine.lanesBehind(key) &^ key.item.Marks()
	key.item.SetMarks(key.item.Marks() | needed)
	for lane := range lanes {
		if s := r.engine.snapshots[lane].Load(); needed&(1<<lane) != 0 && s.records.open() {
			out := r.codec.encoder(s.version)
			s.save(out, key)
			s.records.add(out.Buffered())
			r.codec.shed()
		}
	}
}

func (e *Engine) abortSnapshots() {
	for lane := range e.snapshots {
		if s := e.snapshots[lane].Load(); s != nil {
			s.records.fail(ErrDataReplaced)
		}
	}
}

// codec is a runner's encoder, made on first use.
type codec struct{ out *rdb.Encoder }

func (c *codec) encoder(version int) *rdb.Encoder {
	if c.out == nil || c.out.Version() != version {
		c.out = rdb.NewEncoder(nil, version)
	}
	c.out.Reset(c.out.Buffered()[:0])
	return c.out
}

func (c *codec) shed() {
	if len(c.out.Buffered()) > sweepAhead*spoolChunk {
		c.out = nil
	}
}
