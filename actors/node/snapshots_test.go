package node

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// holdFirst holds up the first such operation on a snapshot until release is called, and closes reached when it arrives.
func holdFirst(t *testing.T, disk *memoryDisk, operation string) (reached <-chan struct{}, release func()) {
	return holdFirstOn(t, disk, operation, ".rdb")
}

func holdFirstOn(t *testing.T, disk *memoryDisk, operation, suffix string) (reached <-chan struct{}, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	var held atomic.Bool
	disk.intercept(func(attempted, path string) error {
		if attempted == operation && strings.HasSuffix(path, suffix) && !held.Swap(true) {
			close(arrived)
			<-released
		}
		return nil
	})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return arrived, release
}

func TestABackgroundSnapshotHoldsTheDataOfItsStart(t *testing.T) {
	t.Parallel()
	host, disk := newDiskHost(t), newMemoryDisk()
	live := host.start(disk, "")
	live.must("mset {k}changed old {k}deleted old")
	_, release := holdFirst(t, disk, "open")
	assert.Equal(t, "Background saving started", live.must("bgsave"))
	live.must("mset {k}changed new {k}added new")
	live.must("del {k}deleted")
	for _, command := range []string{"bgsave", "save"} {
		_, err := live.do(command)
		assert.EqualError(t, err, "ERR Background save already in progress")
	}
	release()
	live.awaitField("rdb_bgsave_in_progress", "0")
	assert.Equal(t, "3", live.field("rdb_changes_since_last_save"))
	live.kill()
	assert.Equal(t, []any{"old", "old", nil}, host.start(disk, "").must("mget {k}changed {k}deleted {k}added"))
}

func TestASnapshotStartsOverAfterAFlush(t *testing.T) {
	t.Parallel()
	host, disk := newDiskHost(t), newMemoryDisk()
	live := host.start(disk, "")
	live.must("set flushed 1")
	_, release := holdFirst(t, disk, "open")
	live.must("bgsave")
	live.must("flushall")
	live.must("set kept 1")
	release()
	live.awaitField("rdb_bgsave_in_progress", "0")
	live.kill()
	assert.Equal(t, []any{"kept"}, host.start(disk, "").must("keys *"))
}

func TestBackgroundWorkCanBeAskedForInATransaction(t *testing.T) {
	t.Parallel()
	disk := newMemoryDisk()
	live := newDiskHost(t).start(disk, "")
	tx := live.client.TxPipeline()
	tx.FlushAll(t.Context())
	save, rewrite := tx.BgSave(t.Context()), tx.BgRewriteAOF(t.Context())
	_, err := tx.Exec(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "Background saving scheduled", save.Val())
	assert.Equal(t, "Background append only file rewriting scheduled", rewrite.Val())
	live.awaitField("rdb_bgsave_in_progress", "0")
	live.awaitField("aof_rewrite_in_progress", "0")
	assert.Len(t, disk.dataFiles(), 4)
}

func TestAFailedSnapshotLeavesAWholeOne(t *testing.T) {
	t.Parallel()
	disk := newMemoryDisk()
	live := newDiskHost(t).start(disk, "")
	live.must("save")
	for turn := int64(1); ; turn++ {
		old := disk.files()[snapshotFile]
		live.must(fmt.Sprint("set k value", turn))
		var operations atomic.Int64
		disk.intercept(func(string, string) error {
			if operations.Add(1) == turn {
				return syscall.EIO
			}
			return nil
		})
		_, err := live.do("save")
		files := disk.dataFiles()
		require.Len(t, files, 1, "no temporary file is left")
		if err == nil {
			require.Contains(t, disk.after(powerLost).files()[snapshotFile], fmt.Sprint("value", turn))
			return
		}
		require.ErrorContains(t, err, "input/output error")
		require.Equal(t, files, disk.after(powerLostAfterRenames).dataFiles())
		require.True(t, files[snapshotFile] == old || strings.Contains(files[snapshotFile], fmt.Sprint("value", turn, "\xff")))
	}
}

func TestSaveRulesAndTheRefusalAfterAFailure(t *testing.T) {
	t.Parallel()
	disk := newMemoryDisk()
	live := newDiskHost(t).start(disk, "--appendonly no --save 3600 1 --save 1 2")
	assert.Equal(t, []any{"save", "3600 1 1 2"}, live.must("config get save"))
	disk.intercept(failing("write", syscall.ENOSPC))
	live.must("mset {k}a 1 {k}b 2")
	live.await(func() bool { _, err := live.do("del none"); return err != nil })
	_, err := live.do("set k v")
	assert.ErrorContains(t, err, "MISCONF")
	assert.ErrorContains(t, err, "no space left on device")
	assert.Equal(t, "err", live.field("rdb_last_bgsave_status"))
	live.must("config set stop-writes-on-bgsave-error no")
	live.must("set k v")
	live.must("config set stop-writes-on-bgsave-error yes")

	disk.intercept(nil)
	live.await(func() bool { _, err := live.do("del none"); return err == nil })
	assert.Contains(t, disk.files()[snapshotFile], "{k}b")
}

