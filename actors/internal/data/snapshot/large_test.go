package snapshot_test

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/datatest"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/data/snapshot"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/keyspace/rdb/digest"
	"github.com/troupekv/troupe/plugins/bitmaps"
	"github.com/troupekv/troupe/plugins/hashes"
	"github.com/troupekv/troupe/plugins/lists"
	"github.com/troupekv/troupe/plugins/sets"
	"github.com/troupekv/troupe/plugins/sortedsets"
	"github.com/troupekv/troupe/plugins/streams"
	"github.com/troupekv/troupe/transport/resp"
)

// hugeCount elements with filler make a value huge, and longer than the sweep runs ahead.
const hugeCount = 9000

var filler = strings.Repeat("x", 120)

// largeTypes says how to fill, change and read a value at {k}. In a command, $ stands for
// an element's number, # for another number, % for most of the elements and @ for filler.
var largeTypes = map[string]struct {
	add  string
	then []string
	// changes touch a few elements, and upheavals many.
	changes, upheavals []string
	reads              []string
}{
	"hash": {
		add:  "HSET {k} $ @$",
		then: []string{"HSET {k} 1 @@@", "HSET {k} 2 @@@", "HSET {k} count 0"},
		changes: []string{
			"HSET {k} $ @#", "HSET {k} $ @@@#", "HSET {k} 1 @@@", "HDEL {k} $ 2", "HSET {k} new$ #", "HDEL {k} new$",
			"HINCRBY {k} count 1", "HSETNX {k} $ #", "HSET {k} @@@$ #", "HDEL {k} @@@$",
		},
		reads: []string{"HGETALL {k}"},
	},
	"timed hash": {
		add:  "HSETEX {k} PXAT 8000000000$ FIELDS 1 $ @$",
		then: []string{"HSET {k} 1 @@@"},
		changes: []string{
			"HSET {k} $ @#", "HDEL {k} $ 2", "HSETEX {k} PXAT 9000000000# FIELDS 1 new$ #", "HPEXPIREAT {k} 7000000000# FIELDS 2 $ 1",
			"HPERSIST {k} FIELDS 1 $", "HPEXPIREAT {k} 1 FIELDS 1 $",
		},
		reads: []string{"HLEN {k}"},
	},
	"set": {
		add:       "SADD {k} @$",
		changes:   []string{"SADD {k} @$ new$", "SREM {k} @$ new#", "SPOP {k} 3", "SMOVE {k} {k}other @$", "SADD {k} @@@$", "SREM {k} @@@$"},
		upheavals: []string{"SPOP {k} %", "SPOP {k} 99999", "SUNIONSTORE {k} {k} {k}other"},
		reads:     []string{"SMEMBERS {k}"},
	},
	"zset": {
		add:  "ZADD {k} $.1 @$",
		then: []string{"ZADD {k} inf top -inf bottom"},
		changes: []string{
			"ZADD {k} # @$", "ZADD {k} # new$", "ZREM {k} @$ new#", "ZREMRANGEBYSCORE {k} $ $.5", "ZPOPMAX {k}", "ZPOPMIN {k}",
			"ZINCRBY {k} -# @$", "ZADD {k} $.1 @$",
		},
		upheavals: []string{"ZREMRANGEBYRANK {k} $ #", "ZREMRANGEBYRANK {k} 0 -1", "ZPOPMAX {k} %", "ZPOPMIN {k} %", "ZRANGESTORE {k} {k} 1 -2"},
		reads:     []string{"DUMP {k}"},
	},
	"list": {
		add: "RPUSH {k} @$",
		changes: []string{
			"LPUSH {k} $", "RPUSH {k} $", "LPOP {k} 2", "RPOP {k} 2", "LSET {k} $ @#", "LREM {k} 0 @$", "LREM {k} -1 @$",
			"LINSERT {k} AFTER @$ #", "LINSERT {k} BEFORE @$ @@@", "LTRIM {k} 1 -2", "LMOVE {k} {k} LEFT RIGHT", "LMOVE {k} {k} RIGHT LEFT",
		},
		upheavals: []string{"LTRIM {k} $ -1", "LTRIM {k} 0 $", "LTRIM {k} 3 5", "RPOP {k} %", "LPOP {k} %"},
		reads:     []string{"DUMP {k}"},
	},
	"stream": {
		add: "XADD {k} $ f @$ n $",
		then: []string{
			"XGROUP CREATE {k} all 0", "XREADGROUP GROUP all a COUNT % STREAMS {k} >",
			"XGROUP CREATE {k} few 0", "XREADGROUP GROUP few b COUNT 20 STREAMS {k} >", "XDEL {k} 7 $", "XADD {k} $-1 other field",
		},
		changes: []string{
			"XADD {k} 99999-* f #", "XDEL {k} $", "XTRIM {k} MAXLEN %", "XACK {k} all $ #", "XCLAIM {k} all b 0 $ FORCE",
			"XREADGROUP GROUP few b COUNT 2 STREAMS {k} >", "XREADGROUP GROUP all a COUNT 1 STREAMS {k} $", "XAUTOCLAIM {k} all c 0 $ COUNT 3",
			"XGROUP SETID {k} few $", "XGROUP CREATE {k} g$ #", "XGROUP CREATECONSUMER {k} few c$",
		},
		upheavals: []string{
			"XTRIM {k} MAXLEN 0", "XTRIM {k} MINID ~ $", "XGROUP DELCONSUMER {k} all a", "XGROUP DESTROY {k} few", "XAUTOCLAIM {k} all d 0 0 COUNT $",
		},
		reads: []string{"XRANGE {k} - +", "XINFO GROUPS {k}", "XPENDING {k} all - + 99999", "XPENDING {k} few - + 99999"},
	},
	"string": {
		add:       "APPEND {k} @$",
		changes:   []string{"APPEND {k} #", "SETRANGE {k} $00 @@@#", "SETBIT {k} $000 1", "BITFIELD {k} INCRBY i33 $999 #"},
		upheavals: []string{"SETRANGE {k} %00 #", "SETRANGE {k} %000 #", "BITOP NOT {k} {k}", "SET {k} @"},
		reads:     []string{"GET {k}"},
	},
}

