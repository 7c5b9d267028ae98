package persistence

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/data/snapshot"
	"github.com/troupekv/troupe/keyspace/aof"
)

// journal starts, stops and rewrites the append-only file.
//
// There are two kinds of rewrite. While the files are whole, the appender moves
// on to a new listed file at the snapshot's cut, so the old base and all
// incremental files stay valid until the new base replaces them. When they are
// not (the file was just turned on, a full sync replaced the data, or a sync
// failed), a new appender starts at the cut in a file that is listed only
// together with its base.
type journal struct {
	*Keeper
	actor fileActor
	job   job

	// size is that of all listed files, and baseSize what that was after the last rewrite.
	size, baseSize atomic.Int64

	// These belong to the actor.
	dir *aof.Dir
	log *appender
}

// reconfigured follows a CONFIG SET, which may hold the gate, so it waits for no actor.
func (j *journal) reconfigured() error {
	if err := j.identity.reconfigure(); err != nil {
		return err
	}
	j.progress.announce()
	if !j.progress.enabled.Load() {
		j.job.interrupt(errCancelled)
	}
	j.actor.poke()
	return nil
}

func (j *journal) review() {
	const longestRepairRetry, longestRetry = 5, 300
	enabled := j.progress.enabled.Load()
	if !enabled {
		j.closeLog()
	}
	switch state := j.job.status(); {
	case state.requested:
		_ = j.rewrite("requested") // Failures are logged, and shown by INFO.
	case !enabled:
	case j.log == nil || j.log.isLost():
		if state.mayRetry(j.Second, longestRepairRetry) {
			_ = j.rewrite("the files do not hold the data")
		}
	case j.hasGrown() && j.progress.failure() == nil && state.mayRetry(j.Second, longestRetry):
		_ = j.rewrite("it has grown")
	}
}

func (j *journal) hasGrown() bool {
	size, base, growth := j.size.Load(), j.baseSize.Load(), j.settings.rewriteGrowth.Get()
	return growth > 0 && size > j.settings.rewriteMinSize.Get() && float64(size) >= float64(base)*(1+float64(growth)/100)
}

func (j *journal) openDir() (err error) {
	if j.dir == nil {
		j.dir, err = aof.Open(j.FS, j.path(j.settings.logDirName.Get()), j.settings.logName.Get())
	}
	return err
}

func (j *journal) closeLog() {
	if j.log != nil {
		j.log.close()
		j.log = nil
	}
}

func (j *journal) rewrite(reason string) error {
	j.Logger.Info("rewriting the append-only file", "reason", reason)
	if j.log != nil && (j.log.isLost() || j.progress.failure() != nil) {
		j.closeLog()
		j.progress.detach()
	}
	err := j.job.run(j.life, func(ctx context.Context, cut func()) error {
		if j.log != nil {
			return j.extend(ctx, cut)
		}
		err := j.restart(ctx, cut)
		if err != nil && !isInterruption(err) {
			j.progress.fail(err)
		}
		return err
	})
	switch {
	case err == nil:
		j.Logger.Info("append-only file rewritten", "took", j.job.status().took.Round(time.Millisecond))
	case isInterruption(err):
		j.Logger.Info("rewrite abandoned", "reason", err)
	default:
		j.Logger.Error("rewrite failed; the previous files are kept", "error", err)
	}
	return err
}

func (j *journal) extend(ctx context.Context, cut func()) error {
	// A listed file stays until a rewrite succeeds, and this one is tried every second.
	if j.Data.Snapshots.Busy() {
		return snapshot.ErrTooMany
	}
	next, err := j.dir.Extend()
	if err != nil {
		return err
	}
	snapshot, err := j.log.switchTo(next, func() (stamped, error) { return j.cut(nil) })
	if err != nil {
		return err
	}
	cut()
	if err := j.writeBase(ctx, snapshot, next); err != nil {
		return err
	}
	return j.commit(next)
}

func (j *journal) restart(ctx context.Context, cut func()) error {
	if err := j.openDir(); err != nil {
		return err
	}
	file, err := j.dir.Restart()
	if err != nil {
		return err
	}
	var follow func(stamp)
	if j.progress.enabled.Load() {
		follow = func(from stamp) { j.log = j.newAppender(file, from) }
	}
	snapshot, err := j.cut(follow)
	if err == nil {
		cut()
		err = j.writeBase(ctx, snapshot, file)
	}
	if err != nil {
		j.closeLog()
		j.dir.Discard(file)
		return err
	}
	if err = j.commit(file); j.log == nil {
		return errors.Join(err, file.Close())
	} else if err != nil {
		j.closeLog()
		return err
	}
	return j.log.list()
}

func (j *journal) writeBase(ctx context.Context, snapshot stamped, next *aof.Writer) error {
	return j.writeSnapshot(ctx, snapshot, j.dir.BasePath(next), "aof-base", "1")
}

func (j *journal) commit(file *aof.Writer) error {
	sweep, err := j.dir.Commit(file)
	if err != nil {
		return err
	}
	if err := sweep(); err != nil {
		j.Logger.Warn("cannot remove replaced append-only files; the next rewrite will try again", "error", err)
	}
	j.measure()
	return nil
}

func (j *journal) measure() {
	var size int64
	for _, path := range j.dir.Files() {
		size += j.sizeOf(path)
	}
	j.size.Store(size)
	j.baseSize.Store(size)
}

// resume goes on with the files that have just been loaded.
func (j *journal) resume() error {
	file, err := j.dir.Continue()
	if err != nil {
		return err
	}
	j.measure()
	j.Data.Gate.Exclusively(func() {
		j.Data.Stream.Activate()
		j.log = j.newAppender(file, j.progress.now())
	})
	return j.log.list()
}

// openCursor is called under the gate, at the stream's end, where a cursor always opens.
func (j *journal) openCursor(offset int64) *commitlog.Cursor {
	// Clients wait for the appender, but a master's stream does not.
	const healthyLag, failingLag = math.MaxInt32, 64 << 20
	cursor, err := j.Data.Stream.Open(offset, func() int64 {
		if j.Data.Exec.Refusal(exec.LogFailed) != nil {
			return failingLag
		}
		return healthyLag
	})
	if err != nil {
		panic(err)
	}
	return cursor
}
