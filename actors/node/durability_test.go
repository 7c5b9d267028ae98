package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/persistence"
	"github.com/troupekv/troupe/plugins"
	keysplugin "github.com/troupekv/troupe/plugins/keys"
	stringsplugin "github.com/troupekv/troupe/plugins/strings"
)

// diskNode is a cluster of one that keeps its data on a memoryDisk or, if that is nil, in its dir.
type diskNode struct {
	*Node
	t      *testing.T
	client *redis.Client
}

// diskHost is what outlasts a diskNode's restarts: its nodes.conf.
type diskHost struct {
	t         *testing.T
	dir, boot string
}

func newDiskHost(t *testing.T) diskHost { return diskHost{t, t.TempDir(), "booted"} }

func (h diskHost) options(disk *memoryDisk, flags string) Options {
	listen := func() net.Listener {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(h.t, err)
		return listener
	}
	return Options{
		Args:    append([]string{"--dir", h.dir, "--cluster-transport", "tcp", "--save", ""}, strings.Fields(flags)...),
		Plugins: []plugins.Plugin{stringsplugin.New(), keysplugin.New()}, Log: io.Discard, Listener: listen(), BusListener: listen(),
		BootID: h.boot,
		tunePersistence: func(o *persistence.Options) {
			if o.Second = 5 * time.Millisecond; disk != nil {
				o.FS, o.Dir = disk, diskRoot
			}
		},
	}
}

func (h diskHost) connect(addr string) *redis.Client {
	return redis.NewClient(&redis.Options{Addr: addr, Protocol: 2, DisableIdentity: true, MaxRetries: -1, ReadTimeout: time.Minute})
}

func (h diskHost) tryStart(disk *memoryDisk, flags string) (*diskNode, error) {
	n, err := Start(h.options(disk, flags))
	if err != nil {
		return nil, err
	}
	d := &diskNode{n, h.t, h.connect(n.Addr())}
	h.t.Cleanup(d.kill)
	if !n.data.View().Serves(0) {
		d.must("cluster addslotsrange 0 16383")
	}
	d.await(func() bool { _, err := d.do("exists k"); return err == nil })
	return d, nil
}

func (h diskHost) start(disk *memoryDisk, flags string) *diskNode {
	d, err := h.tryStart(disk, flags)
	require.NoError(h.t, err, disk)
	return d
}

func (d *diskNode) kill() {
	if d.Node != nil {
		d.client.Close()
		d.Close()
		d.Node = nil // Hundreds of nodes wait for one test's clean-up.
	}
}

func (d *diskNode) do(command string) (any, error) {
	var args []any
	for word := range strings.FieldsSeq(command) {
		args = append(args, word)
	}
	reply, err := d.client.Do(context.Background(), args...).Result()
	if errors.Is(err, redis.Nil) {
		err = nil
	}
	return reply, err
}

// begin sends a command whose reply may be held.
func (d *diskNode) begin(command string) <-chan error {
	outcome := make(chan error, 1)
	go func() {
		_, err := d.do(command)
		outcome <- err
	}()
	return outcome
}

func (d *diskNode) must(command string) any {
	d.t.Helper()
	reply, err := d.do(command)
	require.NoError(d.t, err, command)
	return reply
}

func (d *diskNode) await(condition func() bool) {
	d.t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		require.True(d.t, time.Now().Before(deadline), "the condition never held")
	}
}

func (d *diskNode) field(name string) string {
	return regexp.MustCompile(`(?m)^` + name + `:(.*)\r`).FindStringSubmatch(d.must("info persistence").(string))[1]
}

func (d *diskNode) awaitField(name, value string) {
	d.t.Helper()
	d.await(func() bool { return d.field(name) == value })
}

// count raises two counters in one transaction.
func (d *diskNode) count() (int64, error) {
	ctx := context.Background()
	tx := d.client.TxPipeline()
	first := tx.Incr(ctx, "{c}1")
	tx.Incr(ctx, "{c}2")
	_, err := tx.Exec(ctx)
	return first.Val(), err
}

