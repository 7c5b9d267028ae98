package node

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/persistence"
)

const (
	markerFile = diskRoot + "/copy.json"
	savedOnly  = "--appendonly no --save 3600 1"
)

func (h diskHost) rebooted() diskHost {
	h.boot += " and again"
	return h
}

func (d *diskNode) copyID() uint64 {
	id, _ := d.persistence.Copy()
	return id
}

func (d *diskNode) shutDown(options string) {
	d.t.Helper()
	parsed, _ := parseShutdownOptions(strings.Fields(options))
	require.NoError(d.t, d.shutdown.run(parsed, "the test"))
	d.kill()
}

// awaitMarker waits until the marker vouches for all that has been written.
func (d *diskNode) awaitMarker(disk *memoryDisk, durability commitlog.Durability) {
	d.t.Helper()
	d.await(func() bool {
		var m struct {
			Durability commitlog.Durability
			Synced     struct{ Offset int64 }
		}
		return json.Unmarshal([]byte(disk.after(powerLost).files()[markerFile]), &m) == nil &&
			m.Durability == durability && m.Synced.Offset == d.data.Stream.Offset()
	})
}

func TestACopyKeepsItsIDOnlyIfItHasLostNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flags, command, shutdown string
		crash                    crashKind
		kept, journaled          bool
	}{
		"killed":                         {flags: syncedLater, kept: true, journaled: true},
		"power cut":                      {flags: syncedLater, crash: powerLost, journaled: true},
		"power cut under auto":           {flags: syncedAuto, crash: powerLost, journaled: true},
		"power cut under always":         {flags: syncedAlways, crash: powerLost, kept: true, journaled: true},
		"power cut after always":         {flags: syncedAlways, command: "config set appendfsync everysec", crash: powerLost, journaled: true},
		"killed after the log was ended": {flags: syncedAlways, command: "config set appendonly no"},
		"killed after a snapshot":        {flags: savedOnly, command: "save"},
		"killed with no files":           {},
		"stopped":                        {flags: syncedLater, shutdown: "nosave", crash: powerLost, kept: true, journaled: true},
		"stopped with a snapshot":        {flags: savedOnly, shutdown: "save", crash: powerLost, kept: true},
		"stopped without a snapshot":     {flags: savedOnly, command: "save", shutdown: "nosave"},
	} {
		t.Run(name, func(t *testing.T) {
			host, disk := newDiskHost(t), newMemoryDisk()
			live := host.start(disk, c.flags)
			id := live.copyID()
			require.NotZero(t, id)
			live.must("set k 1")
			if c.command != "" {
				live.must(c.command)
			}
			live.must("set k 2")
			if c.shutdown != "" {
				live.shutDown(c.shutdown)
			}
			left := disk.after(c.crash)
			if live.kill(); c.crash == powerLost {
				host = host.rebooted()
			}
			live = host.start(left, c.flags)
			now, journaled := live.persistence.Copy()
			assert.Equal(t, c.kept, now == id)
			assert.Equal(t, c.journaled, journaled)
			if c.kept {
				assert.Equal(t, "2", live.must("get k"))
			}
		})
	}
}

func TestACleanStopVouchesOnlyUntilTheNextStart(t *testing.T) {
	t.Parallel()
	for flags, crash := range map[string]crashKind{syncedLater: powerLost, savedOnly: processKilled} {
		host, disk := newDiskHost(t), newMemoryDisk()
		live := host.start(disk, flags)
		id := live.copyID()
		live.shutDown("")
		live = host.start(disk, flags)
		require.Equal(t, id, live.copyID())
		left := disk.after(crash)
		live.kill()
		assert.NotEqual(t, id, host.rebooted().start(left, flags).copyID(), flags)
	}
}

