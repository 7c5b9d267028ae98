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

// timerOverhead is the size of a timer and of its places in the heap and the map.
const timerOverhead = 80

// timer stands for a Timed value that has a part with an expiry.
type timer struct {
	at    int64
	key   []byte
	hash  uint32
	index int32
}

// timers is a heap of a table's timers. It lies beside the boxes, so that other values pay nothing for it.
type timers struct {
	order []*timer
	byBox map[*box]*timer
}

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
	if t.boxes.timers == nil {
		t.boxes.timers = &timers{byBox: map[*box]*timer{}}
	}
	switch ts := t.boxes.timers; {
	case ts.byBox[b] == nil:
		ts.byBox[b] = &timer{at: at, key: bytes.Clone(it.key), hash: it.hash, index: int32(ts.Len())}
		heap.Push(ts, ts.byBox[b])
		t.account(timerOverhead + len(it.key))
		t.timed.Add(1)
		t.noteCount()
	case ts.byBox[b].at != at:
		ts.byBox[b].at = at
		heap.Fix(ts, int(ts.byBox[b].index))
	default:
		return
	}
	t.nextTimer.Store(t.boxes.timers.order[0].at)
	t.shard.noteExpiry(at)
}

func (t *Table) dropTimer(b *box) {
	ts := t.boxes.timers
	if ts == nil || ts.byBox[b] == nil {
		return
	}
	t.account(-timerOverhead - len(ts.byBox[b].key))
	t.timed.Add(-1)
	t.noteCount()
	heap.Remove(ts, int(ts.byBox[b].index))
	if delete(ts.byBox, b); ts.Len() > 0 {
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
