package engine

import (
	"bufio"
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/keys"
	"github.com/troupekv/troupe/plugins/setting"
	stringsplugin "github.com/troupekv/troupe/plugins/strings"
	"github.com/troupekv/troupe/transport/resp"
)

// host is the little of a node that the data plugins use.
type host struct{ plugins.Host }

func (host) MaxBulkLen() int64 { return 1 << 30 }

// newEngine returns a master of all slots, with strings, keys and any further plugins, and no network.
func newEngine(t testing.TB, further ...plugins.Plugin) *Engine {
	e := New(Options{
		Logger: hclog.NewNullLogger(), Commands: &command.Table{}, Types: &Types{},
		BacklogSize: setting.NewInt(1<<20, 0, math.MaxInt64), AllowReadsWhenDown: setting.NewBool(false),
		Lease: func(time.Time) bool { return true }, Unreplaced: func(time.Time) <-chan struct{} { return nil },
		Fatal: func(err error) { t.Error(err) },
	})
	t.Cleanup(e.Close)
	e.Hooks.SlowAfter.Store(math.MaxInt64)
	unused := func(plugins.Call) error { return nil }
	require.NoError(t, e.Commands.Add("test", plugins.Command{Name: "multi", Arity: 1, Run: unused}, plugins.Command{Name: "exec", Arity: 1, Run: unused}))
	for _, p := range append([]plugins.Plugin{stringsplugin.New(), keys.New()}, further...) {
		m := p.Manifest()
		require.NoError(t, e.Commands.Add(m.Name, m.Commands...))
		require.NoError(t, e.Types.Add(m.Name, m.Types...))
		if starter, ok := p.(plugins.Starter); ok {
			require.NoError(t, starter.Start(host{}))
		}
	}
	e.SetView(cluster.NewView(cluster.Layout{
		Nodes: []*cluster.Node{{ID: "me", Flags: cluster.Myself | cluster.Master}}, Up: true,
		Ranges: []cluster.Range{{Last: hashslot.Count - 1, Owner: "me"}},
	}))
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	var spawning sync.Mutex
	e.SetSpawner(func(slot int) {
		spawning.Lock()
		defer spawning.Unlock()
		if !e.Spawned(slot) {
			system.Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
				if r, ok := ctx.Message().(*Runner); ok {
					r.Turn()
				}
			}, actor.WithMailbox(func() actor.Mailbox { return e.Mailbox(slot) })))
		}
	})
	return e
}

func request(line string) Request {
	raw := resp.AppendCommand(nil, strings.Fields(line)...)
	args, _, _ := new(resp.Parser).Next(raw, nil)
	return Request{Args: args, Raw: raw}
}

func do(r *Runner, line string) string {
	batch, reply := []Request{request(line)}, resp.Writer{}
	r.Begin()
	r.Prepare(batch)
	if r.Run(&batch[0], &reply) != nil {
		return "waits"
	}
	if err := r.End(); err != nil {
		return err.Error()
	}
	return strings.TrimSpace(string(reply.Bytes()))
}

func contents(e *Engine) map[string]string {
	r, all := e.NewRunner(Client{}), map[string]string{}
	r.Begin()
	(&call{runner: r}).Keyspace().Scan(0, math.MaxInt, func(v plugins.Value) { all[string(v.Key())] = string(v.Bytes()) })
	return all
}

func TestASlotFillsOneCacheLine(t *testing.T) {
	_, size := newEngine(t).slotLayout()
	require.LessOrEqual(t, size, uintptr(64))
}

func TestGetAndSetAllocateNothing(t *testing.T) {
	e := newEngine(t)
	e.Stream.Activate()
	r, reply := e.NewRunner(Client{Identity: nobody{}}), resp.Writer{}
	batch := []Request{request("SET key value"), request("SET timed value EX 100"), request("GET key"), request("GET missing")}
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
	e := newEngine(t)
	r := e.NewRunner(Client{Identity: nobody{}})
	answers := []bool{true, false, false, true}
	e.Lease = func(time.Time) (valid bool) {
		valid, answers = answers[0], answers[1:]
		return valid
	}
	require.Equal(t, ErrLeaseLost.Error(), do(r, "SET k 1"), "it ran out between the write and the reply")
	require.Equal(t, "-"+string(errClusterDown), do(r, "SET k 2"))
	require.Equal(t, "$1\r\n1", do(r, "GET k"))
}

func TestABatchThatOutlastsItsTenureAcknowledgesNoWrite(t *testing.T) {
	e := newEngine(t)
	e.Stream.Activate()
	e.Watermark.Tenure().Require(commitlog.InSync{Alone: true})
	r, batch := e.NewRunner(Client{Identity: nobody{}}), []Request{request("SET k 1"), request("SET k 2")}
	r.Begin()
	r.Prepare(batch)
	require.Nil(t, r.Run(&batch[0], &resp.Writer{}))
	e.Watermark.EndTenure()
	e.Watermark.Tenure().Require(commitlog.InSync{Replicas: []string{"absent"}})
	require.Nil(t, r.Run(&batch[1], &resp.Writer{}))
	require.ErrorIs(t, r.End(), commitlog.ErrUncommitted)
}

func TestTheOffsetStandsStillBehindAClosedGate(t *testing.T) {
	e := newEngine(t)
	e.Stream.Activate()
	var writers sync.WaitGroup
	for i := range 4 {
		writers.Go(func() {
			for r := e.NewRunner(Client{}); do(r, fmt.Sprint("INCR k", i%2)) != "waits"; {
			}
		})
	}
	r := e.NewRunner(Client{})
	for e.Stream.Offset() < 1000 {
		do(r, "SET brief 1 EX 100")
	}
	do(r, "SET brief 1 EX 100")
	defer e.Gate.Close(commitlog.Writes)()
	e.Gate.Drain()
	offset := e.Stream.Offset()
	writers.Wait()
	e.AdvanceClock(time.Hour)
	require.Equal(t, "$-1", do(r, "GET brief"))
	require.False(t, r.ExpireSome(hashslot.Of([]byte("brief")), 10))
	_, appended := e.AppendControl("ping")
	require.False(t, appended)
	require.Equal(t, offset, e.Stream.Offset())
}

