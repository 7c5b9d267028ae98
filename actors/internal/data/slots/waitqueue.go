package slots

import (
	"bytes"
	"container/heap"
	"container/list"
	"iter"
	"maps"
	"sync/atomic"

	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
)

// Waiter is a blocked client.
type Waiter interface{ Need() Need }

// Need is what a waiter wants of its keys. Its fields are as in plugins.Wait.
type Need struct {
	Type         string
	WakeOnDelete bool
	// Class has a meaning only for the Command that named it.
	Class, Command string
	// Roams tells that the waiter's command may use more than one slot.
	Roams bool
}

// WakesFor reports whether a key that holds a type, or "" for none, concerns the waiter.
func (n Need) WakesFor(typ string) bool {
	return n.WakeOnDelete || typ != "" && (n.Type == typ || n.Type == plugins.Any)
}

// WaitQueue is the clients that wait for one key. Those with the same need stand
// in one line, oldest first, so that a change passes over a line at the cost of one waiter.
type WaitQueue struct {
	key            []byte
	database, slot int
	lines          map[Need]*list.List
	arrivals       uint64
	// wakeOnDelete counts the waiters that a missing key wakes, and classless those without a class.
	wakeOnDelete, classless int
	ready                   bool
}

// Places is where one waiter stands: a place in the queue of each of its keys.
type Places map[*WaitQueue]*list.Element

type place struct {
	waiter  Waiter
	arrival uint64
}

type blockingKeys struct{ all, onDelete atomic.Int64 }

// BlockingKeys counts the keys that clients wait for, and those of them whose deletion would wake a client.
func (s *Set) BlockingKeys() (all, onDelete int64) {
	return s.blocking.all.Load(), s.blocking.onDelete.Load()
}

// Enqueue has w wait for keys. Like Dequeue, it needs the turns of all their slots.
func (s *Set) Enqueue(w Waiter, database int, keys [][]byte) Places {
	places, need := Places{}, w.Need()
	for _, key := range keys {
		queue := s.queueOf(database, key)
		if places[queue] != nil {
			continue
		}
		line := queue.lines[need]
		if line == nil {
			line = list.New()
			queue.lines[need] = line
		}
		queue.arrivals++
		places[queue] = line.PushBack(place{w, queue.arrivals})
		s.count(queue, need, 1)
	}
	return places
}

func (s *Set) queueOf(database int, key []byte) *WaitQueue {
	index := hashslot.Of(key)
	x := s.slots[index].extras()
	if x.waiters == nil {
		x.waiters = map[Key]*WaitQueue{}
	}
	queue := x.waiters[Key{database, string(key)}]
	if queue == nil {
		queue = &WaitQueue{key: bytes.Clone(key), database: database, slot: index, lines: map[Need]*list.List{}}
		x.waiters[Key{database, string(key)}] = queue
		s.blocking.all.Add(1)
	}
	return queue
}

// Dequeue takes a waiter out of all its lines.
func (s *Set) Dequeue(places Places) {
	for queue, element := range places {
		need := element.Value.(place).waiter.Need()
		line := queue.lines[need]
		if line.Remove(element); line.Len() == 0 {
			delete(queue.lines, need)
		}
		s.count(queue, need, -1)
		if slot := &s.slots[queue.slot]; len(queue.lines) == 0 {
			delete(slot.extra.waiters, Key{queue.database, string(queue.key)})
			slot.tidy()
			s.blocking.all.Add(-1)
		}
	}
}

func (s *Set) count(q *WaitQueue, n Need, change int) {
	if n.Roams {
		s.slots[q.slot].extra.roamers += change
	}
	if n.Class == "" {
		q.classless += change
	}
	if n.WakeOnDelete {
		if q.wakeOnDelete == 0 || q.wakeOnDelete+change == 0 {
			s.blocking.onDelete.Add(int64(change))
		}
		q.wakeOnDelete += change
	}
}

// WaitQueue returns the queue of a key, or nil, in a slot that is not plain.
func (s *Slot) WaitQueue(database int, key []byte) *WaitQueue {
	return s.extra.waiters[Key{database, string(key)}]
}

// WaitQueues yields the queues of a slot that is not plain.
func (s *Slot) WaitQueues() iter.Seq[*WaitQueue] { return maps.Values(s.extra.waiters) }

// Key returns the key that the queue waits for, and where it is.
func (q *WaitQueue) Key() (database, slot int, key []byte) { return q.database, q.slot, q.key }

// MarkReady reports whether a change of the key calls for an Offer that is not
// due already. A quiet change is of no use to waiters that have a class.
func (q *WaitQueue) MarkReady(quiet bool) bool {
	if q.ready || quiet && q.classless == 0 {
		return false
	}
	q.ready = true
	return true
}

// Offer visits waiters in order of arrival. It leaves a line once try reports
// that the rest of it has nothing to gain. try may dequeue its waiter.
func (q *WaitQueue) Offer(try func(Waiter) (goOn bool)) {
	q.ready = false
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
