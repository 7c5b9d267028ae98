package session

import (
	"encoding/binary"
	"net"
	"reflect"
	"syscall"

	"golang.org/x/sys/unix"
)

// socket reads and writes a TCP connection more cheaply than net.Conn does.
//
// With TCP_INQ each read tells whether anything is left, an end of file
// included, so there is no need to read again only to be told EAGAIN. The calls
// never block, so they bypass the scheduler, which would take a write of some
// microseconds as a reason to wake another thread.
type socket struct {
	raw     syscall.RawConn
	control [32]byte

	// The socket is on the heap, where the header's address is stable.
	header        unix.Msghdr
	buffer        unix.Iovec
	headerAddress uintptr

	// fd is the descriptor during a turn that began with input, and otherwise -1.
	fd        int
	outgoing  []byte
	written   int
	writeOnce func(fd uintptr)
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
	k := &socket{raw: raw, fd: -1}
	k.header.Iov, k.header.Control = &k.buffer, &k.control[0]
	k.header.SetIovlen(1)
	k.headerAddress = reflect.ValueOf(&k.header).Pointer()
	k.writeOnce = func(fd uintptr) {
		// The queue's writer meets any error again.
		address, size := reflect.ValueOf(&k.outgoing[0]).Pointer(), uintptr(len(k.outgoing))
		if n, _, errno := syscall.RawSyscall6(unix.SYS_SENDTO, fd, address, size, unix.MSG_NOSIGNAL, 0, 0); errno == 0 {
			k.written = int(n)
		}
	}
	return k
}

// watch gives the session a turn whenever input arrives, until its read deadline
// passes. It also returns, and says so, when the client has become a subscriber.
func (k *socket) watch(s *Session) (subscribed bool) {
	event, already := &readable{}, s.output.subscribed.Load()
	_ = k.raw.Read(func(fd uintptr) bool {
		for event.fd, event.more = int(fd), true; event.more; {
			if s.killed.Load() || !s.mailbox.Run(event) {
				return true
			}
		}
		subscribed = !already && s.output.subscribed.Load()
		return subscribed
	})
	return subscribed
}

// await returns when watch has something to do. It needs very little stack.
func (k *socket) await() {
	_ = k.raw.Read(func(fd uintptr) bool {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return ready != 0
	})
}

// read may be followed by writes that use its descriptor, until done.
func (k *socket) read(fd int, buf []byte) (n int, more, open bool) {
	k.fd = fd
	k.buffer.Base = &buf[0]
	k.buffer.SetLen(len(buf))
	k.header.SetControllen(len(k.control))
	count, _, errno := syscall.RawSyscall(unix.SYS_RECVMSG, uintptr(fd), k.headerAddress, 0)
	k.buffer.Base = nil
	switch {
	case errno == syscall.EAGAIN || errno == syscall.EINTR:
		return 0, errno == syscall.EINTR, true
	case errno != 0 || count == 0:
		return 0, false, false
	}
	told := int(k.header.Controllen) >= unix.CmsgLen(4)
	return int(count), !told || binary.NativeEndian.Uint32(k.control[unix.CmsgLen(0):]) > 0, true
}

func (k *socket) done() { k.fd = -1 }

// write writes what the kernel takes at once.
func (k *socket) write(data []byte) int {
	if k.outgoing, k.written = data, 0; k.fd >= 0 {
		k.writeOnce(uintptr(k.fd))
	} else {
		_ = k.raw.Control(k.writeOnce)
	}
	k.outgoing = nil
	return k.written
}
