package memory

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/data/datatest"
)

func TestTheRuntimeGetsWhatTheSlabsLeave(t *testing.T) {
	assert.EqualValues(t, 900*mb, runtimeLimit(1000*mb, 0, 50*mb))
	assert.EqualValues(t, 200*mb, runtimeLimit(1000*mb, 700*mb, 50*mb))
	assert.EqualValues(t, 58*mb, runtimeLimit(1000*mb, 950*mb, 50*mb), "the collector keeps some room to work in")
	assert.EqualValues(t, 1050*mb, runtimeLimit(1000*mb, 0, 1000*mb))
}

func TestTheRuntimeIsToldUnlessTheOperatorHasDoneSo(t *testing.T) {
	k := &Keeper{data: datatest.New(t).Plane}
	before := debug.SetMemoryLimit(-1)
	defer debug.SetMemoryLimit(before)
	done := make(chan struct{})
	close(done)

	t.Setenv("GOMEMLIMIT", "1GiB")
	k.LimitHeap(done)
	assert.Equal(t, before, debug.SetMemoryLimit(-1))

	t.Setenv("GOMEMLIMIT", "")
	k.LimitHeap(done)
	require.Positive(t, ProcessLimit())
	assert.Equal(t, usable(ProcessLimit()), debug.SetMemoryLimit(-1))
	assert.Less(t, k.Room(), usable(ProcessLimit()))
}
