package persistence

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/troupekv/troupe/actors/internal/engine"
	"github.com/troupekv/troupe/plugins"
)

// progress is how much of the stream the append-only file holds. Replies wait on it.
type progress struct {
	keeper *Keeper
	// syncWanted asks the appender for a sync ahead of its schedule.
	syncWanted chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	// While no listed file follows the stream, nothing is synced and no write is worth waiting for.
	written, synced int64
	err             error
}

func (p *progress) init(k *Keeper) {
	p.keeper, p.syncWanted, p.changed.L = k, make(chan struct{}, 1), &p.mu
	p.detach()
}

func (p *progress) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.Broadcast()
}

func (p *progress) wake() { p.update(func() {}) }

func (p *progress) detach() { p.update(func() { p.written, p.synced = math.MaxInt64, -1 }) }

func (p *progress) advance(written, synced int64, err error) {
	p.update(func() {
		p.written, p.synced = written, synced
		p.setError(err)
	})
}

// fail refuses writes until the next advance. A nil err ends that at once.
func (p *progress) fail(err error) { p.update(func() { p.setError(err) }) }

func (p *progress) setError(err error) {
	if !p.keeper.settings.appendOnly.Get() || err == nil {
		if p.err != nil {
			p.err = nil
			p.keeper.Engine.Refuse(engine.LogFailed, nil)
		}
		return
	}
	p.err = plugins.Errorf("MISCONF Errors writing to the AOF file: %v", err)
	p.keeper.Engine.Refuse(engine.LogFailed, p.err)
}

func (p *progress) failure() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// Synced returns the offset of the stream up to which the append-only file is synced, if it is in use.
func (k *Keeper) Synced() (offset int64, ok bool) {
	p := &k.progress
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.synced, p.synced >= 0 && k.settings.appendOnly.Get()
}

// awaitDurable holds back the replies to writes that end at offset: until the
// system has them, so that the node's own death loses none, or with always,
// until the disk has them. Only always withholds a reply because of a failure.
func (p *progress) awaitDurable(offset int64) error {
	s := p.keeper.settings
	if !s.appendOnly.Get() {
		return nil
	}
	if s.syncPolicy.Get() == syncAlways {
		defer p.keeper.Engine.Hooks.Delayed(engine.SyncDelay, time.Now())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for ; s.appendOnly.Get(); p.changed.Wait() {
		always := s.syncPolicy.Get() == syncAlways
		switch {
		case p.synced >= offset, !always && (p.written >= offset || p.err != nil):
			return nil
		case p.err != nil:
			return p.err
		case p.keeper.life.Err() != nil:
			return errClosed
		case p.written == p.synced && p.keeper.Engine.Stream.Offset() < offset:
			return engine.ErrDataReplaced
		}
	}
	return nil
}

// awaitSynced asks for a sync, and waits until one has covered offset.
func (p *progress) awaitSynced(ctx context.Context, offset int64) error {
	defer context.AfterFunc(ctx, p.wake)()
	p.mu.Lock()
	defer p.mu.Unlock()
	for ; p.synced < offset; p.changed.Wait() {
		switch {
		case p.err != nil:
			return p.err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case p.keeper.life.Err() != nil || !p.keeper.settings.appendOnly.Get():
			return errCancelled
		}
		signal(p.syncWanted)
	}
	return nil
}

func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
