package keyspace

import (
	"bytes"
	"container/heap"
)

// Timed is an Object with parts that expire, such as the fields of a hash.
type Timed interface {
	Object
	// NextExpiry returns when the first part expires, in Unix milliseconds, or 0 if none does.
	NextExpiry() int64
}

// timerOverhead is the size of a timer and of its place in the heap.
const timerOverhead = 56

// timer stands for a Timed value that has a part with an expiry.
type timer struct {
	at    int64
	key   []byte
	hash  uint32
	index int32
}

// timers is a heap of a table's timers.
type timers struct{ order []*timer }

func (ts *timers) Len() int           { return len(ts.order) }
func (ts *timers) Less(i, j int) bool { return ts.order[i].at < ts.order[j].at }

func (ts *timers) Swap(i, j int) {
	ts.order[i], ts.order[j] = ts.order[j], ts.order[i]
	ts.order[i].index, ts.order[j].index = int32(i), int32(j)
}

func (ts *timers) Push(added any) { ts.order = append(ts.order, added.(*timer)) }

func (ts *timers) Pop() any {
	last := len(ts.order) - 1
	ts.order[last], ts.order = nil, ts.order[:last]
	return nil
}

// FirstTimed points it at the Timed value that is due first, and returns when that is.
// It returns math.MaxInt64, and leaves it alone, if there is none.
func (t *Table) FirstTimed(it *Item) int64 {
	if !t.HasTimed() {
		return never
	}
	first := t.boxes.timers.order[0]
	t.Seek(it, first.key, first.hash)
	return first.at
}

// Postpone has the first Timed value, if it has this key, come up at a later time. Its next change undoes that.
func (t *Table) Postpone(key []byte, until int64) {
	if t.HasTimed() && bytes.Equal(t.boxes.timers.order[0].key, key) {
		ts := t.boxes.timers
		ts.order[0].at = until
		heap.Fix(ts, 0)
		t.nextTimer.Store(ts.order[0].at)
		t.shard.noteExpiry(until)
	}
}

// HasTimed reports whether a part of any value has an expiry.
func (t *Table) HasTimed() bool { return t.nextTimer.Load() != never }

// Timed returns the number of values of which a part has an expiry.
func (t *Table) Timed() int { return int(t.timed.Load()) }

// retime follows a change of the value in the item's box.
func (it *Item) retime(b *box) {
	var at int64
	if timed, ok := b.object.(Timed); ok {
		at = timed.NextExpiry()
	}
	t := it.table
	if at == 0 {
		t.dropTimer(b)
		return
	}
	switch ts := t.boxes.timers; {
	case b.timer == nil:
		if ts == nil {
			ts = new(timers)
			t.boxes.timers = ts
		}
		b.timer = &timer{at: at, key: bytes.Clone(it.key), hash: it.hash, index: int32(ts.Len())}
		heap.Push(ts, b.timer)
		t.account(timerOverhead + len(it.key))
		t.timed.Add(1)
		t.noteCount()
	case b.timer.at != at:
		b.timer.at = at
		heap.Fix(ts, int(b.timer.index))
	default:
		return
	}
	t.nextTimer.Store(t.boxes.timers.order[0].at)
	t.shard.noteExpiry(at)
}

func (t *Table) dropTimer(b *box) {
	if b.timer == nil {
		return
	}
	ts := t.boxes.timers
	t.account(-timerOverhead - len(b.timer.key))
	t.timed.Add(-1)
	t.noteCount()
	heap.Remove(ts, int(b.timer.index))
	if b.timer = nil; ts.Len() > 0 {
		t.nextTimer.Store(ts.order[0].at)
	} else {
		t.boxes.timers = nil
		t.nextTimer.Store(never)
	}
}

// HasTimed reports whether that is so of any table.
func (s *Store) HasTimed() bool {
	for slot := range s.tables {
		for _, t := range s.Tables(slot) {
			if t.HasTimed() {
				return true
			}
		}
	}
	return false
}
