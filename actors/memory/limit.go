package memory

import (
	"math"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// ProcessLimit returns the most memory that the process can have: the limit of
// its cgroup or the size of the machine, whichever is less. It is 0 if neither
// is known. It reads several files, so it is not for every command.
func ProcessLimit() int64 {
	var least int64
	for _, source := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if limit, err := source(); err == nil && limit <= math.MaxInt64 && (least == 0 || int64(limit) < least) {
			least = int64(limit)
		}
	}
	return least
}

// Room returns how much more memory the process can take, slabs and Go heap
// together. Garbage counts as room. Without a known limit it is math.MaxInt64.
func (k *Keeper) Room() int64 {
	limit := ProcessLimit()
	if limit == 0 {
		return math.MaxInt64
	}
	return max(0, usable(limit)-k.data.Slots.Store.Mapped()-runtimeNeed())
}

// RoomForData is Room, within maxmemory.
func (k *Keeper) RoomForData() int64 {
	if limit := k.limit.Get(); limit > 0 {
		return min(k.Room(), max(0, limit-k.counted()))
	}
	return k.Room()
}

// usable leaves a tenth of a limit to the program's file and the kernel's buffers, which a cgroup counts too.
func usable(limit int64) int64 { return limit - limit/10 }

// runtimeNeed is what the Go runtime would still hold right after a collection.
func runtimeNeed() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64()-samples[1].Value.Uint64()) - readHeap().spare()
}

// runtimeLimit is the Go runtime's share of the process's limit, which is what
// the slabs leave. It stays above need: below that, the collector would run
// all the time and free nothing.
func runtimeLimit(limit, slabs, need int64) int64 {
	return max(usable(limit)-slabs, need+max(need/20, 8<<20))
}

// LimitHeap has the Go runtime collect garbage before that takes the process
// over its limit, until done is closed. Like TuneHeap, it is for a node that has
// a process to itself. If GOMEMLIMIT is set, it does nothing.
func (k *Keeper) LimitHeap(done <-chan struct{}) {
	limit := ProcessLimit()
	if limit == 0 || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	follow, reread := time.NewTicker(checkEvery), time.NewTicker(10*time.Second)
	defer follow.Stop()
	defer reread.Stop()
	for told := int64(0); ; {
		// Telling the runtime stops every goroutine for a moment, so small changes wait.
		if share := runtimeLimit(limit, k.data.Slots.Store.Mapped(), runtimeNeed()); max(share-told, told-share) > share/64 {
			told = share
			debug.SetMemoryLimit(share)
		}
		select {
		case <-done:
			return
		case <-reread.C: // A container can be resized while it runs.
			limit = ProcessLimit()
		case <-follow.C:
		}
	}
}
