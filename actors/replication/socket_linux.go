package replication

import (
	"cmp"
	"io"
	"net"
	"reflect"
	"syscall"
)

// socket is a TCP connection whose calls bypass the scheduler. They never block,
// and on a node that idles between batches each ordinary one wakes another thread.
type socket struct {
	net.Conn
	raw     syscall.RawConn
	in, out transfer
}

// transfer is one direction of a socket, so one goroutine at a time may use it.
type transfer struct {
	buf   []byte
	done  int
	errno syscall.Errno
	// The socket is on the heap, where the vector's address is stable.
	vector        syscall.Iovec
	vectorAddress uintptr
	// step is kept here so that a call allocates nothing.
	step func(fd uintptr) (finished bool)
}

// quick returns a connection that is cheaper to read and write, if conn allows it.
func quick(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return conn
	}
	k := &socket{Conn: conn, raw: raw}
	k.in.vectorAddress, k.out.vectorAddress = reflect.ValueOf(&k.in.vector).Pointer(), reflect.ValueOf(&k.out.vector).Pointer()
	k.in.step = func(fd uintptr) bool { return len(k.in.buf) == 0 || k.in.call(syscall.SYS_READV, fd) }
	k.out.step = func(fd uintptr) bool {
		for k.out.done < len(k.out.buf) && k.out.errno == 0 {
			if !k.out.call(syscall.SYS_WRITEV, fd) {
				return false
			}
		}
		return true
	}
	return k
}

// call reports false if the socket is not ready.
func (t *transfer) call(trap, fd uintptr) bool {
	t.vector.Base = &t.buf[t.done]
	t.vector.SetLen(len(t.buf) - t.done)
	for {
		switch n, _, errno := syscall.RawSyscall(trap, fd, t.vectorAddress, 1); errno {
		case syscall.EINTR:
		case syscall.EAGAIN:
			return false
		case 0:
			t.done += int(n)
			return true
		default:
			t.errno = errno
			return true
		}
	}
}

func (t *transfer) result(err error) (int, error) {
	if t.buf, t.vector.Base = nil, nil; t.errno != 0 {
		return t.done, t.errno
	}
	return t.done, err
}

func (k *socket) Read(buf []byte) (int, error) {
	k.in.buf, k.in.done, k.in.errno = buf, 0, 0
	n, err := k.in.result(k.raw.Read(k.in.step))
	if n == 0 && len(buf) > 0 {
		err = cmp.Or(err, io.EOF)
	}
	return n, err
}

func (k *socket) Write(data []byte) (int, error) {
	k.out.buf, k.out.done, k.out.errno = data, 0, 0
	return k.out.result(k.raw.Write(k.out.step))
}