func TestChangedFilesAreAnotherCopy(t *testing.T) {
	t.Parallel()
	host, disk, elsewhere := newDiskHost(t), newMemoryDisk(), newMemoryDisk()
	var backup, foreign map[string]string
	live := host.start(elsewhere, syncedAlways)
	live.must("set k " + strings.Repeat("further", 100))
	foreign = elsewhere.dataFiles()
	live.kill()

	live = host.start(disk, syncedAlways)
	live.must("set k 1")
	backup = disk.dataFiles()
	live.must("set k 2")
	live.awaitMarker(disk, commitlog.Synced)
	id, crashed := live.copyID(), disk.after(processKilled)
	live.shutDown("")

	for _, stopped := range []*memoryDisk{crashed, disk} {
		files := stopped.dataFiles()
		withLog := func(log string) map[string]string {
			changed := maps.Clone(files)
			changed[firstLog] = log
			return changed
		}
		for name, data := range map[string]map[string]string{
			"deleted": nil, "restored": backup, "foreign": foreign,
			"cut short": withLog(files[firstLog][:strings.LastIndex(files[firstLog], "*3")+5]),
			"torn":      withLog(files[firstLog] + "*3\r\n$3\r\nSE"),
		} {
			changed := diskWith(data)
			changed.put(markerFile, stopped.files()[markerFile])
			live = host.start(changed, syncedAlways)
			now, journaled := live.persistence.Copy()
			assert.Equal(t, name == "torn", now == id, name)
			assert.Equal(t, name == "torn", journaled, name)
			live.kill()
		}
	}
}

func TestAWholeDirFromABackupIsAnotherCopy(t *testing.T) {
	t.Parallel()
	host, backup := newDiskHost(t), filepath.Join(t.TempDir(), "backup")
	live := host.start(nil, syncedAuto)
	id := live.copyID()
	live.shutDown("")
	require.NoError(t, os.CopyFS(backup, os.DirFS(host.dir)))
	live = host.start(nil, syncedAuto)
	require.Equal(t, id, live.copyID())
	live.must("set k 1")
	live.shutDown("")

	require.NoError(t, os.RemoveAll(host.dir))
	require.NoError(t, os.CopyFS(host.dir, os.DirFS(backup)))
	assert.NotEqual(t, id, host.start(nil, syncedAuto).copyID())
}

// Whatever a crash leaves while the data is replaced, the new id goes with the new data alone.
func TestReplacedDataIsAnotherCopyAtEveryPoint(t *testing.T) {
	t.Parallel()
	host, disk := newDiskHost(t), newMemoryDisk()
	live := host.start(disk, syncedAlways+" --enable-debug-command yes")
	live.must("set k reloaded")
	live.must("save")
	live.must("set k replaced")
	old := live.copyID()
	var mu sync.Mutex
	all := map[string]*memoryDisk{}
	record := func(string, string) error {
		mu.Lock()
		defer mu.Unlock()
		left := disk.after(powerLost)
		all[left.String()] = left
		return nil
	}
	disk.intercept(record)
	live.must("debug reload nosave")
	live.must("del none")
	live.must("set other 1")
	require.NoError(t, record("", ""))
	renewed := live.copyID()
	live.kill()

	held := map[uint64][]any{}
	for _, left := range all {
		live = host.rebooted().start(left, syncedAlways)
		held[live.copyID()] = slices.Compact(append(held[live.copyID()], live.must("get k")))
		live.kill()
	}
	assert.Equal(t, []any{"replaced"}, held[old])
	assert.Equal(t, []any{"reloaded"}, held[renewed])
}

func TestNothingIsAcknowledgedUntilTheFilesHoldReplacedData(t *testing.T) {
	t.Parallel()
	disk := newMemoryDisk()
	live := newDiskHost(t).start(disk, syncedLater)
	live.must("set k " + strings.Repeat("earlier", 10))
	rewriting, release := holdFirst(t, disk, "open")
	require.NoError(t, live.persistence.RenewCopy())
	e := live.data
	e.Gate.Exclusively(func() {
		e.Stream.Restart(commitlog.NewID(), 10)
		assert.Equal(t, commitlog.Nothing, e.Watermark.Stored())
	})
	<-rewriting
	assert.Equal(t, commitlog.Nothing, e.Watermark.Stored())
	release()
	live.await(func() bool { return e.Watermark.Stored() == 10 })
	assert.Contains(t, disk.after(powerLost).files()[markerFile], `"durability":1`, "it precedes the first acknowledgement")
}

