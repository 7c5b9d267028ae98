package aof

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// FS is the part of a file system that persistence uses.
type FS interface {
	// OpenFile opens a file, or a directory for Sync, with the flags of os.OpenFile.
	OpenFile(path string, flag int) (File, error)
	Mkdir(path string) error
	ReadDir(path string) ([]fs.DirEntry, error)
	Rename(from, to string) error
	Remove(path string) error
	// Identify returns a text that follows a file through renames, and that no copy of it has. It is empty if unknown.
	Identify(path string) string
}

// File is an open file. Sync may run at the same time as any other method.
type File interface {
	io.ReadWriteCloser
	io.ReaderAt
	Stat() (fs.FileInfo, error)
	Sync() error
	Truncate(size int64) error
}

// OS is the real file system. What it creates is for its owner alone.
type OS struct{}

func (OS) OpenFile(path string, flag int) (File, error) {
	file, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (OS) Mkdir(path string) error                    { return os.Mkdir(path, 0o700) }
func (OS) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }
func (OS) Rename(from, to string) error               { return os.Rename(from, to) }
func (OS) Remove(path string) error                   { return os.Remove(path) }

// ReplaceFile has write fill a temporary file, which takes the place of path
// only once it is complete and synced. After a failure or a crash, path holds
// all of the old content or all of the new. Calls for one path must not overlap.
func ReplaceFile(fsys FS, path string, write func(io.Writer) error) error {
	temporary := TemporaryPath(path)
	file, err := fsys.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	if err = write(&pacedWriter{file: file}); err == nil {
		err = file.Sync()
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = fsys.Rename(temporary, path)
	}
	if err != nil {
		_ = fsys.Remove(temporary)
		return err
	}
	return SyncDir(fsys, filepath.Dir(path))
}

const temporaryPrefix = "temp-"

// TemporaryPath is where ReplaceFile writes. A fixed name means that crashes leave one such file at most.
func TemporaryPath(path string) string {
	return filepath.Join(filepath.Dir(path), temporaryPrefix+filepath.Base(path))
}

// RemoveFile makes sure that there is no file at path, even after a crash.
func RemoveFile(fsys FS, path string) error {
	if err := fsys.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return SyncDir(fsys, filepath.Dir(path))
}

// pacedWriter syncs as it goes, so that the last sync of a large file does not
// hold up the append-only file on the same disk.
type pacedWriter struct {
	file     File
	unsynced int
}

func (w *pacedWriter) Write(data []byte) (int, error) {
	const syncEvery = 32 << 20
	n, err := w.file.Write(data)
	if w.unsynced += n; err == nil && w.unsynced >= syncEvery {
		w.unsynced, err = 0, w.file.Sync()
	}
	return n, err
}

// SyncDir makes a directory's entries survive a power cut. Some network and
// virtual file systems have no such call for directories, which is no error.
func SyncDir(fsys FS, path string) error { return syncPath(fsys, path) }

// syncPath syncs what it can open only for reading, as far as the file system lets it.
func syncPath(fsys FS, path string) error {
	file, err := fsys.OpenFile(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	err = file.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EBADF) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

func makeDir(fsys FS, path string) error {
	if err := fsys.Mkdir(path); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("creating the append-only directory: %w", err)
	}
	return SyncDir(fsys, filepath.Dir(path))
}
