package lua

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRunnerSizeIsTrue(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // The first only moves pooled objects aside.
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	runners := make([]*runner, 64)
	before := heap()
	for i := range runners {
		runners[i] = newRunner(New().(*plugin))
	}
	assert.InEpsilon(t, runnerSize, (heap()-before)/int64(len(runners)), 0.3)
	runtime.KeepAlive(runners)
}
