package persistence

import (
	"os"
	"runtime"
	"syscall"
)

// poller lets clients whose commands have reached their sockets run first. Gosched
// alone would not, since the runtime looks at sockets only when nothing else can run.
type poller struct {
	in, out *os.File
	raw     syscall.RawConn
}

// newPoller returns nil if the process has no descriptors to spare.
func newPoller() *poller {
	in, out, err := os.Pipe()
	if err != nil {
		return nil
	}
	raw, _ := in.SyscallConn() // Only a nil file has none.
	return &poller{in, out, raw}
}

// yield returns once the runtime has looked at the sockets, and their goroutines have had a turn.
func (p *poller) yield() {
	if p != nil {
		var signal [1]byte
		sent := false
		_ = p.raw.Read(func(fd uintptr) bool {
			if sent {
				_, _ = syscall.Read(int(fd), signal[:])
				return true
			}
			_, err := p.out.Write(signal[:])
			sent = true
			return err != nil
		})
	}
	runtime.Gosched()
}

func (p *poller) close() {
	if p != nil {
		p.in.Close()
		p.out.Close()
	}
}