func TestAClaimThatCannotBeWithdrawnKeepsItsSettings(t *testing.T) {
	t.Parallel()
	disk := newMemoryDisk()
	live := newDiskHost(t).start(disk, syncedAlways)
	id := live.copyID()
	disk.intercept(func(_, path string) error {
		if strings.HasSuffix(path, "copy.json") {
			return syscall.EROFS
		}
		return nil
	})
	for _, change := range []string{"appendonly no", "appendfsync everysec"} {
		_, err := live.do("config set " + change)
		assert.ErrorContains(t, err, "cannot update copy.json")
		assert.True(t, live.data.Watermark.SyncWanted())
	}
	assert.ErrorIs(t, live.persistence.RenewCopy(), syscall.EROFS)
	assert.Equal(t, id, live.copyID())

	disk.intercept(failing("write", syscall.ENOSPC))
	held := live.begin("set k v")
	live.awaitField("aof_last_write_status", "err")
	live.must("config set appendonly no")
	assert.NoError(t, <-held)
	assert.NotContains(t, disk.after(powerLost).files(), markerFile, "a full disk still lets it be removed")
}

func TestANodeWithoutFilesNeedsNoDisk(t *testing.T) {
	t.Parallel()
	disk := newMemoryDisk()
	disk.intercept(failing("write", syscall.EROFS))
	live := newDiskHost(t).start(disk, "")
	id := live.copyID()
	require.NoError(t, live.persistence.RenewCopy())
	assert.NotContains(t, []uint64{0, id}, live.copyID())
	live.shutDown("")
	assert.Empty(t, disk.files())
}

// recordedDisk gives the marker the identity that it had where it was written.
type recordedDisk struct {
	*memoryDisk
	identity string
}

func (d recordedDisk) Identify(string) string { return d.identity }

// The folder holds what a node left that was shut down after SET k v.
func TestAMarkerOfVersion1IsUnderstood(t *testing.T) {
	t.Parallel()
	files, fixture := map[string]string{}, os.DirFS("testdata/marker-1")
	require.NoError(t, fs.WalkDir(fixture, ".", func(path string, _ fs.DirEntry, err error) error {
		if data, unread := fs.ReadFile(fixture, path); unread == nil {
			files[filepath.Join(diskRoot, path)] = string(data)
		}
		return err
	}))
	var recorded struct{ File, Copy string }
	require.NoError(t, json.Unmarshal([]byte(files[markerFile]), &recorded))
	options := newDiskHost(t).options(nil, defaults)
	options.tunePersistence = func(o *persistence.Options) { o.FS, o.Dir = recordedDisk{diskWith(files), recorded.File}, diskRoot }
	n, err := Start(options)
	require.NoError(t, err)
	defer n.Close()
	id, journaled := n.persistence.Copy()
	assert.Equal(t, recorded.Copy, strconv.FormatUint(id, 10))
	assert.True(t, journaled)
}

func TestADamagedMarkerVouchesForNothing(t *testing.T) {
	t.Parallel()
	host, disk := newDiskHost(t), newMemoryDisk()
	live := host.start(disk, defaults)
	id := live.copyID()
	live.must("set k v")
	live.shutDown("")
	whole := disk.files()[markerFile]
	for _, damaged := range []string{"", whole[:len(whole)/2], strings.Replace(whole, `"version":1`, `"version":2`, 1)} {
		left := disk.after(powerLost)
		left.put(markerFile, damaged)
		live = host.start(left, defaults)
		assert.NotEqual(t, id, live.copyID())
		assert.Equal(t, "v", live.must("get k"))
		live.kill()
	}
}