func (d *diskNode) counted() (n int64) {
	d.t.Helper()
	both := d.must("mget {c}1 {c}2").([]any)
	require.Equal(d.t, both[0], both[1], "half a transaction")
	_, _ = fmt.Sscan(fmt.Sprint(both[0]), &n) // A missing key counts as 0.
	return n
}

const (
	syncedAlways = "--appendonly yes --appendfsync always"
	syncedAuto   = "--appendonly yes"
	syncedLater  = "--appendonly yes --appendfsync everysec"
	firstLog     = diskRoot + "/appendonlydir/appendonly.aof.1.incr.aof"
	snapshotFile = diskRoot + "/dump.rdb"
)

// liveThrough writes before, during and after a rewrite, until each write has been acknowledged.
func (d *diskNode) liveThrough(acknowledged *atomic.Int64) {
	write := func() {
		d.await(func() bool {
			n, err := d.count()
			if err == nil {
				acknowledged.Store(n)
			}
			return err == nil
		})
	}
	write()
	_, _ = d.do("bgrewriteaof") // A repair may be running already.
	write()
	d.awaitField("aof_rewrite_in_progress", "0")
	write()
}

func TestACrashAtAnyPointKeepsEveryAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	for flags, crashes := range map[string][]crashKind{
		syncedAlways: {processKilled, powerLost, powerLostAfterRenames},
		syncedAuto:   {powerLost},
		syncedLater:  {processKilled},
	} {
		type remains struct {
			disk         *memoryDisk
			acknowledged int64
		}
		var mu sync.Mutex
		var acknowledged atomic.Int64
		host, disk, all := newDiskHost(t), newMemoryDisk(), map[string]remains{}
		record := func(string, string) error {
			mu.Lock()
			defer mu.Unlock()
			for _, crash := range crashes {
				before := acknowledged.Load()
				left := disk.after(crash)
				// One sample is enough of the states that differ only in a temporary file.
				files := left.dataFiles()
				maps.DeleteFunc(files, func(path, _ string) bool { return strings.Contains(path, "/temp-") })
				all[fmt.Sprint(files)] = remains{left, before}
			}
			return nil
		}
		disk.intercept(record)
		live := host.start(disk, flags)
		live.liveThrough(&acknowledged)
		require.NoError(t, record("", ""))
		live.kill()

		for _, left := range all {
			files := left.disk.String()
			restarted := host.start(left.disk, flags)
			require.GreaterOrEqual(t, restarted.counted(), left.acknowledged, files)
			restarted.kill()
		}
	}
}

func TestEachFileOperationFailsInTurn(t *testing.T) {
	t.Parallel()
	host := newDiskHost(t)
	for turn := int64(1); ; turn++ {
		var operations, acknowledged atomic.Int64
		disk := newMemoryDisk()
		disk.intercept(func(operation, path string) error {
			if operation != "stat" && operation != "close" && operations.Add(1) == turn {
				t.Logf("failing %s %s", operation, path)
				return syscall.EIO
			}
			return nil
		})
		live, err := host.tryStart(disk, syncedAlways)
		if err != nil {
			require.ErrorIs(t, err, syscall.EIO)
			host.start(disk, syncedAlways).kill()
			continue
		}
		live.liveThrough(&acknowledged)
		left, reached := disk.after(powerLost), operations.Load()
		live.kill()
		restarted := host.start(left, syncedAlways)
		require.Equal(t, acknowledged.Load(), restarted.counted())
		restarted.kill()
		if reached < turn {
			return
		}
	}
}

