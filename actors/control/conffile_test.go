package control

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/aof"
)

// smallDisk lets the files in dir hold so many bytes.
type smallDisk struct {
	aof.OS
	dir  string
	size int64
}

func (d *smallDisk) free() int64 {
	free := d.size
	entries, _ := os.ReadDir(d.dir)
	for _, entry := range entries {
		info, _ := entry.Info()
		free -= info.Size()
	}
	return free
}

func (d *smallDisk) OpenFile(path string, flag int) (aof.File, error) {
	file, err := d.OS.OpenFile(path, flag)
	return smallFile{file, d}, err
}

type smallFile struct {
	aof.File
	disk *smallDisk
}

func (f smallFile) Write(data []byte) (int, error) {
	if free := f.disk.free(); int64(len(data)) > free {
		n, _ := f.File.Write(data[:free])
		return n, syscall.ENOSPC
	}
	return f.File.Write(data)
}

func TestNodesConfIsSavedOnAFullDisk(t *testing.T) {
	disk := &smallDisk{dir: t.TempDir(), size: 1 << 20}
	conf, _, err := openConf(disk.dir, "nodes.conf")
	require.NoError(t, err)
	defer conf.close()
	conf.disk, conf.reserve = disk, smallFile{conf.reserve, disk}
	saved := func() string {
		text, err := os.ReadFile(filepath.Join(disk.dir, "nodes.conf"))
		require.NoError(t, err)
		return string(text)
	}

	var text string
	for range 20 {
		text += strings.Repeat("x", 1000)
		require.NoError(t, conf.save([]byte(text)))
		require.Equal(t, text, saved())
		disk.size -= disk.free() // Another file takes all that is left.
	}
	assert.ErrorIs(t, conf.save(make([]byte, 1<<20)), syscall.ENOSPC)
	assert.Equal(t, text, saved())
}

func TestEachSaveLeavesJustItsTextAndALinkedCopyAlone(t *testing.T) {
	dir := t.TempDir()
	path, backup := filepath.Join(dir, "nodes.conf"), filepath.Join(dir, "backup")
	require.NoError(t, os.WriteFile(backup, []byte("old"), 0o600))
	require.NoError(t, os.Link(backup, path))
	conf, _, err := openConf(dir, "nodes.conf")
	require.NoError(t, err)
	for _, text := range []string{"a long one", "a longer one", "short", "s", "the longest of them"} {
		require.NoError(t, conf.save([]byte(text)))
		saved, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, text, string(saved))
	}
	conf.close()
	kept, err := os.ReadFile(backup)
	require.NoError(t, err)
	require.Equal(t, "old", string(kept))
}

func TestTheSameNodesConfIsSavedAgainOnlyIfTheFileLacksIt(t *testing.T) {
	conf, _, err := openConf(t.TempDir(), "nodes.conf")
	require.NoError(t, err)
	defer conf.close()
	text := []byte("vars currentEpoch 1\n")
	require.NoError(t, conf.save(text))
	conf.disk = &smallDisk{dir: t.TempDir()}
	require.NoError(t, conf.save(text), "it writes nothing")

	conf.disk = aof.OS{}
	require.NoError(t, os.Remove(conf.path))
	require.NoError(t, conf.save(text))
	stored, err := os.ReadFile(conf.path)
	require.NoError(t, err)
	assert.Equal(t, text, stored)
}
