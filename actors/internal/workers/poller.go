package workers

import (
	"os"
	"syscall"
)

// Poller lets a busy worker give way to the clients whose commands have reached their sockets. The zero value is ready.
//
// runtime.Gosched is not enough, since the runtime looks at sockets only when nothing
// else can run, and a short sleep lasts a millisecond on an idle core. So the
// worker waits for a pipe of its own, and wakes together with the ready sockets.
type Poller struct {
	in, out *os.File
	raw     syscall.RawConn
}

// Await returns once the runtime has looked at the sockets. It fails at once if the process has no descriptors to spare.
func (p *Poller) Await() (err error) {
	if p.in == nil {
		if p.in, p.out, err = os.Pipe(); err != nil {
			return err
		}
		p.raw, _ = p.in.SyscallConn() // Only a nil file has none.
	}
	var token [1]byte
	sent := false
	_ = p.raw.Read(func(fd uintptr) bool { // Only Close could fail it.
		if sent {
			_, _ = syscall.Read(int(fd), token[:])
			return true
		}
		_, err := p.out.Write(token[:])
		sent = true
		return err != nil
	})
	return nil
}

// Close frees the pipe.
func (p *Poller) Close() {
	if p.in != nil {
		p.in.Close()
		p.out.Close()
	}
}