func TestALoadFailsRatherThanLoseData(t *testing.T) {
	t.Parallel()
	host, saved := newDiskHost(t), newMemoryDisk()
	live := host.start(saved, syncedAlways)
	live.liveThrough(new(atomic.Int64))
	live.kill()
	for path, data := range saved.files() {
		if strings.HasSuffix(path, ".incr.aof") {
			saved.put(path, data+"*2\r\n$3")
		}
	}
	for turn, operations := int64(1), new(atomic.Int64); turn == 1 || operations.Swap(0) >= turn-1; turn++ {
		disk := saved.after(processKilled)
		disk.intercept(func(string, string) error {
			if operations.Add(1) == turn {
				return syscall.EIO
			}
			return nil
		})
		live, err := host.tryStart(disk, syncedAlways)
		if err != nil {
			live = host.start(disk, syncedAlways)
		}
		require.EqualValues(t, 3, live.counted(), "turn %d", turn)
		live.kill()
	}
}

func failing(operation string, cause error) func(string, string) error {
	return func(attempted, _ string) error {
		if attempted == operation {
			return cause
		}
		return nil
	}
}

func TestWritesAreRefusedWhileTheLogFails(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{syncedAlways, syncedAuto, syncedLater} {
		for operation, cause := range map[string]error{"write": syscall.ENOSPC, "sync": syscall.EIO} {
			host, disk := newDiskHost(t), newMemoryDisk()
			live := host.start(disk, flags)
			conn := live.client.Conn()
			setAndSync := func(key string) {
				require.NoError(t, conn.Set(t.Context(), key, 1, 0).Err())
				assert.Equal(t, []any{int64(1), int64(0)}, conn.Do(t.Context(), "waitaof", 1, 0, 0).Val())
			}
			setAndSync("earlier") // Or its sync could fail before the next write has come.
			disk.intercept(failing(operation, cause))
			first := live.begin("set first 1")
			live.awaitField("aof_last_write_status", "err")
			_, err := live.do("set refused 1")
			require.ErrorContains(t, err, "MISCONF")
			require.ErrorContains(t, err, cause.Error())
			assert.Equal(t, "1", live.must("get earlier"))
			if operation == "write" {
				assert.Empty(t, first, "the reply is held while the write is tried again")
			} else if flags != syncedLater {
				assert.ErrorIs(t, <-first, io.EOF, "the connection closes once a repair has failed")
			}

			disk.intercept(nil)
			live.awaitField("aof_last_write_status", "ok")
			if operation == "write" {
				assert.NoError(t, <-first)
			}
			setAndSync("last")
			left := disk.after(powerLost)
			live.kill()
			assert.ElementsMatch(t, []any{"earlier", "first", "last"}, host.start(left, flags).must("keys *"))
		}
	}
}

func TestConcurrentClientsShareASync(t *testing.T) {
	t.Parallel()
	const clients = 8
	disk := newMemoryDisk()
	live := newDiskHost(t).start(disk, syncedAlways)
	var syncs, replies atomic.Int64
	release := make(chan struct{})
	disk.intercept(func(operation, path string) error {
		if operation == "sync" && path == firstLog {
			syncs.Add(1)
			<-release
		}
		return nil
	})
	var writers sync.WaitGroup
	for range clients {
		writers.Go(func() {
			_, err := live.do("incr n")
			assert.NoError(t, err)
			replies.Add(1)
		})
	}
	live.await(func() bool { return live.field("rdb_changes_since_last_save") == fmt.Sprint(clients) })
	assert.Zero(t, replies.Load())
	close(release)
	writers.Wait()
	assert.LessOrEqual(t, syncs.Load(), int64(3))
}

func TestWritesGoOnDuringASync(t *testing.T) {
	t.Parallel()
	disk := newMemoryDisk()
	live := newDiskHost(t).start(disk, syncedLater)
	syncing, release := holdFirstOn(t, disk, "sync", firstLog)
	live.must("set before 1")
	<-syncing
	live.must("set during 1")
	assert.Contains(t, disk.files()[firstLog], "during")
	release()
}

