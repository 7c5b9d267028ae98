package persistence

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/engine"
	"github.com/troupekv/troupe/plugins/setting"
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

func (k *Keeper) load(ctx context.Context) (source string, err error) {
	marker, err := k.identity.recall()
	if err != nil {
		return "", err
	}
	logs, snapshot, err := k.findData()
	var at, logged position
	switch {
	case err != nil:
	case len(logs) > 0:
		source = "the append-only file"
		at, err = k.replay(ctx, logs)
		logged = at
	case snapshot != "":
		source = snapshot
		at, err = k.loadSnapshot(ctx, snapshot)
	}
	if err != nil {
		return "", err
	}
	if at.id != "" {
		k.Engine.Stream.Restart(at.id, at.offset)
	}
	k.progress.begin(stamp{Home: marker.Home, Era: 1 + max(at.era.Era, marker.Written.Era, marker.Snapshot.Stamp.Era)})
	k.Engine.Stream.OnRestart = k.progress.replaced
	if err := k.identity.establish(marker, at.stamp(), logged.stamp(), marker.Snapshot); err != nil {
		return "", err
	}
	switch j := &k.journal; {
	case j.dir == nil:
	case len(j.dir.Files()) > 0:
		err = j.resume()
	default:
		err = j.rewrite("there is none yet")
	}
	if err != nil {
		return "", err
	}
	return source, k.identity.review()
}

// findData prefers the append-only files if they are on. If there are none yet
// it takes the snapshot, where Redis would start empty.
func (k *Keeper) findData() (logs []string, snapshot string, err error) {
	entries, err := k.FS.ReadDir(k.Dir)
	if err != nil {
		return nil, "", err
	}
	has := func(name *setting.String) bool {
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name.Get() })
	}
	s := k.settings
	if has(s.snapshotName) {
		snapshot = k.path(s.snapshotName.Get())
	}
	if !s.appendOnly.Get() {
		if has(s.logDirName) {
			k.Logger.Warn("there are append-only files, but they are not loaded because appendonly is no")
		}
		return nil, snapshot, nil
	}
	if err := k.journal.openDir(); err != nil {
		return nil, "", err
	}
	if logs = k.journal.dir.Files(); len(logs) == 0 && has(s.logName) {
		logs = []string{k.path(s.logName.Get())} // As Redis 6 and earlier wrote it.
	}
	return logs, snapshot, nil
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
	return snapshotPosition(staged.Aux), errors.Join(staged.Commit(runner, nil), runner.End())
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
