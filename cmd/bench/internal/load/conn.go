package load

import (
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const readBytes = 16 << 10

// A conn is a non-blocking socket that the Go runtime does not watch.
type conn struct {
	fd       int
	out, in  []byte
	written  int
	inFlight []request
	answered int // of inFlight
}

type request struct {
	key number
	due time.Duration // since the run began
}

func dial(addr string) (*conn, error) {
	c, err := net.DialTimeout("tcp", addr, stallLimit)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	raw, err := c.(*net.TCPConn).SyscallConn()
	if err != nil {
		return nil, err
	}
	var fd int
	var dupErr error
	err = raw.Control(func(own uintptr) { fd, dupErr = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, 0) })
	return &conn{fd: fd}, errors.Join(err, dupErr)
}

func (c *conn) flush() error {
	if c.written == len(c.out) {
		return nil
	}
	n, err := unix.Write(c.fd, c.out[c.written:])
	if err != nil {
		return unlessTransient(err)
	}
	if c.written += n; c.written == len(c.out) {
		c.out, c.written = c.out[:0], 0
	}
	return nil
}

func (c *conn) fill() error {
	c.in = slices.Grow(c.in, readBytes)
	n, err := unix.Read(c.fd, c.in[len(c.in):cap(c.in)])
	if err != nil {
		return unlessTransient(err)
	}
	if n == 0 {
		return io.ErrUnexpectedEOF
	}
	c.in = c.in[:len(c.in)+n]
	return nil
}

func (c *conn) events() int16 {
	if len(c.out) > 0 {
		return unix.POLLIN | unix.POLLOUT
	}
	return unix.POLLIN
}

func unlessTransient(err error) error {
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
		return nil
	}
	return err
}