func TestClientsAreToldOfTheLoad(t *testing.T) {
	t.Parallel()
	host, disk := newDiskHost(t), newMemoryDisk()
	first := host.start(disk, "")
	first.must("set k v")
	first.must("save")
	first.kill()

	reading, release := holdFirst(t, disk, "read")
	options, started := host.options(disk, ""), make(chan *Node)
	go func() {
		n, err := Start(options)
		assert.NoError(t, err)
		started <- n
	}()
	<-reading
	live := &diskNode{t: t, client: host.connect(options.Listener.Addr().String())}
	_, err := live.do("get k")
	assert.ErrorContains(t, err, "LOADING")
	assert.Equal(t, "1", live.field("loading"))
	assert.Equal(t, fmt.Sprint(len(disk.files()[snapshotFile])), live.field("loading_total_bytes"))
	release()
	live.Node = <-started
	defer live.kill()
	assert.Equal(t, "1", live.field("rdb_last_load_keys_loaded"))
}

func TestTheLogStartsFromTheSnapshotOrAnOldSingleFile(t *testing.T) {
	t.Parallel()
	host, disk := newDiskHost(t), newMemoryDisk()
	live := host.start(disk, "")
	live.must("set k 1")
	live.must("save")
	live.kill()
	single := newMemoryDisk()
	single.put(diskRoot+"/appendonly.aof", disk.files()[snapshotFile]+"*2\r\n$4\r\nINCR\r\n$1\r\nk\r\n")
	for want, disk := range map[int64]*memoryDisk{1: disk, 2: single} {
		for restarts := range int64(2) {
			live = host.start(disk, "--appendonly yes")
			assert.Equal(t, want+restarts+1, live.must("incr k"))
			live.kill()
		}
	}
}

func TestShutdownSavesAsItIsTold(t *testing.T) {
	t.Parallel()
	host := newDiskHost(t)
	for _, c := range []struct {
		flags, command string
		saves          bool
	}{
		{"--save 3600 9", "shutdown", true}, {"--save 3600 9", "shutdown nosave now", false},
		{"", "shutdown", false}, {"", "shutdown save", true},
	} {
		disk := newMemoryDisk()
		live := host.start(disk, c.flags)
		go live.do(c.command) //nolint:errcheck // The connection closes without a reply.
		require.NoError(t, live.Err())
		live.kill()
		assert.Equal(t, c.saves, disk.files()[snapshotFile] != "", c)
	}
}

func TestShutdownIsRefusedOrAbortedWithoutHarm(t *testing.T) {
	t.Parallel()
	disk := newMemoryDisk()
	live := newDiskHost(t).start(disk, "")
	for command, want := range map[string]string{
		"shutdown save nosave": "ERR syntax error", "shutdown abort now": "ERR syntax error", "shutdown abort": "ERR No shutdown in progress.",
	} {
		_, err := live.do(command)
		assert.EqualError(t, err, want)
	}

	saving, release := holdFirst(t, disk, "open")
	aborted := make(chan error)
	go func() { _, err := live.do("shutdown save force"); aborted <- err }()
	<-saving
	live.must("shutdown abort")
	assert.EqualError(t, <-aborted, "ERR Errors trying to SHUTDOWN. Check logs.")
	release()

	disk.intercept(failing("write", syscall.ENOSPC))
	_, err := live.do("shutdown save")
	assert.EqualError(t, err, "ERR Errors trying to SHUTDOWN. Check logs.")
	live.must("set k v")
	go live.do("shutdown save force") //nolint:errcheck // The connection closes without a reply.
	assert.NoError(t, live.Err())
}

func TestReload(t *testing.T) {
	t.Parallel()
	host, disk := newDiskHost(t), newMemoryDisk()
	live := host.start(disk, syncedAlways+" --enable-debug-command yes")
	live.must("set k saved")
	live.must("debug reload")
	assert.Equal(t, "saved", live.must("getset k unsaved"))
	live.must("debug reload nosave")
	live.must("append k +")
	left := disk.after(powerLost)
	live.kill()
	assert.Equal(t, "saved+", host.start(left, syncedAlways).must("get k"), "the log follows the replaced data")
}

func TestANodeStopsInTheMiddleOfASnapshot(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"bgsave", "bgrewriteaof"} {
		const flags = "--enable-debug-command yes"
		host, disk := newDiskHost(t), newMemoryDisk()
		live := host.start(disk, flags)
		live.must("debug populate 2000")
		live.must("save")
		reached, release := holdFirst(t, disk, "open")
		live.must(command)
		<-reached

		// The node is taken from the clean-up, which would otherwise hang on it too.
		n, closed := live.Node, atomic.Bool{}
		live.Node = nil
		live.client.Close()
		go func() { n.Close(); closed.Store(true) }()
		<-n.Done()
		release()
		live.await(closed.Load)
		assert.EqualValues(t, 2000, host.start(disk, flags).must("dbsize"), command)
	}
}