func TestAutoSyncsBeforeTheReplyOnlyWhileAlone(t *testing.T) {
	t.Parallel()
	disk := newMemoryDisk()
	live := newDiskHost(t).start(disk, syncedAuto)
	syncing, release := holdFirstOn(t, disk, "sync", firstLog)
	alone := live.begin("set k 1")
	<-syncing
	live.must("ping")
	assert.Empty(t, alone)
	live.data.Watermark.Tenure().Require(commitlog.InSync{})
	assert.NoError(t, <-alone)
	release()
}

func TestTurningTheLogOnHoldsNoReply(t *testing.T) {
	t.Parallel()
	disk := newMemoryDisk()
	live := newDiskHost(t).start(disk, "--appendfsync always")
	rewriting, release := holdFirst(t, disk, "open")
	live.must("config set appendonly yes")
	<-rewriting
	live.must("set k v")
	assert.NotContains(t, disk.files(), markerFile)
	release()
	live.awaitMarker(disk, commitlog.Synced)
}

func TestAShutdownLetsHeldRepliesLeave(t *testing.T) {
	t.Parallel()
	disk := newMemoryDisk()
	live := newDiskHost(t).start(disk, syncedAlways)
	syncing, release := holdFirstOn(t, disk, "sync", firstLog)
	held := live.begin("set k v")
	<-syncing
	live.await(func() bool { return strings.Contains(live.must("info").(string), "replies_held:1") })
	live.begin("shutdown")
	live.await(func() bool { return live.data.Gate.Closed() != 0 })
	release()
	require.NoError(t, live.Err())
	live.Close()
	assert.NoError(t, <-held)
}

func TestATruncatedLogLoadsItsWholeTransactions(t *testing.T) {
	t.Parallel()
	host, saved := newDiskHost(t), newMemoryDisk()
	live := host.start(saved, syncedAlways)
	_, err := live.count()
	require.NoError(t, err)
	saved = saved.after(processKilled)
	live.kill()
	log := saved.files()[firstLog]
	// The reader's own test cuts at every length; a start is too slow for that.
	for _, size := range []int{0, 1, strings.Index(log, "*"), strings.Index(log, "{c}2"), len(log) - len("*1\r\n$4\r\nEXEC\r\n"), len(log) - 1} {
		disk := saved.after(processKilled)
		disk.put(firstLog, log[:size])
		for want := range int64(2) {
			live = host.start(disk, syncedAlways)
			require.Equal(t, want, live.counted(), "cut at %d", size)
			_, err = live.count()
			require.NoError(t, err)
			live.kill()
		}
	}
}

func TestDamageStopsTheStartAndChangesNothing(t *testing.T) {
	t.Parallel()
	const dir, set = diskRoot + "/appendonlydir/", "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$1\r\nv\r\n"
	const manifest = dir + "appendonly.aof.manifest"
	logs := func(contents ...string) map[string]string {
		files := map[string]string{}
		for i, content := range contents {
			files[manifest] += fmt.Sprintf("file log%d seq %d type i\n", i, i+1)
			files[fmt.Sprint(dir, "log", i)] = content
		}
		return files
	}
	host := newDiskHost(t)
	for want, files := range map[string]map[string]string{
		"log0: at offset 27: expected '*', found 'x'":                logs(set + "x" + set),
		"log1: at offset 33: unknown command \"NOPE\"":               logs(set, "#TS:\r\n"+set+"*1\r\n$4\r\nNOPE\r\n"),
		"it is in database 1, and this node has cluster-databases 1": logs("*2\r\n$6\r\nSELECT\r\n$1\r\n1\r\n" + set),
		"after offset 27, and it is not the last file":               logs(set+"*3", set),
		"after offset 27; set aof-load-truncated yes":                logs(set+"*3", ""),
		"gone: file does not exist":                                  {manifest: "file gone seq 1 type b"},
		"appendonly.aof.manifest is missing":                         {firstLog: set},
		"dump.rdb: at offset 18: wrong RDB checksum":                 {snapshotFile: "REDIS0011\xff12345678"},
		`dump.rdb: key "k", before offset 13: `:                      {snapshotFile: "REDIS0011\x01\x01k\x01\x01v"},
		"x.base.rdb: reading the RDB header: unexpected E":           {manifest: "file x.base.rdb seq 1 type b", dir + "x.base.rdb": ""},
	} {
		disk := diskWith(files)
		_, err := host.tryStart(disk, "--appendonly yes --aof-load-truncated no --save 1 0")
		assert.ErrorContains(t, err, want)
		assert.Equal(t, files, disk.files())
	}
}

