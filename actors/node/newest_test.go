package node

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const defaults = "--save 3600 1"

// play runs commands. A step that begins with "restart" crashes the node and gives it other flags.
func (h diskHost) play(disk *memoryDisk, flags, script string) {
	live := h.start(disk, flags)
	for step := range strings.SplitSeq(script, ", ") {
		if flags, restarts := strings.CutPrefix(step, "restart"); restarts {
			live.kill()
			live = h.start(disk, flags)
			continue
		}
		live.must(step)
		live.awaitField("aof_rewrite_in_progress", "0")
	}
	live.kill()
}

func TestAStartTakesTheNewerFilesWhateverTheSettings(t *testing.T) {
	t.Parallel()
	const on, off, debug = "config set appendonly yes", "config set appendonly no", " --enable-debug-command yes"
	for script, flags := range map[string]string{
		"set k old, save, set k new":                                  defaults,
		"set k old, save, restart " + defaults + ", set k new":        defaults,
		"set k old, save, bgrewriteaof, set k new":                    defaults,
		"set k old, " + off + ", set k new, save":                     defaults,
		"set k old, restart " + savedOnly + ", set k new, save":       defaults,
		"set k new, save, set k old, debug reload nosave":             defaults + debug,
		"set k old, save, " + on + ", set k new":                      savedOnly,
		"set k old, save, set k new, bgrewriteaof":                    savedOnly,
		"set k old, bgrewriteaof, set k new, save":                    savedOnly,
		"set k old, save, " + on + ", set k new, restart --save 9 9 ": savedOnly,
	} {
		t.Run(script, func(t *testing.T) {
			host, disk := newDiskHost(t), newMemoryDisk()
			host.play(disk, flags, script)
			for _, flags := range []string{defaults, savedOnly, syncedAuto} {
				left := disk.after(processKilled)
				for range 2 {
					live := host.start(left, flags)
					assert.Equal(t, "new", live.must("get k"), flags)
					live.kill()
				}
			}
		})
	}
}

func TestASnapshotThatWasPutBesideTheLogStopsTheStart(t *testing.T) {
	t.Parallel()
	host, disk, elsewhere := newDiskHost(t), newMemoryDisk(), newMemoryDisk()
	host.play(elsewhere, defaults, "set k restored, save")
	host.play(disk, defaults, "set k restored, save")
	backup := disk.files()[snapshotFile]
	host.play(disk, defaults, "set k later, save")

	for cause, snapshot := range map[string]string{"from elsewhere": elsewhere.files()[snapshotFile], "older than the one": backup} {
		for _, flags := range []string{defaults, savedOnly} {
			restored := disk.after(processKilled)
			restored.put(snapshotFile, snapshot)
			before := restored.files()
			_, err := host.tryStart(restored, flags)
			require.ErrorContains(t, err, "data/dump.rdb and data/appendonlydir hold different data")
			require.ErrorContains(t, err, cause)
			require.Equal(t, before, restored.files())

			maps.DeleteFunc(before, func(path, _ string) bool { return strings.Contains(path, "appendonlydir") })
			restored = diskWith(before)
			host.play(restored, defaults, "append k +, restart "+flags)
			live := host.start(restored, flags)
			assert.Equal(t, "restored+", live.must("get k"), "once it has been loaded, it is no stranger")
			live.kill()
		}
	}
}

// The folders hold what version 0.1 left, with k set to "old" in one kind of file and "new" in the other.
func TestFilesOfVersion01AreOrdered(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		folder, flags string
		snapshotLater bool
		refused       bool
	}{
		{"log-ahead", syncedAuto, false, false}, {"log-ahead", savedOnly, true, false},
		{"snapshot-ahead", syncedAuto, true, false}, {"snapshot-ahead", defaults, false, false},
		{"log-turned-on", defaults, false, false}, {"log-turned-on", savedOnly, false, false},
		{"log-turned-on", defaults, true, true},
		{"log-left-behind", defaults, true, false}, {"log-left-behind", savedOnly, true, false},
		{"log-left-behind", syncedAuto, true, true}, {"log-left-behind", defaults, false, true},
		{"same-data", syncedAuto, true, false},
	} {
		host := newDiskHost(t)
		require.NoError(t, os.CopyFS(host.dir, os.DirFS(filepath.Join("testdata/v0.1", c.folder))))
		require.NoError(t, filepath.WalkDir(host.dir, func(path string, entry fs.DirEntry, _ error) error {
			age := map[bool]time.Duration{true: time.Minute, false: time.Hour}[(entry.Name() == "dump.rdb") == c.snapshotLater]
			return os.Chtimes(path, time.Time{}, time.Now().Add(-age))
		}))
		for range 2 {
			live, err := host.tryStart(nil, c.flags)
			if c.refused {
				require.ErrorContains(t, err, "dump.rdb and "+filepath.Join(host.dir, "appendonlydir"), c)
				continue
			}
			require.NoError(t, err, c)
			assert.Equal(t, "new", live.must("get k"), c)
			live.kill()
		}
	}
}

func TestTheLogIsOnUnlessLessWasChosen(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, change, want string }{
		{"", "", "yes"}, {"save 60 1", "", "yes"}, {"appendonly no", "", "no"}, {`save ""`, "", "no"},
		{"appendonly yes\nsave \"\"", "", "yes"},
		{"", "save=", "yes"}, {`save ""`, "save=60 1", "no"}, {`save ""`, "appendonly=yes", "yes"}, {"", "appendonly=no", "no"},
	} {
		host := newDiskHost(t)
		file := filepath.Join(host.dir, "troupe.conf")
		require.NoError(t, os.WriteFile(file, []byte(c.file+"\n"), 0o600))
		for _, change := range []string{c.change, ""} {
			options := host.options(newMemoryDisk(), "")
			options.Args = []string{file, "--dir", host.dir, "--cluster-transport", "tcp"}
			n, err := Start(options)
			require.NoError(t, err)
			live := &diskNode{n, t, host.connect(n.Addr())}
			if key, value, ok := strings.Cut(change, "="); ok {
				require.NoError(t, live.client.ConfigSet(context.Background(), key, value).Err())
			}
			assert.Equal(t, []any{"appendfsync", "auto", "appendonly", c.want}, live.must("config get appendonly appendfsync"), c)
			live.must("config rewrite")
			live.kill()
		}
	}
}
