package session

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/exec"
)

const (
	// smallestRound is the fewest sessions for which a round pays. After smallRounds
	// of fewer, the next soloTurns commands are run by their own sessions' goroutines.
	smallestRound = 4
	smallRounds   = 16
	soloTurns     = 256
	// largestRound bounds how long the first reply of a round waits for the last command.
	largestRound = 32
	// slowRound is when a round is taken to be stuck, as behind a script on a busy slot.
	slowRound = 2 * time.Millisecond
)

// dispatcher does for clients that send one command at a time what a pipeline does for
// one client. It gathers the sessions that have just read a command, and takes their turns
// in a round: first all commands, whose cache misses overlap, and then all replies.
//
// A server has one for each core. A session waits in at most one round, which bounds the queue.
type dispatcher struct {
	server *Server
	solo   atomic.Int32
	wake   chan struct{}

	mu          sync.Mutex
	waiting     []entrant
	smallStreak int
	// current is the round in progress. Its worker is the only one that takes the next.
	current  *round
	watchdog *time.Timer
	watching bool
}

// entrant is a session whose one command waits for a round.
type entrant struct {
	session *Session
	hint    exec.Hint
}

// round is a list of steps: a turn of each entrant to run its command, and then one to reply.
type round struct {
	entrants []entrant
	began    time.Time
	taken    atomic.Int32
}

func (v *Server) startDispatchers() {
	v.dispatchers = make([]dispatcher, runtime.GOMAXPROCS(0))
	for i := range v.dispatchers {
		d := &v.dispatchers[i]
		d.server, d.wake = v, make(chan struct{}, 1)
		d.watchdog = time.AfterFunc(slowRound, d.relieveIfStuck)
		v.workers.Go("dispatcher", d.work)
	}
}

// isBusy reports whether a command that has just come should wait for a round.
func (d *dispatcher) isBusy() bool { return d.solo.Load() <= 0 || d.solo.Add(-1) <= 0 }

func (d *dispatcher) enter(e entrant) {
	d.mu.Lock()
	d.waiting = append(d.waiting, e)
	first := len(d.waiting) == 1
	d.mu.Unlock()
	if first {
		select {
		case d.wake <- struct{}{}:
		default:
		}
	}
}

func (d *dispatcher) work() {
	r, stopped := new(round), d.server.workers.Context().Done()
	for {
		for d.begin(r) {
			d.prefetch(r)
			if !d.finish(r) {
				return
			}
		}
		select {
		case <-d.wake:
			runtime.Gosched() // The sessions that have input read it first.
		case <-stopped:
			return
		}
	}
}

// begin moves the first of the waiting sessions to r, and reports whether there were any.
func (d *dispatcher) begin(r *round) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.waiting) == 0 {
		return false
	}
	// Equal shares leave no small round at the end.
	size := len(d.waiting) / ((len(d.waiting) + largestRound - 1) / largestRound)
	if size >= smallestRound {
		d.smallStreak = 0
	} else if d.smallStreak++; d.smallStreak >= smallRounds {
		d.solo.Store(soloTurns)
	}
	r.entrants, r.began = append(r.entrants[:0], d.waiting[:size]...), time.Now()
	r.taken.Store(0)
	d.waiting, d.current = slices.Delete(d.waiting, 0, size), r
	if !d.watching {
		d.watching = true
		d.watchdog.Reset(slowRound)
	}
	return true
}

func (d *dispatcher) prefetch(r *round) {
	var hints [largestRound]exec.Hint
	for i, e := range r.entrants {
		hints[i] = e.hint
	}
	d.server.data.Exec.Prefetch(hints[:len(r.entrants)])
}

// finish runs a round, and reports false if its worker has been relieved meanwhile.
func (d *dispatcher) finish(r *round) bool {
	if r.run(); d.end(r) {
		return true
	}
	// The other worker may have come to a session's second turn before this one began its first.
	for _, e := range r.entrants {
		e.session.tell(roundOver{})
	}
	return false
}

// run takes steps until none is left.
func (r *round) run() {
	for count := len(r.entrants); ; {
		switch step := int(r.taken.Add(1)) - 1; {
		case step < count:
			r.entrants[step].session.tell(dispatched{})
		case step < 2*count:
			r.entrants[step-count].session.tell(roundOver{})
		default:
			return
		}
	}
}

func (d *dispatcher) end(r *round) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.current != r {
		return false
	}
	d.current = nil
	clear(r.entrants)
	return true
}

// relieveIfStuck leaves a worker with the turn that holds it up. Another takes the other steps, and goes on in its place.
func (d *dispatcher) relieveIfStuck() {
	d.mu.Lock()
	defer d.mu.Unlock()
	stuck := d.current
	if d.watching = stuck != nil; !d.watching {
		return
	}
	if d.watchdog.Reset(slowRound); time.Since(stuck.began) < slowRound {
		return
	}
	// The rest is a round of its own, since it may get stuck too.
	rest := &round{entrants: slices.Clone(stuck.entrants), began: time.Now()}
	rest.taken.Store(stuck.taken.Swap(int32(2 * len(stuck.entrants))))
	d.current = rest
	d.server.workers.Go("dispatcher", func() {
		if d.finish(rest) {
			d.work()
		}
	})
}