func TestASnapshotThatAStopCutsShortFails(t *testing.T) {
	e := newEngine(t)
	do(e.NewRunner(Client{}), "SET k 1")
	snapshot, err := e.Snapshot(SnapshotOptions{Version: rdb.Version11})
	require.NoError(t, err)
	defer snapshot.Close()
	e.Stop()
	require.ErrorIs(t, snapshot.WriteRDB(t.Context(), new(bytes.Buffer)), errStopping)
}

func TestOverlappingSnapshotsHoldTheirCutAndTheStreamTheRest(t *testing.T) {
	e, random := newEngine(t), rand.New(rand.NewPCG(1, 1))
	r := e.NewRunner(Client{})
	write := func(count int) {
		for range count {
			tag, a, b := random.IntN(3), random.IntN(600), random.IntN(600)
			formats := []string{"APPEND {%d}%d %d", "SET {%d}%d %d", "DEL {%d}%d {%[1]d}%[3]d", "RENAME {%d}%d {%[1]d}%[3]d"}
			do(r, fmt.Sprintf(formats[random.IntN(len(formats))], tag, a, b))
		}
	}
	type cut struct {
		snapshot *Snapshot
		data     map[string]string
		stream   *commitlog.Cursor
		file     bytes.Buffer
	}
	for range 3 { // Later rounds would trip over marks that earlier ones left.
		var cuts []*cut
		for range 2 {
			write(1000)
			snapshot, err := e.Snapshot(SnapshotOptions{Version: rdb.Version11, Record: true})
			require.NoError(t, err)
			stream, err := e.Stream.Open(snapshot.Offset, func() int64 { return 0 })
			require.NoError(t, err)
			cuts = append(cuts, &cut{snapshot: snapshot, data: contents(e), stream: stream})
		}
		var saving sync.WaitGroup
		for _, c := range cuts {
			saving.Go(func() {
				defer c.snapshot.Close()
				if err := c.snapshot.WriteRDB(t.Context(), &c.file); err != nil {
					t.Error(err)
				}
			})
		}
		write(1000)
		saving.Wait()
		for _, c := range cuts {
			copied := newEngine(t)
			staged, err := copied.Load(bufio.NewReader(&c.file), nil)
			require.NoError(t, err)
			require.NoError(t, staged.Commit(copied.NewRunner(Client{}), nil))
			require.True(t, maps.Equal(c.data, contents(copied)), "the snapshot is the data at its cut")
			var rest []byte
			for data, _ := c.stream.Poll(); len(data) > 0; data, _ = c.stream.Poll() {
				rest = append(rest, data...)
			}
			_, err = copied.NewApplier(FromFile).Apply(t.Context(), rest)
			require.NoError(t, err)
			require.True(t, maps.Equal(contents(e), contents(copied)), "the stream leads on from it")
		}
	}
}

func TestAReplicaAppliesOnlyWholeTransactionsAndSkipsNothing(t *testing.T) {
	e := newEngine(t)
	e.Stream.Activate()
	var stream []byte
	for _, line := range []string{"SELECT 0", "MULTI", "INCR a", "INCR b", "exec", "PING", "NOPE a", "INCR a"} {
		stream = append(stream, request(line).Raw...)
	}
	applier, applied := e.NewApplier(FromMaster), 0
	var err error
	for end := 0; err == nil; end++ {
		var n int
		n, err = applier.Apply(t.Context(), stream[applied:end])
		applied += n
		count, _ := e.Count()
		require.Contains(t, []int64{0, 2}, count)
		require.EqualValues(t, applied, e.Stream.Offset())
	}
	require.ErrorContains(t, err, `unknown command "NOPE"`)
	require.Equal(t, map[string]string{"a": "1", "b": "1"}, contents(e))
}

// BenchmarkCores shows how commands scale: run it with -cpu 1,2.
func BenchmarkCores(b *testing.B) {
	const keyCount = 1 << 20
	e := newEngine(b)
	var keys [][]byte
	for i, r := 0, e.NewRunner(Client{}); i < keyCount; i++ {
		keys = append(keys, fmt.Appendf(nil, "key:%012d", i))
		do(r, fmt.Sprintf("SET %s 0123456789abcdef", keys[i]))
	}
	run := func(format string) func(*testing.B) {
		return func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				r, reply, batch := e.NewRunner(Client{}), resp.Writer{}, make([]Request, BatchSize)
				for i := range batch {
					batch[i] = request(fmt.Sprintf(format, keys[0]))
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
			b.ReportMetric(float64(b.N*BatchSize)/b.Elapsed().Seconds(), "commands/s")
		}
	}
	b.Run("GET", run("GET %s"))
	b.Run("SET", run("SET %s fedcba9876543210"))
	e.Stream.Activate()
	b.Run("SET-recorded", run("SET %s fedcba9876543210"))
}

func TestAReplayedCommandMayHaveKeysOfSeveralSlots(t *testing.T) {
	e := newEngine(t)
	_, err := e.NewApplier(FromFile).Apply(t.Context(), slices.Concat(request("MSET a 1 b 2").Raw, request("RENAME a c").Raw))
	require.NoError(t, err)
	require.Equal(t, map[string]string{"b": "2", "c": "1"}, contents(e))
}
