package exec_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/datatest"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// runBatch runs commands as one pipeline, and returns their replies.
func runBatch(t *testing.T, r *exec.Runner, lines ...string) string {
	batch, reply := make([]exec.Request, len(lines)), resp.Writer{}
	for i, line := range lines {
		batch[i] = datatest.Request(line)
	}
	r.Begin()
	r.Prepare(batch)
	for i := range batch {
		assert.Nil(t, r.Run(&batch[i], &reply))
	}
	assert.NoError(t, r.End())
	return string(reply.Bytes())
}

// record activates the stream, and returns a function that reads all that has entered it.
func record(t *testing.T, p *datatest.Plane) (read func() []byte) {
	p.Stream.Activate()
	cursor, err := p.Stream.Open(p.Stream.Offset(), func() int64 { return 0 })
	require.NoError(t, err)
	return func() (all []byte) {
		for {
			data, err := cursor.Poll()
			if require.NoError(t, err); len(data) == 0 {
				return all
			}
			all = append(all, data...)
		}
	}
}

func TestPipelinesThatShareSlotsEnterTheStreamInTheOrderOfTheirTurns(t *testing.T) {
	master := datatest.New(t)
	read := record(t, master)
	var clients sync.WaitGroup
	for client := range 4 {
		clients.Go(func() {
			random, r := rand.New(rand.NewPCG(1, uint64(client))), master.NewRunner()
			for range 200 {
				lines := make([]string, exec.BatchSize)
				for i := range lines {
					key := fmt.Sprint("{", random.IntN(40), "}")
					lines[i] = []string{
						fmt.Sprint("APPEND ", key, " ", client), fmt.Sprint("APPEND ", key, " ", i), "GET " + key,
						"COPY " + key + " copy" + key + " REPLACE", "SET large" + key + " " + strings.Repeat("x", 5000),
					}[random.IntN(5)]
				}
				runBatch(t, r, lines...)
			}
		})
	}
	clients.Wait()
	replica, stream := datatest.New(t), read()
	applied, err := replica.Exec.NewApplier(exec.FromMaster).Apply(t.Context(), stream)
	require.NoError(t, err)
	require.Len(t, stream, applied)
	require.Equal(t, master.Contents(), replica.Contents())
}

func TestAReadOfAPipelinesWriteWaitsForItsPosition(t *testing.T) {
	p := datatest.New(t)
	p.Stream.Activate()
	p.Watermark.Tenure().Require(commitlog.InSync{Replicas: []string{"absent"}})
	writer, reader := p.NewRunner(), p.NewRunner()
	runBatch(t, writer, "GET a", "GET b") // A slot's actor is busy when it has just started.
	p.Gate.Drain()
	require.Equal(t, ":1\r\n$1\r\n1\r\n:1\r\n", runBatch(t, writer, "APPEND a 1", "GET a", "APPEND b 2"))
	require.Equal(t, p.Stream.Offset(), writer.Ticket().Position)
	for i, key := range []string{"a", "b"} {
		datatest.Do(reader, "GET "+key)
		require.GreaterOrEqual(t, reader.Ticket().Position, int64((i+1)*len(datatest.Request("APPEND a 1").Raw)))
	}
}

func TestAPanicAmongOrdersLeavesNoSlotClaimed(t *testing.T) {
	p := datatest.New(t, commands{{
		Name: "faulty", Arity: 2, Keys: plugins.FirstKey(plugins.RO), Run: func(plugins.Call) error { return nil },
		FlagsFor: func([][]byte) plugins.Flags { panic("a mistake") },
	}})
	p.Stream.Activate()
	runBatch(t, p.NewRunner(), "GET a")
	box := &p.Slots.At(hashslot.Of([]byte("a"))).Mailbox
	require.Eventually(t, box.Idle, time.Minute, time.Millisecond)
	require.Panics(t, func() {
		_ = p.Exec.Do(t.Context(), nil, new(resp.Writer), exec.Order{Args: datatest.Request("INCR a").Args}, exec.Order{Args: datatest.Request("FAULTY b").Args})
	})
	if !assert.True(t, box.Idle()) {
		box.Release()
	}
	require.Positive(t, p.Stream.Offset())
}

func TestARunnerThatForgetsKeepsNoBuffers(t *testing.T) {
	p := datatest.New(t)
	p.Stream.Activate()
	lines := slices.Repeat([]string{"SET k " + strings.Repeat("x", 4000)}, exec.BatchSize)
	lines[0] = "SET k " + strings.Repeat("x", 60_000) + " EX 100"
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	runners := make([]*exec.Runner, 64)
	for i := range runners {
		runners[i] = p.NewRunner()
		runBatch(t, runners[i], lines...)
		runners[i].Forget()
	}
	with := heap()
	clear(runners)
	require.Less(t, (with-heap())/int64(len(runners)), int64(16<<10))
	runtime.KeepAlive(runners)
}
