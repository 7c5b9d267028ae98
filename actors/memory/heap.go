package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// largeChange is more than ordinary traffic keeps in buffers.
const largeChange = 16 << 20

// heapFigures describes the Go heap, in bytes.
type heapFigures struct {
	live      int64 // at the last collection
	scannable int64
	objects   int64 // live or not
	gaps      int64 // between objects
	free      int64 // but not returned to the system
	allocated int64 // ever
}

func readHeap() heapFigures {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/gc/scan/heap:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/unused:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/gc/heap/allocs:bytes"},
	}
	metrics.Read(samples)
	at := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return heapFigures{live: at(0), scannable: at(1), objects: at(2), gaps: at(3), free: at(4), allocated: at(5)}
}

func (h heapFigures) held() int64 { return h.objects + h.gaps + h.free }

// spare is about what a collection could give back, unless data was deleted since the last.
func (h heapFigures) spare() int64 { return h.objects - h.live + h.free }

// gcPercent returns the GOGC that suits the heap. The default would let large
// values take twice their size. They hold few pointers, so collecting sooner
// costs little: the work follows the scannable bytes, and so does the headroom.
func (h heapFigures) gcPercent() int {
	const step, leastHeadroom = 10, 32 << 20
	percent := 100 * max(leastHeadroom, h.scannable) / max(h.live, 1)
	return int(min(max(percent/step*step, step), 100))
}

// heapTuner decides when to collect without waiting for the runtime, which
// collects only as a program allocates.
type heapTuner struct {
	last     heapFigures
	lastUsed int64
	// leastSurplus is the least, since the last purge, by which the live heap exceeded what is in use.
	leastSurplus int64
}

// died is about how much was live at the last collection and no longer is:
// deleted values, and the buffers of work that has ended.
func (t *heapTuner) died(h heapFigures, used int64) int64 {
	return min(h.live-used-t.leastSurplus, h.live)
}

// shouldPurge is true when the heap has gone quiet and has much to give back.
func (t *heapTuner) shouldPurge(h heapFigures, used int64) bool {
	const quiet = 1 << 20
	settled := h.allocated-t.last.allocated < quiet && t.lastUsed-used < quiet
	t.last, t.lastUsed, t.leastSurplus = h, used, min(t.leastSurplus, h.live-used)
	return settled && h.spare()+t.died(h, used) >= max(2<<20, h.live/10)
}

// purged notes what a purge has left.
func (t *heapTuner) purged(h heapFigures, used int64) { t.leastSurplus = h.live - used }

// returnMemory collects garbage and gives free memory to the system. Pooled buffers take two collections.
func returnMemory(pooledToo bool) {
	if pooledToo {
		runtime.GC()
	}
	debug.FreeOSMemory()
}

// inUse is the memory that the node knows it needs. Clients' buffers come and go
// all the time, so only large changes in them count.
func (k *Keeper) inUse() int64 {
	return k.data.Used() - k.data.Memory.Clients.Load()%largeChange + k.backlog()
}

// TuneHeap keeps the Go heap close to the data that it holds, until done is
// closed. It changes the whole process, so it is for a node that has one to
// itself. If GOGC is set, the collector's pace is left alone.
func (k *Keeper) TuneHeap(done <-chan struct{}) {
	ticker := time.NewTicker(500 * time.Millisecond)
	defer ticker.Stop()
	debug.FreeOSMemory() // what starting left behind
	var tuner heapTuner
	tuner.purged(readHeap(), k.inUse())
	for percent, paced := 100, os.Getenv("GOGC") != ""; ; {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		h := readHeap()
		if !paced && h.gcPercent() != percent {
			percent = h.gcPercent()
			debug.SetGCPercent(percent)
		}
		if used := k.inUse(); tuner.shouldPurge(h, used) {
			returnMemory(tuner.died(h, used) >= largeChange)
			tuner.purged(readHeap(), used)
		}
	}
}
