package aof_test

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/troupekv/troupe/keyspace/aof"
)

// failingSyncs is the real file system, but for the answers to Sync.
type failingSyncs struct {
	aof.OS
	ofDirs, ofFiles error
}

func (f failingSyncs) OpenFile(path string, flag int) (aof.File, error) {
	file, err := f.OS.OpenFile(path, flag)
	return failingSync{file, f}, err
}

type failingSync struct {
	aof.File
	answers failingSyncs
}

func (f failingSync) Sync() error {
	answer := f.answers.ofFiles
	if info, err := f.Stat(); err == nil && info.IsDir() {
		answer = f.answers.ofDirs
	}
	if answer == nil {
		return nil
	}
	return &fs.PathError{Op: "sync", Err: answer}
}

func TestOnlyADirectoryMayLackSync(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	replace := func(fsys failingSyncs) error {
		return aof.ReplaceFile(fsys, path, func(io.Writer) error { return nil })
	}
	for _, lacking := range []error{syscall.EINVAL, syscall.EBADF, syscall.ENOTSUP} {
		assert.NoError(t, replace(failingSyncs{ofDirs: lacking}))
		assert.NoError(t, aof.RemoveFile(failingSyncs{ofDirs: lacking}, path))
		assert.ErrorIs(t, replace(failingSyncs{ofFiles: lacking}), lacking)
	}
	assert.ErrorIs(t, replace(failingSyncs{ofDirs: syscall.EIO}), syscall.EIO)
	assert.ErrorIs(t, aof.SyncDir(aof.OS{}, path+".missing"), os.ErrNotExist)
}
