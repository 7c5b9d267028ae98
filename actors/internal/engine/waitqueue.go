package engine

import (
	"bytes"
	"container/heap"
	"container/list"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/plugins"
)

// need is what a waiter wants of its keys.
type need struct {
	typ          string
	wakeOnDelete bool
	// class is as in plugins.Wait, and spec is the command that named it.
	class string
	spec  *command.Spec
}

// wakesFor reports whether a key that holds a type, or "" for none, concerns the waiter.
func (n need) wakesFor(typ string) bool {
	return n.wakeOnDelete || typ != "" && (n.typ == typ || n.typ == plugins.Any)
}

// waitQueue is the clients that wait for one key. Those with the same need stand
// in one line, oldest first, so that a change passes over a line at the cost of one waiter.
type waitQueue struct {
	key      []byte
	lines    map[need]*list.List
	arrivals uint64
	// wakeOnDelete counts the waiters that a missing key wakes, and classless those without a class.
	wakeOnDelete, classless int
	ready                   bool
}

// place is a waiter in one of its lines.
type place struct {
	waiter  *waiter
	arrival uint64
}

func (x *extras) enqueue(w *waiter, key []byte, stats *Stats) {
	if x.waiters == nil {
		x.waiters = map[string]*waitQueue{}
	}
	queue := x.waiters[string(key)]
	if queue == nil {
		queue = &waitQueue{key: bytes.Clone(key), lines: map[need]*list.List{}}
		x.waiters[string(key)] = queue
		stats.BlockingKeys.Add(1)
	}
	if w.places[queue] != nil {
		return
	}
	line := queue.lines[w.need]
	if line == nil {
		line = list.New()
		queue.lines[w.need] = line
	}
	queue.arrivals++
	w.places[queue] = line.PushBack(place{w, queue.arrivals})
	queue.count(w.need, 1, stats)
}

// dequeue takes a waiter out of all its lines.
func (x *extras) dequeue(w *waiter, stats *Stats) {
	for queue, element := range w.places {
		line := queue.lines[w.need]
		if line.Remove(element); line.Len() == 0 {
			delete(queue.lines, w.need)
		}
		queue.count(w.need, -1, stats)
		if len(queue.lines) == 0 {
			delete(x.waiters, string(queue.key))
			stats.BlockingKeys.Add(-1)
		}
	}
	w.places = nil
}

func (q *waitQueue) count(n need, change int, stats *Stats) {
	if n.class == "" {
		q.classless += change
	}
	if n.wakeOnDelete {
		if q.wakeOnDelete == 0 || q.wakeOnDelete+change == 0 {
			stats.BlockingKeysOnDelete.Add(int64(change))
		}
		q.wakeOnDelete += change
	}
}

// offer visits waiters in order of arrival. It leaves a line once try reports
// that the rest of it has nothing to gain. try may dequeue its waiter.
func (q *waitQueue) offer(try func(*waiter) (goOn bool)) {
	next := make(heads, 0, len(q.lines))
	for _, line := range q.lines {
		next = append(next, line.Front())
	}
	for heap.Init(&next); len(next) > 0; {
		behind := next[0].Next()
		if try(next[0].Value.(place).waiter) && behind != nil {
			next[0] = behind
			heap.Fix(&next, 0)
		} else {
			heap.Pop(&next)
		}
	}
}

// heads is a heap of the next place of each line, by arrival.
type heads []*list.Element

func (h heads) Len() int           { return len(h) }
func (h heads) Less(i, j int) bool { return h[i].Value.(place).arrival < h[j].Value.(place).arrival }
func (h heads) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *heads) Push(element any)  { *h = append(*h, element.(*list.Element)) }

func (h *heads) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
