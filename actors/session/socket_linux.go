package session

import (
	"encoding/binary"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// socket reads and writes a TCP connection without net.Conn's extra system
// call. With TCP_INQ each read tells whether anything is left, an end of file
// included, so there is no need to read again only to be told EAGAIN.
type socket struct {
	raw     syscall.RawConn
	control [32]byte

	// The state of write, kept here so that it allocates nothing.
	data      []byte
	written   int
	writeOnce func(fd uintptr) bool
}

func newSocket(conn net.Conn) *socket {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	if raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_TCP, unix.TCP_INQ, 1) }) != nil || err != nil {
		return nil
	}
	k := &socket{raw: raw}
	k.writeOnce = func(fd uintptr) bool {
		k.written, _ = syscall.Write(int(fd), k.data) // The queue's writer meets any error again.
		return true
	}
	return k
}

// watch gives the session a turn whenever input arrives, until its read deadline passes.
func (k *socket) watch(s *Session) {
	event := &readable{}
	_ = k.raw.Read(func(fd uintptr) bool {
		for event.fd, event.more = int(fd), true; event.more; {
			if s.killed.Load() || !s.mailbox.Run(event) {
				return true
			}
		}
		return false
	})
}

func (k *socket) read(fd int, buf []byte) (n int, more, open bool) {
	n, controlLen, _, _, err := syscall.Recvmsg(fd, buf, k.control[:], 0)
	switch {
	case err == syscall.EAGAIN || err == syscall.EINTR: //nolint:errorlint // System calls wrap nothing.
		return 0, err == syscall.EINTR, true //nolint:errorlint // As above.
	case err != nil || n == 0:
		return 0, false, false
	}
	return n, controlLen < unix.CmsgLen(4) || binary.NativeEndian.Uint32(k.control[unix.CmsgLen(0):]) > 0, true
}

// write writes what the kernel takes at once.
func (k *socket) write(data []byte) int {
	k.data, k.written = data, 0
	_ = k.raw.Write(k.writeOnce)
	k.data = nil
	return max(k.written, 0)
}
