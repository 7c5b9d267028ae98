package persistence

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/engine"
)

const readBufferSize = 256 << 10

// loading is the progress of the load at start.
type loading struct {
	// began is in Unix nanoseconds, and 0 once the load has finished.
	began             atomic.Int64
	total, done, keys atomic.Int64
	// earlier is the size of the files before the one being read.
	earlier  int64
	loggedAt time.Time
}

func (l *loading) begin() {
	l.loggedAt = time.Now()
	l.began.Store(l.loggedAt.UnixNano())
}

func (l *loading) active() bool { return l.began.Load() != 0 }

// Load reads the node's data from disk, while clients are told LOADING. The stream then
// stands where the data was saved, so that a replica can resume. If Load fails
// the node must stop: nothing is saved from then on. It must not be called from an actor.
func (k *Keeper) Load(ctx context.Context) error {
	return k.journal.worker.do(k.life, func() error {
		began := time.Now()
		source, err := k.load(ctx)
		if err != nil {
			return err
		}
		if keys, _ := k.Engine.Count(); source != "" {
			k.loading.keys.Store(keys)
			k.Logger.Info("data loaded", "from", source, "keys", keys, "took", time.Since(began).Round(time.Millisecond))
		}
		k.saver.savedChanges.Store(k.Engine.Stats.Changes())
		k.loading.began.Store(0)
		k.ticking.Go(k.tick)
		return nil
	})
}

// load prefers the append-only files if they are on. If there are none yet, it
// starts them from what else there is, where Redis would start empty.
func (k *Keeper) load(ctx context.Context) (source string, err error) {
	j, appendOnly := &k.journal, k.settings.appendOnly.Get()
	var logs []string
	if appendOnly {
		if err := j.openDir(); err != nil {
			return "", err
		}
		logs = j.dir.Files()
	}
	listed := len(logs) > 0
	if single := k.path(k.settings.logName.Get()); appendOnly && !listed && k.exists(single) {
		logs = []string{single} // As Redis 6 and earlier wrote it.
	}
	var at position
	if snapshot := k.path(k.settings.snapshotName.Get()); len(logs) > 0 {
		source = "the append-only file"
		at, err = k.replay(ctx, logs)
	} else if k.exists(snapshot) {
		source = snapshot
		at, err = k.loadSnapshot(ctx, snapshot)
	}
	if err != nil {
		return "", err
	}
	if at.id != "" {
		k.Engine.Stream.Restart(at.id, at.offset)
	}
	switch {
	case listed:
		err = j.resume()
	case appendOnly:
		err = j.rewrite("there is none yet")
	case k.sizeOf(k.path(k.settings.logDirName.Get())) > 0:
		k.Logger.Warn("there are append-only files, but they are not loaded because appendonly is no")
	}
	return source, err
}

// exists is true in case of doubt, so that reading the file reports the cause.
func (k *Keeper) exists(path string) bool {
	file, err := k.FS.OpenFile(path, os.O_RDONLY)
	if err == nil {
		_ = file.Close()
	}
	return !errors.Is(err, fs.ErrNotExist)
}

func (k *Keeper) loadSnapshot(ctx context.Context, path string) (position, error) {
	k.loading.total.Store(k.sizeOf(path))
	var at position
	err := k.readFile(path, func(in *bufio.Reader) (err error) {
		at, err = k.loadRDB(ctx, in)
		return err
	})
	return at, err
}

func (k *Keeper) readFile(path string, read func(*bufio.Reader) error) error {
	file, err := k.FS.OpenFile(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := read(bufio.NewReaderSize(file, readBufferSize)); err != nil {
		return fmt.Errorf("cannot load %s: %w", path, err)
	}
	return nil
}

func (k *Keeper) loadRDB(ctx context.Context, in *bufio.Reader) (position, error) {
	staged, err := k.Engine.Load(in, func(bytes, _ int64) error { return k.noteProgress(ctx, bytes) })
	if err != nil {
		return position{}, err
	}
	runner := k.Engine.NewRunner(engine.Client{})
	runner.Begin()
	return parsePosition(staged.Aux["repl-id"], staged.Aux["repl-offset"]), errors.Join(staged.Commit(runner, nil), runner.End())
}

// noteProgress is told how much of the present file has been read.
func (k *Keeper) noteProgress(ctx context.Context, bytes int64) error {
	l := &k.loading
	l.done.Store(l.earlier + bytes)
	if time.Since(l.loggedAt) >= 2*k.Second {
		l.loggedAt = time.Now()
		k.Logger.Info("loading", "percent", int(l.percent()), "bytes", l.done.Load(), "of", l.total.Load())
	}
	return errors.Join(context.Cause(ctx), context.Cause(k.life))
}

func (l *loading) percent() float64 {
	return 100 * float64(l.done.Load()) / float64(max(l.total.Load(), 1))
}
