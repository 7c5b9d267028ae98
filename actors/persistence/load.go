package persistence

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/exec"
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
	return k.journal.actor.do(k.life, func() error {
		began := time.Now()
		from, err := k.load(ctx)
		if err != nil {
			return err
		}
		if keys := k.Data.Slots.Count(); from != "" {
			k.loading.keys.Store(keys)
			k.Logger.Info("data loaded", "from", from, "keys", keys, "took", time.Since(began).Round(time.Millisecond))
		}
		k.saver.savedChanges.Store(k.Data.Counters.Changes())
		k.loading.began.Store(0)
		k.awaitClock = k.workers.Every("clock", k.Second, k.tick)
		return nil
	})
}

func (k *Keeper) load(ctx context.Context) (from string, err error) {
	marker, err := k.identity.recall()
	if err != nil {
		return "", err
	}
	snapshot, log, err := k.findSources()
	if err != nil {
		return "", err
	}
	loaded, err := k.loadNewest(ctx, snapshot, log, marker)
	if err != nil {
		return "", err
	}
	if err := k.protectRestored(marker, snapshot, log, loaded); err != nil {
		return "", err
	}
	if loaded.at.id != "" {
		k.Data.Stream.Restart(loaded.at.id, loaded.at.offset)
	}
	k.Data.Stream.SetDatabase(loaded.at.database)
	k.progress.begin(stamp{Home: marker.Home, Era: 1 + max(snapshot.at.era.Era, log.at.era.Era, marker.Written.Era, marker.Snapshot.Stamp.Era)})
	k.Data.Stream.OnRestart = k.progress.replaced
	if err := k.identity.establish(marker, snapshot, log, loaded); err != nil {
		return "", err
	}
	switch j := &k.journal; {
	case !k.progress.enabled.Load():
	case loaded == log && len(j.dir.Files()) > 0:
		err = j.resume()
	default:
		err = j.rewrite("the files do not hold the data")
	}
	if err != nil {
		return "", err
	}
	if loaded.exists() {
		from = loaded.name
	}
	return from, k.identity.review()
}

// loadNewest goes by the files and not by appendonly, which may have been another when they were written.
func (k *Keeper) loadNewest(ctx context.Context, snapshot, log *source, m marker) (*source, error) {
	chosen, doubt, err := k.choose(ctx, snapshot, log, m)
	switch enabled := k.progress.enabled.Load(); {
	case err != nil || !chosen.exists():
	case chosen == snapshot:
		if enabled && log.exists() {
			k.Logger.Warn("the snapshot is newer than the append-only files, and replaces them", "snapshot", snapshot.name, "files", log.name)
		}
		snapshot.at, err = k.loadSnapshot(ctx, snapshot.name)
	default:
		if !enabled {
			k.Logger.Warn("loading the append-only files although appendonly is no, since no snapshot is newer", "files", log.name)
		}
		if log.at, err = k.replay(ctx, log.paths); err == nil && doubt != "" {
			err = k.dispel(ctx, doubt, snapshot, log)
		}
	}
	return chosen, err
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
	staged, err := k.Data.Snapshots.Load(in, func(bytes, _ int64) error { return k.noteProgress(ctx, bytes) })
	if err != nil {
		return position{}, err
	}
	runner := k.Data.Exec.NewRunner(exec.Client{})
	runner.Begin()
	return snapshotPosition(staged.Aux), errors.Join(runner.Install(staged, nil), runner.End())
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
