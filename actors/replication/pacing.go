package replication

import (
	"context"
	"errors"
	"slices"
	"time"
)

var (
	errNoRoom  = errors.New("it needs the snapshot's size first, and neither the disk nor memory has room for all of it")
	errLagging = errors.New("it held up the other replicas of a snapshot that the disk has no room for")
)

// pacing is how a snapshot that has no room on disk keeps to its replicas' speed.
type pacing struct {
	// window is how far it may run ahead of the slowest.
	window int64
	// grace is how long its beginning is kept for replicas that ask a moment later.
	grace time.Duration
	// patience is how long a replica may stand still while another waits.
	patience time.Duration
}

var usualPacing = pacing{window: 16 << 20, grace: time.Second, patience: 5 * time.Second}

// spooler is the writing end of a fullSync.
type spooler struct {
	*fullSync
	pacing
	ctx   context.Context
	began time.Time
	// onDisk is set until the file has refused something.
	onDisk bool
	// room is how much may be held for replicas that must be told the size first.
	room int64
}

func (w *spooler) Write(data []byte) (int, error) {
	rest := data
	if w.onDisk {
		rest = data[w.writeFile(data):]
		w.onDisk = len(rest) == 0
	}
	for part := range slices.Chunk(rest, transferChunk) {
		if err := w.awaitRoom(); err != nil {
			return 0, err
		}
		w.update(func() { w.hold(part) })
	}
	return len(data), nil
}

func (w *spooler) writeFile(data []byte) (n int) {
	if w.diskHasRoom() {
		n, _ = w.file.Write(data) // Memory takes the rest.
		w.update(func() { w.filed, w.size = w.filed+int64(n), w.size+int64(n) })
	}
	return n
}

func (w *spooler) awaitRoom() error {
	for since := time.Now(); ; {
		w.mu.Lock()
		free, changed := w.makeRoom(time.Since(since)), w.changed
		w.mu.Unlock()
		if free {
			return nil
		}
		select {
		case <-changed:
		case <-time.After(w.grace / 10):
		case <-w.ctx.Done():
			return context.Cause(w.ctx)
		}
	}
}

// makeRoom reports whether another chunk may be held. The caller holds the lock.
func (w *spooler) makeRoom(waited time.Duration) bool {
	if w.held() < w.window {
		return true
	}
	slowest, fastest := w.size, int64(0)
	for f, sent := range w.readers {
		if !f.eof && w.held() < w.room {
			return true
		} else if !f.eof {
			f.cancel(errNoRoom)
		}
		slowest, fastest = min(slowest, sent), max(fastest, sent)
	}
	if time.Since(w.began) < w.grace {
		return false
	}
	if w.release(slowest); w.held() < w.window {
		return true
	}
	for f, sent := range w.readers {
		if sent == slowest && sent < fastest && waited > w.patience {
			f.cancel(errLagging)
		}
	}
	return false
}
