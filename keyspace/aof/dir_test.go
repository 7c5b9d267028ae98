package aof_test

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/aof"
)

func open(t *testing.T, fsys aof.FS, path string) *aof.Dir {
	t.Helper()
	d, err := aof.Open(fsys, path, "log")
	require.NoError(t, err)
	return d
}

// beginRewrite does all of a rewrite but its Commit.
func beginRewrite(t *testing.T, d *aof.Dir, begin func() (*aof.Writer, error)) *aof.Writer {
	t.Helper()
	w, err := begin()
	require.NoError(t, err)
	require.NoError(t, w.Close())
	require.NoError(t, aof.ReplaceFile(aof.OS{}, d.BasePath(w), func(io.Writer) error { return nil }))
	return w
}

func rewrite(t *testing.T, d *aof.Dir) {
	t.Helper()
	sweep, err := d.Commit(beginRewrite(t, d, d.Restart))
	require.NoError(t, err)
	require.NoError(t, sweep())
}

// notedSyncs is the real file system, but it only notes the paths that are synced.
type notedSyncs struct {
	aof.OS
	paths *[]string
}

func (n notedSyncs) OpenFile(path string, flag int) (aof.File, error) {
	file, err := n.OS.OpenFile(path, flag)
	return notedSync{file, func() { *n.paths = append(*n.paths, path) }}, err
}

type notedSync struct {
	aof.File
	note func()
}

func (n notedSync) Sync() error {
	n.note()
	return nil
}

func TestASyncAfterARestartCoversAllThatWasLoaded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "dir")
	killed := open(t, aof.OS{}, path)
	rewrite(t, killed)
	beginRewrite(t, killed, killed.Extend)

	var synced []string
	d := open(t, notedSyncs{paths: &synced}, path)
	w, err := d.Continue()
	require.NoError(t, err)
	defer w.Close()
	require.NoError(t, w.Sync())
	assert.Subset(t, synced, append(d.Files(), filepath.Join(path, "log.manifest"), path, filepath.Dir(path)))
}

func namesIn(t *testing.T, path string) (names []string) {
	entries, err := os.ReadDir(path)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestARewriteBeginsByFreeingWhatEarlierOnesLeft(t *testing.T) {
	path := t.TempDir()
	d := open(t, aof.OS{}, path)
	rewrite(t, d)
	for range 3 {
		w := beginRewrite(t, d, d.Restart)
		require.NoError(t, os.WriteFile(aof.TemporaryPath(d.BasePath(w)), nil, 0o600))
		d = open(t, aof.OS{}, path)
	}
	require.NoError(t, os.WriteFile(filepath.Join(path, "notes"), nil, 0o600))
	w, err := d.Extend()
	require.NoError(t, err)
	defer w.Close()
	assert.Equal(t, []string{"log.1.base.rdb", "log.1.incr.aof", "log.5.incr.aof", "log.manifest", "notes"}, namesIn(t, path))
}

func TestTheFilesOfACommitInDoubtAreKept(t *testing.T) {
	path, fsys := t.TempDir(), new(failingSyncs)
	d := open(t, fsys, path)
	rewrite(t, d)
	w := beginRewrite(t, d, d.Restart)
	fsys.ofDirs = syscall.EIO
	_, err := d.Commit(w)
	require.ErrorIs(t, err, syscall.EIO)
	fsys.ofDirs = nil
	beginRewrite(t, d, d.Restart)
	assert.Subset(t, namesIn(t, path), []string{"log.1.base.rdb", "log.1.incr.aof", "log.2.base.rdb", "log.2.incr.aof"})
}

func TestARewriteRebuildsADirectoryThatWasRemoved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "dir")
	d := open(t, aof.OS{}, path)
	rewrite(t, d)

	require.NoError(t, os.RemoveAll(path))
	beginRewrite(t, d, d.Restart)
	assert.Empty(t, open(t, aof.OS{}, path).Files(), "a crash now leaves no files that count")
	rewrite(t, d)

	require.NoError(t, os.Remove(filepath.Join(path, "log.manifest")))
	beginRewrite(t, d, d.Restart)
	assert.Equal(t, d.Files(), open(t, aof.OS{}, path).Files(), "files that are still there go on counting")

	require.NoError(t, os.RemoveAll(path))
	w := beginRewrite(t, d, d.Extend)
	assert.Len(t, open(t, aof.OS{}, path).Files(), 3, "the new file does not pass for all the data")
	_, err := d.Commit(w)
	require.NoError(t, err)
	for _, file := range open(t, aof.OS{}, path).Files() {
		assert.FileExists(t, file)
	}
}
