package snapshot

import (
	"os"
	"runtime"
	"time"
)

// breathEvery is the longest that background work keeps clients from a busy core.
const breathEvery = 100 * time.Microsecond

// breather lets long work give way to clients.
//
// Yielding is not enough, since the runtime looks at sockets only when nothing
// else can run, and a short sleep lasts a millisecond on an idle core. So the
// work waits for a pipe of its own, and wakes together with the ready sockets.
type breather struct {
	in, out *os.File
	last    time.Time
}

// breathe gives way if it has not done so lately. It must not be called from a turn.
func (b *breather) breathe() {
	if b.last.IsZero() {
		b.last = time.Now()
	}
	if time.Since(b.last) < breathEvery {
		return
	}
	if err := b.awaitPoller(); err != nil {
		runtime.Gosched()
	}
	b.last = time.Now()
}

func (b *breather) awaitPoller() (err error) {
	if b.in == nil {
		if b.in, b.out, err = os.Pipe(); err != nil {
			return err
		}
	}
	raw, err := b.in.SyscallConn()
	if err != nil {
		return err
	}
	var token [1]byte
	sent := false
	_ = raw.Read(func(uintptr) bool { // Only Close could fail it.
		if sent {
			return true
		}
		_, err = b.out.Write(token[:])
		sent = true
		return err != nil
	})
	if err == nil {
		_, err = b.in.Read(token[:])
	}
	return err
}

func (b *breather) close() {
	if b.in != nil {
		b.in.Close()
		b.out.Close()
	}
}
