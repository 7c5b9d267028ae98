package node

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing/fstest"

	"github.com/troupekv/troupe/keyspace/aof"
)

// memoryDisk is a file system that knows what a crash would leave of it: a name
// lasts once its directory is synced, and content once its file is.
type memoryDisk struct {
	mu             sync.Mutex
	names, lasting map[string]*inode
	// before, if set, precedes each operation, without the lock, and fails it by returning an error.
	before func(operation, path string) error
}

type inode struct {
	dir          bool
	data, synced []byte
	// dropped is set by a failed sync, after which, as on Linux, syncs succeed and save nothing.
	dropped bool
}

// diskRoot is the dir of the nodes that use a memoryDisk, as the disk sees it.
const diskRoot = "data"

func newMemoryDisk() *memoryDisk {
	root := map[string]*inode{diskRoot: {dir: true}}
	return &memoryDisk{names: root, lasting: maps.Clone(root)}
}

func diskWith(files map[string]string) *memoryDisk {
	disk := newMemoryDisk()
	for path, data := range files {
		disk.put(path, data)
	}
	return disk
}

type crashKind int

const (
	processKilled crashKind = iota
	powerLost
	// powerLostAfterRenames has the names reach the disk ahead of the content.
	powerLostAfterRenames
)

func (d *memoryDisk) after(crash crashKind) *memoryDisk {
	d.mu.Lock()
	defer d.mu.Unlock()
	names, left := d.names, map[string]*inode{}
	if crash == powerLost {
		names = d.lasting
	}
	for path, node := range names {
		data := node.synced
		if crash == processKilled {
			data = node.data
		}
		if path == diskRoot || names[filepath.Dir(path)] != nil {
			left[path] = &inode{dir: node.dir, data: bytes.Clone(data), synced: bytes.Clone(data)}
		}
	}
	return &memoryDisk{names: left, lasting: maps.Clone(left)}
}

func (d *memoryDisk) files() map[string]string {
	d.mu.Lock()
	defer d.mu.Unlock()
	files := map[string]string{}
	for path, node := range d.names {
		if !node.dir {
			files[path] = string(node.data)
		}
	}
	return files
}

// dataFiles leaves out the marker, which a running node may be replacing at any time.
func (d *memoryDisk) dataFiles() map[string]string {
	files := d.files()
	maps.DeleteFunc(files, func(path, _ string) bool { return strings.HasSuffix(path, "copy.json") })
	return files
}

func (d *memoryDisk) put(path, data string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.names[filepath.Dir(path)] = &inode{dir: true}
	d.names[path] = &inode{data: []byte(data), synced: []byte(data)}
	d.lasting = maps.Clone(d.names)
}

func (d *memoryDisk) intercept(before func(operation, path string) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.before = before
}

// do runs an operation under the lock, and tells it whether it has to fail.
func (d *memoryDisk) do(operation, path string, run func(fault error) error) error {
	d.mu.Lock()
	before := d.before
	d.mu.Unlock()
	var fault error
	if before != nil {
		fault = before(operation, path)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := run(fault); err != nil {
		return &fs.PathError{Op: operation, Path: path, Err: err}
	}
	return nil
}

// unlessFaulty is do for an operation that a fault prevents altogether.
func (d *memoryDisk) unlessFaulty(operation, path string, run func() error) error {
	return d.do(operation, path, func(fault error) error {
		if fault != nil {
			return fault
		}
		return run()
	})
}

func (d *memoryDisk) OpenFile(path string, flag int) (file aof.File, err error) {
	err = d.unlessFaulty("open", path, func() error {
		switch node := d.names[path]; {
		case node == nil && (flag&os.O_CREATE == 0 || d.names[filepath.Dir(path)] == nil):
			return fs.ErrNotExist
		case node != nil && flag&os.O_EXCL != 0:
			return fs.ErrExist
		case node == nil || flag&os.O_TRUNC != 0:
			d.names[path] = &inode{}
		}
		file = &memoryFile{d, path, d.names[path], bytes.NewReader(bytes.Clone(d.names[path].data))}
		return nil
	})
	return file, err
}

func (d *memoryDisk) Mkdir(path string) error {
	return d.unlessFaulty("mkdir", path, func() error {
		if d.names[path] != nil {
			return fs.ErrExist
		}
		d.names[path] = &inode{dir: true}
		return nil
	})
}

func (d *memoryDisk) ReadDir(path string) (entries []fs.DirEntry, err error) {
	err = d.unlessFaulty("readdir", path, func() error {
		listing := fstest.MapFS{}
		for name := range d.names {
			if filepath.Dir(name) == path {
				listing[name] = &fstest.MapFile{}
			}
		}
		entries, _ = listing.ReadDir(path)
		return nil
	})
	return entries, err
}

func (d *memoryDisk) Rename(from, to string) error {
	return d.unlessFaulty("rename", to, func() error {
		d.names[to] = d.names[from]
		delete(d.names, from)
		return nil
	})
}

func (d *memoryDisk) Remove(path string) error {
	return d.unlessFaulty("remove", path, func() error {
		delete(d.names, path)
		delete(d.lasting, path) // The worst case: a removal is the first thing to reach the disk.
		return nil
	})
}

func (d *memoryDisk) Identify(string) string { return "" }

type memoryFile struct {
	disk *memoryDisk
	path string
	node *inode
	read *bytes.Reader
}

func (f *memoryFile) Read(p []byte) (int, error) {
	if err := f.disk.do("read", f.path, func(fault error) error { return fault }); err != nil {
		return 0, err
	}
	return f.read.Read(p)
}

func (f *memoryFile) ReadAt(p []byte, offset int64) (int, error) { return f.read.ReadAt(p, offset) }

// Write stores half of p when it fails.
func (f *memoryFile) Write(p []byte) (n int, err error) {
	err = f.disk.do("write", f.path, func(fault error) error {
		if n = len(p); fault != nil {
			n /= 2
		}
		f.node.data = append(f.node.data, p[:n]...)
		return fault
	})
	return n, err
}

func (f *memoryFile) Sync() error {
	d := f.disk
	return d.do("sync", f.path, func(fault error) error {
		switch {
		case fault != nil:
			f.node.dropped = true
		case f.node.dir:
			for _, path := range slices.Concat(slices.Collect(maps.Keys(d.names)), slices.Collect(maps.Keys(d.lasting))) {
				if node := d.names[path]; filepath.Dir(path) == f.path && node != nil {
					d.lasting[path] = node
				} else if filepath.Dir(path) == f.path {
					delete(d.lasting, path)
				}
			}
		case !f.node.dropped:
			f.node.synced = slices.Clip(f.node.data)
		}
		return fault
	})
}

func (f *memoryFile) Truncate(size int64) error {
	return f.disk.unlessFaulty("truncate", f.path, func() error {
		f.node.data = bytes.Clone(f.node.data[:size])
		return nil
	})
}

func (f *memoryFile) Stat() (info fs.FileInfo, err error) {
	err = f.disk.unlessFaulty("stat", f.path, func() (err error) {
		info, err = fstest.MapFS{"file": {Data: f.node.data}}.Stat("file")
		return err
	})
	return info, err
}

func (f *memoryFile) Close() error {
	return f.disk.do("close", f.path, func(fault error) error { return fault })
}

func (d *memoryDisk) String() string { return fmt.Sprintf("%q", d.files()) }
