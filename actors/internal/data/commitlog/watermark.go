package commitlog

import (
	"math"
	"sync"
	"sync/atomic"
)

// Nothing is the position before all others. A reply that depends on no data has it.
const Nothing int64 = -1

// SyncPolicy is appendfsync, as far as replies depend on it.
type SyncPolicy uint8

const (
	// SyncLater never has a reply wait for a sync: everysec and no.
	SyncLater SyncPolicy = iota
	// SyncAuto has replies wait for a sync while this node is the only in-sync copy.
	SyncAuto
	// SyncAlways has every reply and acknowledgement wait for a sync.
	SyncAlways
)

// File is how much of the stream the append-only file holds.
type File struct {
	// InUse is false while the node keeps no such file. Then nothing waits for one.
	InUse bool
	// Written has been handed to the system, and Synced is on the disk. Either may be Nothing.
	Written, Synced int64
	Policy          SyncPolicy
	// Failed is set while the file is lost and a repair has failed. Then it is no use to wait for it.
	Failed bool
}

// Watermark tracks what each copy of the shard holds, and from that what is
// committed. Any goroutine may use it.
type Watermark struct {
	stream *Stream
	// OnSyncWanted and OnStored are set before the node serves, and must not block.
	// The first is told when SyncWanted has become true, and the second when Stored may have grown.
	OnSyncWanted, OnStored func()

	tenures
	fileFailed atomic.Bool

	mu   sync.Mutex
	file File
	// acknowledged holds, by node id, what each linked replica has stored.
	acknowledged map[string]int64
	// fence is the most that this replica acknowledges.
	fence int64
}

const unfenced = math.MaxInt64

// NewWatermark returns the watermark of a stream, with no file and no replica.
func NewWatermark(stream *Stream) *Watermark {
	w := &Watermark{stream: stream, OnSyncWanted: func() {}, OnStored: func() {}, acknowledged: map[string]int64{}, fence: unfenced}
	w.current.Store(w.newTenure())
	return w
}

// committed is the one rule. A position is committed when the master has
// handed it to its append-only file, if it has one, and every in-sync replica
// has applied it and done the same.
func (w *Watermark) committed(t *Tenure) int64 {
	if !t.established {
		return Nothing
	}
	position := w.filed(t.inSync.Alone)
	for _, replica := range t.inSync.Replicas {
		position = min(position, w.acknowledgedBy(replica))
	}
	// What a master held when it began may be in no other copy, whichever slot it is in.
	if position < t.floor {
		return Nothing
	}
	return position
}

// filed is how much of the stream the file holds as safely as its policy demands.
func (w *Watermark) filed(alone bool) int64 {
	switch {
	case !w.file.InUse:
		return math.MaxInt64
	case w.mustSync(alone):
		return w.file.Synced
	}
	return w.file.Written
}

func (w *Watermark) mustSync(alone bool) bool {
	return w.file.Policy == SyncAlways || w.file.Policy == SyncAuto && alone
}

func (w *Watermark) acknowledgedBy(replica string) int64 {
	if position, linked := w.acknowledged[replica]; linked {
		return position
	}
	return Nothing
}

// update makes a change, and wakes the replies that it settles.
func (w *Watermark) update(change func()) { w.apply(change).wake() }

func (w *Watermark) apply(change func()) *Tenure {
	w.mu.Lock()
	t, wanted := w.Tenure(), w.syncWanted()
	change()
	if !t.ended.Load() {
		w.advance(t)
	}
	wanted = !wanted && w.syncWanted()
	w.mu.Unlock()
	if wanted {
		w.OnSyncWanted()
	}
	return t
}

// advance never takes back what was committed, though the copies to wait for may change.
func (w *Watermark) advance(t *Tenure) {
	last, next := t.committed.Load(), w.committed(t)
	if last == math.MaxInt64 && next < last {
		// Replies have been leaving at once. When that has stopped, the stream's end covers them all.
		t.committed.Store(next)
		last = w.stream.Offset()
	}
	t.committed.Store(max(last, next))
}

// SetFile reports the append-only file's progress.
func (w *Watermark) SetFile(file File) {
	w.NoteFile(file)
	w.Announce()
}

// NoteFile is the half of SetFile that a caller may run under its own locks. Announce must follow.
func (w *Watermark) NoteFile(file File) {
	w.apply(func() {
		w.file = file
		w.fileFailed.Store(file.Failed)
	})
}

// Announce sends the replies and the acknowledgement that NoteFile has settled.
func (w *Watermark) Announce() {
	w.Tenure().wake()
	w.OnStored()
}

// SyncWanted reports whether the file should be synced after every write to it.
func (w *Watermark) SyncWanted() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.syncWanted()
}

func (w *Watermark) syncWanted() bool {
	return w.mustSync(w.Tenure().inSync.Alone || w.fence != unfenced)
}

// SafeAlone reports whether the stream up to position needs no other copy, as far as appendfsync cares.
func (w *Watermark) SafeAlone(position int64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.filed(true) >= position
}

// Acknowledge reports what a replica that has proved its node id has stored.
func (w *Watermark) Acknowledge(replica string, position int64) {
	w.update(func() { w.acknowledged[replica] = position })
}

// Unlink forgets a replica's acknowledgements: its next link may bring other data.
func (w *Watermark) Unlink(replica string) { w.update(func() { delete(w.acknowledged, replica) }) }

// Acknowledged returns what a replica has stored, or Nothing.
func (w *Watermark) Acknowledged(replica string) int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.acknowledgedBy(replica)
}

// Stored is what this node, as a replica, may acknowledge to its master.
func (w *Watermark) Stored() int64 {
	applied := w.stream.Offset()
	w.mu.Lock()
	defer w.mu.Unlock()
	return min(applied, w.filed(false), w.fence)
}

// Fence keeps a candidate from acknowledging any more to the master that it
// would replace, and has its file synced. It returns the most that it has acknowledged.
func (w *Watermark) Fence() (position int64) {
	w.update(func() {
		w.fence = min(w.fence, w.stream.Offset())
		position = w.fence
	})
	return position
}

// Unfence ends a Fence.
func (w *Watermark) Unfence() {
	w.update(func() { w.fence = unfenced })
	w.OnStored()
}
