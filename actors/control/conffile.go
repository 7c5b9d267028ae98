package control

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/troupekv/troupe/keyspace/aof"
)

// confFile is nodes.conf. The lock is on a file beside it, because each save
// replaces the file itself.
type confFile struct {
	path string
	lock *os.File
	disk aof.FS
	// reserve is the lock's file. It holds room for later saves, since a disk that
	// fills up changes the in-sync set, and a save that fails stops the node.
	reserve aof.File
	// saved is what the last save wrote.
	saved []byte
}

// minReserve is more than a small file needs, because some file systems create none in their last blocks.
const minReserve = 256 << 10

func openConf(dir, name string) (*confFile, []byte, error) {
	path := name
	if !filepath.IsAbs(name) {
		path = filepath.Join(dir, name)
	}
	lock, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot lock the cluster configuration: %w", err)
	}
	c := &confFile{path: path, lock: lock, disk: aof.OS{}, reserve: lock}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		c.close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, nil, fmt.Errorf("the cluster configuration %s is already used by another node; give each node its own dir", path)
		}
		return nil, nil, fmt.Errorf("cannot lock %s: %w", lock.Name(), err)
	}
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.close()
		return nil, nil, fmt.Errorf("cannot read the cluster configuration: %w", err)
	}
	return c, text, nil
}

// save replaces the file, and returns once the new one would survive a power cut.
func (c *confFile) save(data []byte) error {
	if c.holds(data) {
		return nil // As when a tool tells a node what it has just heard over the bus.
	}
	err := c.replace(data)
	for (errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT)) && c.halveReserve() {
		err = c.replace(data)
	}
	if err != nil {
		return fmt.Errorf("cannot save the cluster configuration %s: %w", c.path, err)
	}
	c.saved = data
	c.fillReserve(int64(max(minReserve, 8*len(data))))
	return nil
}

// holds reports whether data has been saved, and nobody has touched the file since.
func (c *confFile) holds(data []byte) bool {
	if !bytes.Equal(data, c.saved) {
		return false
	}
	stored, err := os.ReadFile(c.path)
	return err == nil && bytes.Equal(stored, data)
}

// replace is aof.ReplaceFile that keeps the old file to write the next one in. Making
// and freeing a file would be half of the time of a save, and a reshard makes thousands.
func (c *confFile) replace(data []byte) error {
	spare := aof.TemporaryPath(c.path)
	if !isPrivate(spare) {
		_ = c.disk.Remove(spare) // Opening it tells of any trouble.
	}
	file, err := c.disk.OpenFile(spare, os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = errors.Join(file.Truncate(int64(len(data))), file.Sync())
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	if exchange(spare, c.path) != nil {
		if err := c.disk.Rename(spare, c.path); err != nil {
			return err
		}
	}
	return aof.SyncDir(c.disk, filepath.Dir(c.path))
}

// isPrivate reports that a file is as a save makes it, and no link to an operator's copy.
func isPrivate(path string) bool {
	var info unix.Stat_t
	return unix.Lstat(path, &info) == nil && info.Mode == unix.S_IFREG|0o600 && info.Nlink == 1
}

// halveReserve reports whether it freed any room. It keeps some, since another writer may take what it frees.
func (c *confFile) halveReserve() bool {
	info, err := c.reserve.Stat()
	return err == nil && info.Size() > 0 && c.reserve.Truncate(info.Size()/2) == nil
}

func (c *confFile) fillReserve(size int64) {
	if info, err := c.reserve.Stat(); err == nil && info.Size() < size {
		_, _ = c.reserve.Write(make([]byte, size-info.Size())) // It takes what the disk has.
	}
}

// close unlocks first: a child process that is between fork and exec shares the lock.
func (c *confFile) close() {
	_ = unix.Flock(int(c.lock.Fd()), unix.LOCK_UN)
	c.lock.Close()
}
