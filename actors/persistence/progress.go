package persistence

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/plugins"
)

// progress is how much of the stream the append-only file holds. It tells the watermark, on which replies wait.
type progress struct {
	keeper *Keeper
	// syncWanted asks the appender for a sync ahead of its schedule.
	syncWanted chan struct{}
	// enabled is appendonly, once it has taken effect.
	enabled atomic.Bool
	// synced is file.Synced, for readers that must not wait.
	synced atomic.Int64
	// news is set while announce has something to tell.
	news atomic.Bool

	mu      sync.Mutex
	changed sync.Cond
	era     stamp
	file    commitlog.File
	// unrecorded is set if the stream was inactive at the last cut.
	unrecorded bool
	// following is set while a listed file follows the stream.
	following bool
	// Replies up to these offsets may have left without waiting for a write, or for a sync.
	unwritten, unsynced int64
	err                 error
}

func (p *progress) init(k *Keeper) {
	p.keeper, p.syncWanted, p.changed.L = k, make(chan struct{}, 1), &p.mu
	p.file = commitlog.File{Written: commitlog.Nothing, Synced: commitlog.Nothing}
	p.synced.Store(commitlog.Nothing)
}

func (p *progress) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.file
	change()
	if p.file != before {
		p.publish(before)
	}
	p.changed.Broadcast()
}

func (p *progress) publish(before commitlog.File) {
	e := p.keeper.Data
	p.synced.Store(p.file.Synced)
	e.Watermark.NoteFile(p.file)
	p.news.Store(true)
	if p.file.InUse && !before.InUse {
		p.unwritten = e.Stream.Offset()
	}
	if p.file.InUse != before.InUse || p.file.Policy != before.Policy {
		p.unsynced = e.Stream.Offset()
	}
}

// announce follows any progress, once no lock is held, since it writes the replies that were waiting.
func (p *progress) announce() {
	if p.news.Swap(false) {
		p.keeper.Data.Watermark.Announce()
	}
}

func (p *progress) wake() { p.update(func() {}) }

// now is the stamp of the data in memory. It is exact under the gate.
func (p *progress) now() stamp {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.era.at(p.keeper.Data.Stream.Offset())
}

func (p *progress) begin(era stamp) { p.update(func() { p.era = era }) }

// noteCut is called under the gate. It begins an era if the data may have changed while the offset stood
// still, which holds for the first recorded cut after an unrecorded one too. No file follows the stream then.
func (p *progress) noteCut(recorded bool) {
	p.update(func() {
		if !recorded || p.unrecorded {
			p.era.Era++
		}
		p.unrecorded = !recorded
	})
}

// replaced is called under the gate when other data takes the place of what the
// files hold. Nothing more is acknowledged until they have been written afresh.
func (p *progress) replaced() {
	p.update(func() {
		p.era.Era++
		p.forget()
		p.file.InUse = p.enabled.Load()
	})
	p.update(func() { p.unwritten, p.unsynced = 0, 0 })
}

func (p *progress) forget() {
	p.following, p.file.Written, p.file.Synced = false, commitlog.Nothing, commitlog.Nothing
}

// configure leaves a file that is turned on out of use until it holds the data, so that replies do not wait for a rewrite.
func (p *progress) configure(enabled bool, policy commitlog.SyncPolicy) {
	p.update(func() {
		p.enabled.Store(enabled)
		if p.file.Policy = policy; !enabled {
			p.forget()
			p.file.InUse, p.file.Failed = false, false
			p.setError(nil)
		}
	})
}

// advance is the report of a listed file. A write that has failed is being tried again.
func (p *progress) advance(era stamp, written, synced int64, stalled error) {
	p.update(func() {
		if era.Era == p.era.Era && p.enabled.Load() {
			p.following = true
			p.file = commitlog.File{InUse: true, Written: written, Synced: synced, Policy: p.file.Policy}
			p.setError(stalled)
		}
	})
}

// attach precedes a file's first report, so that the marker can vouch for the
// file before the first acknowledgement that rests on it.
func (p *progress) attach(cut stamp) {
	p.update(func() { p.following = p.following || cut.Era == p.era.Era && p.enabled.Load() })
}

// detach says that no file follows the stream. Replies wait for the next one.
func (p *progress) detach() { p.update(func() { p.following = false }) }

// lose refuses writes until the next advance. Replies wait for the repair.
func (p *progress) lose(err error) {
	p.update(func() {
		p.following = false
		p.setError(err)
	})
}

// fail is lose after a repair has failed: replies wait no longer.
func (p *progress) fail(err error) {
	p.update(func() {
		p.following, p.file.Failed = false, p.file.InUse
		p.setError(err)
	})
	p.announce()
}

func (p *progress) setError(err error) {
	if !p.enabled.Load() || err == nil {
		if p.err != nil {
			p.err = nil
			p.keeper.Data.Exec.Refuse(exec.LogFailed, nil)
		}
		return
	}
	p.err = plugins.Errorf("MISCONF Errors writing to the AOF file: %v", err)
	p.keeper.Data.Exec.Refuse(exec.LogFailed, p.err)
}

func (p *progress) failure() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// claim is what the append-only files are sure to hold of all that is acknowledged, now and from now on.
func (p *progress) claim() claim {
	p.mu.Lock()
	defer p.mu.Unlock()
	written, synced := max(p.file.Written, 0), max(p.file.Synced, 0)
	if !p.following || !p.file.InUse || written < p.unwritten {
		return claim{}
	}
	c := claim{Durability: commitlog.Written, Journaled: true, Written: p.era.at(written), Synced: p.era.at(synced)}
	if p.file.Policy == commitlog.SyncAlways && synced >= p.unsynced {
		c.Durability = commitlog.Synced
	}
	return c
}

// Synced returns the offset of the stream up to which the append-only file is synced, if it is in use.
func (k *Keeper) Synced() (offset int64, ok bool) {
	offset = k.progress.synced.Load()
	return offset, offset != commitlog.Nothing
}

// awaitSynced asks for a sync, and waits until one has covered offset.
func (p *progress) awaitSynced(ctx context.Context, offset int64) error {
	defer context.AfterFunc(ctx, p.wake)()
	p.mu.Lock()
	defer p.mu.Unlock()
	for ; p.file.Synced < offset; p.changed.Wait() {
		switch {
		case p.err != nil:
			return p.err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case p.keeper.life.Err() != nil || !p.enabled.Load():
			return errCancelled
		}
		workers.Wake(p.syncWanted)
	}
	return nil
}