// largeNode is a data plane whose values have about count elements.
type largeNode struct {
	*datatest.Plane
	runner *exec.Runner
	random *rand.Rand
	count  int
}

func newLargeNode(t *testing.T) largeNode {
	p := datatest.New(t, hashes.New(), sets.New(), sortedsets.New(), lists.New(), streams.New(), bitmaps.New())
	return largeNode{p, p.NewRunner(), rand.New(rand.NewPCG(1, 2)), hugeCount}
}

func (n largeNode) run(command string, element int) string {
	command = strings.ReplaceAll(command, "$", strconv.Itoa(element))
	command = strings.ReplaceAll(command, "#", strconv.Itoa(n.random.IntN(n.count)))
	command = strings.ReplaceAll(command, "%", strconv.Itoa(n.count-n.count/50))
	return datatest.Do(n.runner, strings.ReplaceAll(command, "@", filler))
}

func (n largeNode) fill(t *testing.T, typ string) {
	for i := range n.count {
		n.run(largeTypes[typ].add, i+1)
	}
	for _, command := range append(largeTypes[typ].then, "PEXPIREAT {k} 9999999999999") {
		require.NotRegexp(t, "^-", n.run(command, n.count))
	}
}

func (n largeNode) runSome(commands []string, times int) {
	for ; times > 0 && len(commands) > 0; times-- {
		n.run(commands[n.random.IntN(len(commands))], n.random.IntN(n.count))
	}
}

func (n largeNode) change(typ string, times int) { n.runSome(largeTypes[typ].changes, times) }

// read digests what a client sees of the value, but for a table's order and the time since a delivery.
func (n largeNode) read(typ string) (seen []string) {
	if typ == "timed hash" {
		seen = append(seen, n.digest())
	}
	for _, command := range append(largeTypes[typ].reads, "PEXPIRETIME {k}") {
		lines := strings.Split(datatest.Do(n.runner, command), "\r\n")
		for i := 5; strings.HasPrefix(command, "XPENDING") && i+1 < len(lines); i += 7 {
			lines[i+1] = ""
		}
		if perElement := map[string]int{"hash": 4, "set": 2}[typ]; perElement > 0 {
			var elements []string
			for element := range slices.Chunk(lines[1:], perElement) {
				elements = append(elements, strings.Join(element, " "))
			}
			lines = slices.Sorted(slices.Values(elements))
		}
		seen = append(seen, fmt.Sprintf("%s: %d lines, %x", command, len(lines), sha256.Sum256([]byte(strings.Join(lines, "\n")))))
	}
	return seen
}

// digest covers what no single command reads: the expiries of fields.
func (n largeNode) digest() (text string) {
	n.runner.Begin()
	n.runner.Visit(hashslot.Of([]byte("k")), func(turn exec.Turn) {
		if stored := turn.Stored([]byte("{k}")); stored.Exists() {
			value, _ := n.Types.Reopen(stored)
			text = fmt.Sprint(digest.Value(value))
		}
	})
	_ = n.runner.End()
	return text
}

func (n largeNode) cut(t *testing.T, options snapshot.Options) *snapshot.Snapshot {
	options.Format = rdb.Own()
	cut, err := n.Snapshots.Take(options)
	require.NoError(t, err)
	t.Cleanup(cut.Close)
	return cut
}

type writerFunc func([]byte)

func (w writerFunc) Write(data []byte) (int, error) {
	w(data)
	return len(data), nil
}

