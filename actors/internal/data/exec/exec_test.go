package exec_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/datatest"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/transport/resp"
)

func TestGetAndSetAllocateNothing(t *testing.T) {
	p := datatest.New(t)
	p.Stream.Activate()
	r, reply := p.NewRunner(), resp.Writer{}
	batch := []exec.Request{datatest.Request("SET key value"), datatest.Request("SET timed value EX 100"), datatest.Request("GET key"), datatest.Request("GET missing")}
	run := func() {
		reply.Truncate(0)
		r.Begin()
		r.Prepare(batch)
		for i := range batch {
			r.Run(&batch[i], &reply)
		}
		_ = r.End()
	}
	require.Zero(t, testing.AllocsPerRun(100, run))
	require.Equal(t, "+OK\r\n+OK\r\n$5\r\nvalue\r\n$-1\r\n", string(reply.Bytes()))
}

func TestAWriteIsAcknowledgedOnlyUnderTheLease(t *testing.T) {
	p := datatest.New(t)
	r := p.NewRunner()
	answers := []bool{true, false, false, true}
	p.Exec.Lease = func(time.Time) (valid bool) {
		valid, answers = answers[0], answers[1:]
		return valid
	}
	require.Equal(t, exec.ErrLeaseLost.Error(), datatest.Do(r, "SET k 1"), "it ran out between the write and the reply")
	require.Equal(t, "-CLUSTERDOWN The cluster is down", datatest.Do(r, "SET k 2"))
	require.Equal(t, "$1\r\n1", datatest.Do(r, "GET k"))
}

func TestABatchThatOutlastsItsTenureAcknowledgesNoWrite(t *testing.T) {
	p := datatest.New(t)
	p.Stream.Activate()
	p.Watermark.Tenure().Require(commitlog.InSync{Alone: true})
	r, batch := p.NewRunner(), []exec.Request{datatest.Request("SET k 1"), datatest.Request("SET k 2")}
	r.Begin()
	r.Prepare(batch)
	require.Nil(t, r.Run(&batch[0], &resp.Writer{}))
	p.Watermark.EndTenure()
	p.Watermark.Tenure().Require(commitlog.InSync{Replicas: []string{"absent"}})
	require.Nil(t, r.Run(&batch[1], &resp.Writer{}))
	require.ErrorIs(t, r.End(), commitlog.ErrUncommitted)
}

func TestABatchThatOutlastsItsTenureReadsNothingOfTheNext(t *testing.T) {
	p := datatest.New(t)
	p.Stream.Activate()
	p.Watermark.Tenure().Require(commitlog.InSync{Alone: true})
	r, batch := p.NewRunner(), []exec.Request{datatest.Request("GET k"), datatest.Request("GET k")}
	r.Begin()
	r.Prepare(batch)
	require.Nil(t, r.Run(&batch[0], &resp.Writer{}))
	p.Watermark.EndTenure()
	p.Watermark.Tenure().Require(commitlog.InSync{Replicas: []string{"absent"}})
	p.SetView(new(*p.View()))
	datatest.Do(p.NewRunner(), "SET k uncommitted")
	pending := r.Run(&batch[1], &resp.Writer{})
	require.NotNil(t, pending)
	require.True(t, pending.Retry)
	require.NoError(t, r.End())
}

func TestTheOffsetStandsStillBehindAClosedGate(t *testing.T) {
	p := datatest.New(t)
	p.Stream.Activate()
	var writers sync.WaitGroup
	for i := range 4 {
		writers.Go(func() {
			for r := p.NewRunner(); datatest.Do(r, fmt.Sprint("INCR k", i%2)) != "waits"; {
			}
		})
	}
	r := p.NewRunner()
	for p.Stream.Offset() < 1000 {
		datatest.Do(r, "SET brief 1 EX 100")
	}
	datatest.Do(r, "SET brief 1 EX 100")
	defer p.Gate.Close(commitlog.Writes)()
	p.Gate.Drain()
	offset := p.Stream.Offset()
	writers.Wait()
	p.Exec.AdvanceClock(time.Hour)
	require.Equal(t, "$-1", datatest.Do(r, "GET brief"))
	require.False(t, r.ExpireSome(hashslot.Of([]byte("brief")), 10))
	_, appended := p.Exec.AppendControl("ping")
	require.False(t, appended)
	require.Equal(t, offset, p.Stream.Offset())
}

