package lua

import (
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

// heap collects until nothing more goes. Pooled objects, and those behind cleanups as a stopped node's are, take several rounds.
func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	for last := uint64(math.MaxUint64); ; last = stats.HeapAlloc {
		runtime.GC()
		if runtime.ReadMemStats(&stats); stats.HeapAlloc+4<<10 > last {
			return int64(stats.HeapAlloc)
		}
	}
}

func TestRunnerSizeIsTrue(t *testing.T) {
	runners := make([]*runner, 64)
	before := heap()
	for i := range runners {
		runners[i] = newRunner(New().(*plugin))
	}
	assert.InEpsilon(t, runnerSize, (heap()-before)/int64(len(runners)), 0.3)
	runtime.KeepAlive(runners)
}

// TestMemoryIsCountedAndLetGo holds what the limit counts to Go's heap, and finds none of it after the run.
func TestMemoryIsCountedAndLetGo(t *testing.T) {
	r := newRunner(New().(*plugin))
	for _, item := range []string{
		`{i, name = i}`,
		`"key:" .. i`,
		`function() return i end`,
		`("a b"):gmatch("%a")`,
		`loadstring("return " .. i)`,
		`(function(co) co(); return co end)(coroutine.wrap(function() coroutine.yield() end))`,
	} {
		for _, ending := range []string{`return t`, `local function f(t) return 1 + f(t) end; f(t)`} {
			chunk, err := vm.Compile(`local t = {}; for i = 1, 4096 do t[i] = `+item+` end; (...)(); `+ending, "test")
			require.NoError(t, err)
			before, goroutines := heap(), runtime.NumGoroutine()
			var taken, counted int64
			r.machine.Run(64<<20, func(th *vm.Thread) {
				th.Call(chunk.Function(th.Globals), vm.Func(func(th *vm.Thread) int {
					th.Collect()
					taken, counted = heap()-before, th.Held()
					return 0
				}))
			})
			assert.InEpsilon(t, taken, counted, 0.4, item)
			assert.Less(t, heap()-before, taken/8, "%s, %s", item, ending)
			assert.LessOrEqual(t, runtime.NumGoroutine(), goroutines)
		}
	}
	runtime.KeepAlive(r)
}

func TestAKeptArgumentDoesNotHoldTheOthers(t *testing.T) {
	r, items := newRunner(New().(*plugin)), [][]byte{[]byte("name"), make([]byte, 8<<20)}
	var kept vm.Value
	before := heap()
	r.machine.Run(64<<20, func(th *vm.Thread) { kept = stringList(th, items).AsTable().At(1) })
	assert.Less(t, heap()-before, int64(1<<20))
	assert.Equal(t, "name", kept.String())
	runtime.KeepAlive(items)
}