func TestTheLogIsRewrittenWhenItHasGrown(t *testing.T) {
	t.Parallel()
	host, disk := newDiskHost(t), newMemoryDisk()
	live := host.start(disk, "--appendonly yes --auto-aof-rewrite-min-size 2kb")
	var writes int64
	for live.field("aof_rewrites") < "3" {
		_, err := live.count()
		require.NoError(t, err)
		writes++
	}
	live.must("config set auto-aof-rewrite-percentage 0")
	live.awaitField("aof_rewrite_in_progress", "0")
	live.kill()
	assert.Len(t, disk.dataFiles(), 3, "a manifest, a base and an incremental file")
	assert.Equal(t, writes, host.start(disk, "--appendonly yes").counted())
}

func TestTheLogCanBeTurnedOnAndOff(t *testing.T) {
	t.Parallel()
	host, disk := newDiskHost(t), newMemoryDisk()
	live := host.start(disk, "--appendfsync always")
	_, err := live.do("waitaof 1 0 0")
	require.ErrorContains(t, err, "appendonly is disabled")
	for _, state := range []string{"yes", "no", "yes"} {
		live.must("config set appendonly " + state)
		_, err = live.count()
		require.NoError(t, err)
		if state == "no" {
			assert.Equal(t, []any{int64(0), int64(0)}, live.must("waitaof 0 0 0"))
		}
	}
	live.awaitField("aof_rewrite_in_progress", "0")
	live.must("set last 1")
	left := disk.after(powerLost)
	live.kill()
	assert.EqualValues(t, 3, host.start(left, "--appendonly yes").counted())
}

func TestFilesRecordTheReplicationPosition(t *testing.T) {
	t.Parallel()
	host, disk := newDiskHost(t), newMemoryDisk()
	live := host.start(disk, syncedAlways)
	live.must("set a 1")
	live.data.Stream.Branch(strings.Repeat("ab", 20))
	live.must("set b 2")
	live.must("save")
	history, offset := live.data.Stream.Position()
	left := disk.after(powerLost)
	live.kill()
	for _, flags := range []string{syncedAlways, ""} {
		restarted := host.start(left.after(processKilled), flags)
		loaded, at := restarted.data.Stream.Position()
		assert.Contains(t, []string{loaded.ID, loaded.PreviousID}, history.ID)
		assert.Equal(t, offset, at)
		restarted.kill()
	}
}

func TestANodeWithoutTheKeysPluginLoadsTheExpiriesThatItHasRecorded(t *testing.T) {
	h := newDiskHost(t)
	start := func() *diskNode {
		options := h.options(nil, "--appendonly yes")
		options.Plugins = options.Plugins[:1]
		n, err := Start(options)
		require.NoError(t, err)
		d := &diskNode{n, t, h.connect(n.Addr())}
		t.Cleanup(d.kill)
		return d
	}
	d := start()
	d.must("cluster addslotsrange 0 16383")
	d.await(func() bool { _, err := d.do("set k old px 1"); return err == nil })
	d.await(func() bool { value, _ := d.do("get k"); return value == nil })
	d.must("append k new")
	d.kill()

	d = start()
	d.await(func() bool { value, _ := d.do("get k"); return value == "new" })
	_, err := d.do("del k")
	require.ErrorContains(t, err, "unknown command")
	require.Contains(t, d.must("info all"), "cmdstat_get")
}