// save calls meanwhile each time that some of the snapshot has been written, and returns a node that has loaded it.
func save(t *testing.T, cut *snapshot.Snapshot, meanwhile func()) largeNode {
	var file bytes.Buffer
	require.NoError(t, cut.WriteRDB(t.Context(), writerFunc(func(data []byte) {
		file.Write(data)
		meanwhile()
	})))
	loaded := newLargeNode(t)
	staged, err := loaded.Snapshots.Load(bufio.NewReader(&file), nil)
	require.NoError(t, err)
	require.NoError(t, loaded.runner.Install(staged, nil))
	return loaded
}

func allocatedBy(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestALargeValueIsSavedAsItWasWithoutBeingCopied(t *testing.T) {
	for typ, spec := range largeTypes {
		t.Run(typ, func(t *testing.T) {
			n := newLargeNode(t)
			n.fill(t, typ)
			first, atFirst := n.cut(t, snapshot.Options{}), n.read(typ)
			copied := allocatedBy(func() { n.run(spec.changes[0], 1) })
			assert.Less(t, int64(copied), n.Slots.Store.Used()/4)
			n.change(typ, 200)

			second, atSecond := n.cut(t, snapshot.Options{}), n.read(typ)
			require.NotEqual(t, atFirst, atSecond)
			assert.Equal(t, atFirst, save(t, first, func() {
				n.change(typ, 60)
				require.Equal(t, "+OK", n.run("RENAME {k} {k}2", 0))
				require.Equal(t, "+OK", n.run("RENAME {k}2 {k}", 0))
			}).read(typ))

			endings := []string{"ZREMRANGEBYRANK {k} 0 -1", "SPOP {k} 99999", "XTRIM {k} MAXLEN 0", "SET {k} " + strings.Repeat("@", n.count)}
			assert.Equal(t, atSecond, save(t, second, func() {
				if len(endings) > 0 {
					n.run(endings[0], 0)
					endings = endings[1:]
				}
			}).read(typ))
		})
	}
}

func TestAHugeValueIsImportedAndReplicatedInSteps(t *testing.T) {
	for typ := range largeTypes {
		t.Run(typ, func(t *testing.T) {
			source, target, replica := newLargeNode(t), newLargeNode(t), newLargeNode(t)
			source.fill(t, typ)
			var file bytes.Buffer
			require.NoError(t, source.cut(t, snapshot.Options{ForImport: true}).WriteRDB(t.Context(), &file))

			target.Stream.Activate()
			cursor, err := target.Stream.Open(0, func() int64 { return 0 })
			require.NoError(t, err)
			var slots cluster.SlotSet
			slots.Add(hashslot.Of([]byte("k")))
			require.NoError(t, target.Exec.Import(t.Context(), bufio.NewReader(&file), &slots, func() error { return nil }))
			var stream []byte
			for data, _ := cursor.Poll(); len(data) > 0; data, _ = cursor.Poll() {
				stream = append(stream, data...)
			}
			for rest := stream; len(rest) > 0; {
				_, size, err := (&resp.Parser{MaxBulk: len(stream)}).Next(rest, nil)
				require.NoError(t, err)
				require.Less(t, size, 64<<10)
				rest = rest[size:]
			}
			_, err = replica.Exec.NewApplier(exec.FromFile).Apply(t.Context(), stream)
			require.NoError(t, err)
			want := source.read(typ)
			assert.Equal(t, want, target.read(typ))
			assert.Equal(t, want, replica.read(typ))
		})
	}
}

func TestNoCommandWaitsForASnapshotThatIsNotBeingWritten(t *testing.T) {
	const keys, size = 1500, 30_000
	n := newLargeNode(t)
	for i := range keys {
		n.run(fmt.Sprint("SETRANGE {k}$ ", size, " old"), i)
	}
	cut := n.cut(t, snapshot.Options{})
	for i := range keys {
		require.Equal(t, "+OK", n.run("SET {k}$ new", i))
	}
	n.Gate.Exclusively(func() {})
	written := 0
	require.NoError(t, cut.WriteRDB(t.Context(), writerFunc(func(data []byte) { written += len(data) })))
	assert.Greater(t, written, keys*size)
}

func TestAFailedSnapshotLetsGoOfItsLargeValues(t *testing.T) {
	n := newLargeNode(t)
	n.fill(t, "hash")
	overwrite := func() {
		for i := range n.count {
			n.run("HSET {k} $ @$", i+1)
		}
	}
	usual := allocatedBy(overwrite)
	cut := n.cut(t, snapshot.Options{})
	n.change("hash", 10)
	_, closed := io.Pipe()
	require.NoError(t, closed.Close())
	require.ErrorIs(t, cut.WriteRDB(t.Context(), closed), io.ErrClosedPipe)
	require.Eventually(t, func() bool { return len(n.Workers.Running()) == 0 }, time.Minute, time.Millisecond)
	assert.Less(t, int64(allocatedBy(overwrite)-usual), n.Slots.Store.Used()/2, "nothing is copied any more")
}
