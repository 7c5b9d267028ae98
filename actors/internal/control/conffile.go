package control

import (
	"errors"
	"fmt"
	"io"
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
}

func openConf(dir, name string) (*confFile, []byte, error) {
	path := name
	if !filepath.IsAbs(name) {
		path = filepath.Join(dir, name)
	}
	lock, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot lock the cluster configuration: %w", err)
	}
	c := &confFile{path: path, lock: lock}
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
	err := aof.ReplaceFile(aof.OS{}, c.path, func(out io.Writer) error {
		_, err := out.Write(data)
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot save the cluster configuration %s: %w", c.path, err)
	}
	return nil
}

// close unlocks first: a child process that is between fork and exec shares the lock.
func (c *confFile) close() {
	_ = unix.Flock(int(c.lock.Fd()), unix.LOCK_UN)
	c.lock.Close()
}
