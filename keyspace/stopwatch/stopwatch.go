// Package stopwatch times commands that take little longer than a look at the clock.
//
// It counts the processor's cycles over short laps, and reads the clock after any
// other. So a counter that jumps, or that a processor lacks, costs only speed.
package stopwatch

import (
	"sync"
	"time"

	"github.com/troupekv/troupe/keyspace/internal/slab"
)

const (
	// longLap is in cycles: some tens of microseconds.
	longLap = 1 << 16
	// fraction is the number of bits after the point in a cycle's length.
	fraction = 20
)

// cycleLength is in nanoseconds, or zero if it is unknown. Of several measurements it takes the
// longest, since an interruption between the counter and the clock makes one too short.
var cycleLength = sync.OnceValue(func() (length int64) {
	for range 5 {
		first, began := slab.Cycles(), time.Now()
		for range 3000 {
			slab.Cycles()
		}
		if took, cycles := time.Since(began), slab.Cycles()-first; cycles > 0 {
			length = max(length, int64(took)<<fraction/cycles)
		}
	}
	return length
})

// Watch measures the time since Start.
type Watch struct {
	began               time.Time
	elapsed             time.Duration
	cycles, cycleLength int64
}

// Start reads the clock, and returns the time.
func (w *Watch) Start() time.Time {
	w.cycleLength = cycleLength()
	w.began, w.elapsed, w.cycles = time.Now(), 0, slab.Cycles()
	return w.began
}

// Time is that of the last Lap or Read.
func (w *Watch) Time() time.Time { return w.began.Add(w.elapsed) }

// Elapsed is the time from Start to the last Lap or Read.
func (w *Watch) Elapsed() time.Duration { return w.elapsed }

// Read brings Elapsed up to date by the clock.
func (w *Watch) Read() { w.elapsed, w.cycles = max(w.elapsed, time.Since(w.began)), slab.Cycles() }

// Lap is Read for a caller that has not slept since the last one.
func (w *Watch) Lap() {
	now := slab.Cycles()
	if lap := now - w.cycles; lap > 0 && lap < longLap && w.cycleLength > 0 {
		w.elapsed, w.cycles = w.elapsed+time.Duration(lap*w.cycleLength>>fraction), now
	} else {
		w.Read()
	}
}
