package exec_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/data/datatest"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

func parallelApplier(t *testing.T, p *datatest.Plane) *exec.Applier {
	before := runtime.GOMAXPROCS(4)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
	applier := p.Exec.NewApplier(exec.FromMaster)
	applier.Workers = p.Workers
	return applier
}

func TestAReplicaEndsAlikeOnOneCoreAndOnSeveral(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var stream []byte
	for i := range 10_000 {
		lines := []string{fmt.Sprint("APPEND k", random.IntN(300), " ", i)}
		if random.IntN(500) == 0 {
			lines = [][]string{{"PING"}, {"MSET k1 a k2 b"}, {"MULTI", "DEL k3", "DEL k4", "EXEC"}, {"SELECT 0"}}[random.IntN(4)]
		}
		for _, line := range lines {
			stream = append(stream, datatest.Request(line).Raw...)
		}
	}
	serial, parallel := datatest.New(t), datatest.New(t)
	read := record(t, parallel)
	for _, applier := range []*exec.Applier{serial.Exec.NewApplier(exec.FromMaster), parallelApplier(t, parallel)} {
		for applied, end := 0, 0; applied < len(stream); {
			end = min(len(stream), end+random.IntN(100_000))
			n, err := applier.Apply(t.Context(), stream[applied:end])
			require.NoError(t, err)
			applied += n
		}
	}
	require.Equal(t, serial.Contents(), parallel.Contents())
	require.Equal(t, stream, read())
}

func TestAReplicasReaderNeverSeesALaterWriteWithoutAnEarlierOne(t *testing.T) {
	p := datatest.New(t)
	p.Stream.Activate()
	keys := strings.Fields("a b c d e f")
	var stream []byte
	for i := range 3000 {
		stream = append(stream, datatest.Request("APPEND "+keys[i%len(keys)]+" x").Raw...)
	}
	applier := parallelApplier(t, p)
	var applying sync.WaitGroup
	applying.Go(func() {
		for range 10 {
			_, err := applier.Apply(t.Context(), stream)
			assert.NoError(t, err)
		}
	})
	defer applying.Wait()
	for r, last := p.NewRunner(), 0; last < 10*3000/len(keys) && !t.Failed(); {
		last = 0
		for i := range keys {
			var length int
			_, err := fmt.Sscanf(datatest.Do(r, "STRLEN "+keys[len(keys)-1-i]), ":%d", &length)
			require.NoError(t, err)
			require.GreaterOrEqual(t, length, last)
			last = length
		}
	}
}

func TestAFailureAmongParallelCommandsLeavesTheOffsetAndSaysSo(t *testing.T) {
	p := datatest.New(t)
	p.Stream.Activate()
	stream := append(datatest.Request("SET text x").Raw, datatest.Request("INCR text").Raw...)
	for i := range 1000 {
		stream = append(stream, datatest.Request(fmt.Sprint("INCR k", i)).Raw...)
	}
	applied, err := parallelApplier(t, p).Apply(t.Context(), stream)
	require.ErrorIs(t, err, exec.ErrPartlyApplied)
	require.ErrorContains(t, err, `cannot apply "INCR"`)
	require.Zero(t, applied)
	require.Zero(t, p.Stream.Offset())
}

func TestAStretchWaitsForALockedKeyAndSkipsNothing(t *testing.T) {
	p := datatest.New(t)
	p.Stream.Activate()
	var stream []byte
	for i := range 1000 {
		stream = append(stream, datatest.Request(fmt.Sprint("INCR k", i)).Raw...)
	}
	key, unlocked := []byte("k500"), make(chan struct{})
	slot := hashslot.Of(key)
	p.Slots.Visit(slot, func() { p.Slots.At(slot).Lock(0, key, unlocked) })
	applier, done := parallelApplier(t, p), make(chan error, 1)
	go func() {
		_, err := applier.Apply(t.Context(), stream)
		done <- err
	}()
	require.Eventually(t, func() bool { return p.Stream.Offset() > 0 }, time.Minute, time.Millisecond)
	p.Slots.Visit(slot, func() { p.Slots.At(slot).Unlock(0, key) })
	close(unlocked)
	require.NoError(t, <-done)
	require.Len(t, p.Contents(), 1000)
}
