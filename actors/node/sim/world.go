package sim

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

// world is the virtual clock, and all that runs on it.
type world struct {
	now    time.Duration
	events eventQueue
	serial uint64
	rand   *rand.Rand
	trace  io.Writer
	err    error

	config msg.Config
	nodes  []*node
	byAddr map[string]*node
	network
	checker
	clients
	sabotage
	// moving is nil unless the run moves a slot with its data.
	moving *moving
	// diskDelay is the longest sync, and jitter the longest wait for an actor's turn.
	diskDelay, jitter time.Duration
	// tap, if set, sees each packet as it is sent, and drops it by returning false.
	tap func(from, to *node, packet *bus.Message) bool
}

type event struct {
	at     time.Duration
	serial uint64
	run    func()
}

func (e *event) before(other *event) bool {
	return e.at < other.at || e.at == other.at && e.serial < other.serial
}

// eventQueue is a binary heap. With container/heap, its interface calls and boxing took a fifth of a run.
type eventQueue []event

func (q *eventQueue) push(e event) {
	*q = append(*q, e)
	heap, i := *q, len(*q)-1
	for ; i > 0 && e.before(&heap[(i-1)/2]); i = (i - 1) / 2 {
		heap[i] = heap[(i-1)/2]
	}
	heap[i] = e
}

func (q *eventQueue) pop() event {
	first, last := (*q)[0], (*q)[len(*q)-1]
	heap, i := (*q)[:len(*q)-1], 0
	for child := 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].before(&heap[child]) {
			child++
		}
		if last.before(&heap[child]) {
			break
		}
		heap[i] = heap[child]
	}
	(*q)[i] = last
	*q = heap
	return first
}

func newWorld(seed uint64, trace io.Writer) *world {
	w := &world{
		rand: rand.New(rand.NewPCG(seed, 0)), trace: trace, byAddr: map[string]*node{},
		network: newNetwork(), checker: newChecker(), diskDelay: 2 * time.Millisecond,
		config: msg.Config{
			NodeTimeout: 2 * time.Second, RequireFullCoverage: true, FastFailover: true,
			AllowReplicaMigration: true, MigrationBarrier: 1, ValidityFactor: 10, AckTimeout: 500 * time.Millisecond,
		},
	}
	w.after(dataTick, w.tickData)
	return w
}

func (w *world) after(d time.Duration, run func()) {
	w.serial++
	w.events.push(event{at: w.now + d, serial: w.serial, run: run})
}

// advance runs the world for d, or until an invariant breaks.
func (w *world) advance(d time.Duration) {
	end := w.now + d
	for w.err == nil && w.events[0].at <= end {
		e := w.events.pop()
		w.now = e.at
		e.run()
	}
	w.now = end
}

// await runs the world until done holds, for at most limit.
func (w *world) await(limit time.Duration, done func() bool) (took time.Duration, ok bool) {
	start := w.now
	for !done() {
		if w.err != nil || w.now-start >= limit {
			return w.now - start, false
		}
		w.advance(min(time.Millisecond+(w.now-start)/50, 20*time.Millisecond))
	}
	return w.now - start, true
}

// upTo returns a random duration below limit, or zero.
func (w *world) upTo(limit time.Duration) time.Duration {
	if limit <= 0 {
		return 0
	}
	return time.Duration(w.rand.Int64N(int64(limit)))
}

func (w *world) oneIn(n int) bool { return w.rand.IntN(n) == 0 }

func (w *world) logf(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%9.4f %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

func (w *world) violate(format string, args ...any) {
	if w.err == nil {
		w.err = fmt.Errorf("at %v: %s", w.now, fmt.Sprintf(format, args...))
		w.logf("VIOLATION "+format, args...)
		w.traceDisks()
	}
}

// traceDisks shows what each node has saved of the epochs and slots.
func (w *world) traceDisks() {
	for _, n := range w.nodes {
		for line := range bytes.Lines(n.disk) {
			if fields := bytes.Fields(line); len(fields) > 8 {
				fmt.Fprintf(nodeLog{n}, "has saved %s %s epoch %s slots %s", fields[0], fields[2], fields[6], fields[8:min(len(fields), 14)])
			}
		}
	}
}
