package replication

import (
	"context"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// pacedSync is a snapshot of twenty windows that has no disk.
type pacedSync struct {
	*spooler
	r    *Replication
	data []byte
}

func newPacedSync(t *testing.T, room int64, patience time.Duration) pacedSync {
	ctx, cancel := context.WithCancelCause(t.Context())
	s := &fullSync{cancel: cancel, changed: make(chan struct{}), readers: map[*feed]int64{}}
	w := &spooler{fullSync: s, pacing: pacing{window: transferChunk, grace: 10 * time.Millisecond, patience: patience}, ctx: ctx, room: room}
	data := make([]byte, 20*w.window)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // It never fails.
	return pacedSync{w, newRig(t, "master").Replication, data}
}

// addReader returns the replica's end of a feed, and the feed's context.
func (p pacedSync) addReader(t *testing.T, eof bool) (peer, context.Context) {
	ours, theirs := newPeer(t)
	ctx, cancel := context.WithCancelCause(t.Context())
	f := &feed{handshake: handshake{eof: eof}, replication: p.r, sync: p.fullSync, conn: theirs, cancel: cancel, writing: deadline{set: theirs.SetWriteDeadline}}
	p.update(func() { p.readers[f] = 0 })
	context.AfterFunc(ctx, func() { theirs.Close() })
	go func() {
		if !eof {
			_, _ = p.await(ctx, nil, func(progress) bool { return false })
		}
		cancel(f.copySpool(ctx))
		p.leave(f)
	}()
	return ours, ctx
}

func (p pacedSync) write() {
	_, err := p.Write(p.data)
	p.update(func() { p.done, p.err = true, err })
}

func (p pacedSync) requireAll(t *testing.T, from io.Reader) {
	got, err := io.ReadAll(from)
	require.NoError(t, err)
	require.True(t, string(p.data) == string(got))
}

type watched struct {
	io.Reader
	check func()
}

func (w watched) Read(buf []byte) (int, error) {
	w.check()
	return w.Reader.Read(buf)
}

func TestASnapshotWithoutADiskStaysWithinItsWindow(t *testing.T) {
	p := newPacedSync(t, 0, time.Hour)
	replica, _ := p.addReader(t, true)
	go p.write()
	p.requireAll(t, watched{replica, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		require.LessOrEqual(t, p.held(), p.window+transferChunk)
	}})
}

func TestASnapshotGoesOnInMemoryWhenItsFileFails(t *testing.T) {
	p := newPacedSync(t, 0, time.Hour)
	var err error
	p.file, err = createNameless(t.TempDir())
	require.NoError(t, err)
	replica, _ := p.addReader(t, true)
	_, err = p.file.Write(p.data[:1000])
	require.NoError(t, err)
	p.update(func() { p.filed, p.size = 1000, 1000 })
	go func() {
		_, err := p.Write(p.data[1000:])
		p.update(func() { p.done, p.err = true, err })
	}()
	p.requireAll(t, replica)
}

func TestAReplicaThatStandsStillDoesNotHoldUpAnother(t *testing.T) {
	p := newPacedSync(t, 0, 0)
	reading, _ := p.addReader(t, true)
	_, frozen := p.addReader(t, true)
	go p.write()
	p.requireAll(t, reading)
	require.ErrorIs(t, context.Cause(frozen), errLagging)
}

func TestAReplicaThatNeedsTheSizeFirstIsServedIfMemoryHasRoom(t *testing.T) {
	p := newPacedSync(t, 1<<30, time.Hour)
	replica, _ := p.addReader(t, false)
	go p.write()
	p.requireAll(t, replica)

	p = newPacedSync(t, 0, time.Hour)
	_, refused := p.addReader(t, false)
	p.write()
	require.ErrorIs(t, context.Cause(refused), errNoRoom)
}