func TestAReplicaAppliesOnlyWholeTransactionsAndSkipsNothing(t *testing.T) {
	p := datatest.New(t)
	p.Stream.Activate()
	var stream []byte
	for _, line := range []string{"SELECT 0", "MULTI", "INCR a", "INCR b", "exec", "PING", "NOPE a", "INCR a"} {
		stream = append(stream, datatest.Request(line).Raw...)
	}
	applier, applied := p.Exec.NewApplier(exec.FromMaster), 0
	var err error
	for end := 0; err == nil; end++ {
		var n int
		n, err = applier.Apply(t.Context(), stream[applied:end])
		applied += n
		count := p.Slots.Count()
		require.Contains(t, []int64{0, 2}, count)
		require.EqualValues(t, applied, p.Stream.Offset())
	}
	require.ErrorContains(t, err, `unknown command "NOPE"`)
	require.Equal(t, map[string]string{"a": "1", "b": "1"}, p.Contents())
}

// BenchmarkCores shows how commands scale: run it with -cpu 1,2.
func BenchmarkCores(b *testing.B) {
	const keyCount = 1 << 20
	p := datatest.New(b)
	var keys [][]byte
	for i, r := 0, p.NewRunner(); i < keyCount; i++ {
		keys = append(keys, fmt.Appendf(nil, "key:%012d", i))
		datatest.Do(r, fmt.Sprintf("SET %s 0123456789abcdef", keys[i]))
	}
	run := func(format string, keyCount int) func(*testing.B) {
		return func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				r, reply, batch := p.NewRunner(), resp.Writer{}, make([]exec.Request, exec.BatchSize)
				for i := range batch {
					batch[i] = datatest.Request(fmt.Sprintf(format, keys[0]))
				}
				for pb.Next() {
					for i := range batch {
						for n, at := rand.IntN(keyCount), 15; at > 8; n, at = n/10, at-1 {
							batch[i].Args[1][at] = byte('0' + n%10)
						}
					}
					reply.Truncate(0)
					r.Begin()
					r.Prepare(batch)
					for i := range batch {
						r.Run(&batch[i], &reply)
					}
					_ = r.End()
				}
			})
			b.ReportMetric(float64(b.N*exec.BatchSize)/b.Elapsed().Seconds(), "commands/s")
		}
	}
	b.Run("GET", run("GET %s", keyCount))
	b.Run("SET", run("SET %s fedcba9876543210", keyCount))
	p.Stream.Activate()
	b.Run("SET-recorded", run("SET %s fedcba9876543210", keyCount))
	b.Run("SET-recorded-one-key", run("SET %s fedcba9876543210", 1))

	var stream []byte
	for range keyCount {
		stream = resp.AppendCommand(stream, []byte("SET"), keys[rand.IntN(keyCount)], []byte("fedcba9876543210"))
	}
	b.Run("SET-applied", func(b *testing.B) {
		const perRead = 4096
		applier, read := p.Exec.NewApplier(exec.FromMaster), len(stream)/keyCount*perRead
		applier.Workers = p.Workers
		for i := range b.N {
			_, err := applier.Apply(b.Context(), stream[i*read%len(stream):][:read])
			require.NoError(b, err)
		}
		b.ReportMetric(float64(b.N*perRead)/b.Elapsed().Seconds(), "commands/s")
	})
}

func TestAReplayedCommandMayHaveKeysOfSeveralSlots(t *testing.T) {
	p := datatest.New(t)
	_, err := p.Exec.NewApplier(exec.FromFile).Apply(t.Context(), slices.Concat(datatest.Request("MSET a 1 b 2").Raw, datatest.Request("RENAME a c").Raw))
	require.NoError(t, err)
	require.Equal(t, map[string]string{"b": "2", "c": "1"}, p.Contents())
}

func TestAnApplierThatWaitsHasToldTheReadersOfWhatItApplied(t *testing.T) {
	p := datatest.New(t)
	p.Stream.Activate()
	cursor, err := p.Stream.Open(0, func() int64 { return 0 })
	require.NoError(t, err)
	_, err = cursor.Poll()
	require.NoError(t, err)
	key, unlocked := []byte("b"), make(chan struct{})
	slot := hashslot.Of(key)
	p.Slots.Visit(slot, func() { p.Slots.At(slot).Lock(0, key, unlocked) })
	done := make(chan error, 1)
	go func() {
		_, err := p.Exec.NewApplier(exec.FromMaster).Apply(t.Context(), slices.Concat(datatest.Request("SET a 1").Raw, datatest.Request("SET b 1").Raw))
		done <- err
	}()
	require.Eventually(t, func() bool { return len(cursor.Ready()) > 0 }, 10*time.Second, time.Millisecond)
	p.Slots.Visit(slot, func() { p.Slots.At(slot).Unlock(0, key) })
	close(unlocked)
	require.NoError(t, <-done)
}
