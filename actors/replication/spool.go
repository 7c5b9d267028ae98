package replication

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"slices"
	"syscall"
)

// diskReserve is the least free space that a spool leaves to the node's other files.
const diskReserve = 64 << 20

// spool holds a snapshot's bytes. They begin in a nameless file, for as long
// as the disk takes them, and go on in chunks that are released once read.
// A copy of a spool stays readable when the original grows or releases.
type spool struct {
	file        *os.File
	filed, size int64
	chunks      []chunk
}

type chunk struct {
	start int64
	data  []byte
}

func (c chunk) end() int64 { return c.start + int64(len(c.data)) }

func createNameless(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "temp-sync-*.rdb")
	if err == nil {
		os.Remove(file.Name())
	}
	return file, err
}

// diskHasRoom reports whether the file can grow and leave as much free as it has
// taken, which is what a rewrite of the append-only file would need.
func (s *spool) diskHasRoom() bool {
	var disk syscall.Statfs_t
	err := syscall.Fstatfs(int(s.file.Fd()), &disk)
	return err == nil && disk.Bavail*uint64(disk.Bsize) > uint64(max(s.filed, diskReserve))
}

func (s *spool) hold(data []byte) {
	s.chunks = append(s.chunks, chunk{s.size, bytes.Clone(data)})
	s.size += int64(len(data))
}

// held is how many bytes are in memory.
func (s *spool) held() int64 {
	if len(s.chunks) == 0 {
		return 0
	}
	return s.size - s.chunks[0].start
}

// whole reports whether nothing has been released.
func (s *spool) whole() bool { return s.filed+s.held() == s.size }

// release frees the chunks that end at or before offset.
func (s *spool) release(offset int64) {
	if n := s.find(offset); n > 0 {
		s.chunks = slices.Clone(s.chunks[n:])
	}
}

// find returns the index of the first chunk that ends after offset.
func (s *spool) find(offset int64) int {
	i, _ := slices.BinarySearchFunc(s.chunks, offset+1, func(c chunk, end int64) int { return cmp.Compare(c.end(), end) })
	return i
}

// read returns some of the bytes from offset on, which must not have been released. It may use buf.
func (s *spool) read(offset int64, buf []byte) ([]byte, error) {
	if offset < s.filed {
		buf = buf[:min(int64(len(buf)), s.filed-offset)]
		_, err := s.file.ReadAt(buf, offset)
		return buf, err
	}
	if i := s.find(offset); i < len(s.chunks) && s.chunks[i].start <= offset {
		return s.chunks[i].data[offset-s.chunks[i].start:], nil
	}
	return nil, io.ErrUnexpectedEOF
}
