// Package persistence keeps a node's data across restarts, in snapshots and in
// the append-only file.
//
// Two actors do the slow work, one job at a time each, so that neither waits for
// the other: the saver writes snapshots, and the journal starts, stops and
// rewrites the append-only file. Beside them an appender copies the stream of
// writes to disk. Commands never wait for an actor while they hold a turn.
package persistence

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/snapshot"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/keyspace/aof"
	"github.com/troupekv/troupe/keyspace/rdb"
)

// Options is what a Keeper needs from its node.
type Options struct {
	Data   *data.Plane
	Logger hclog.Logger
	FS     aof.FS
	Dir    string
	// Boot names this start of the machine, as BootID does.
	Boot string
	// Restoring tells that the operator has put a backup in place.
	Restoring bool
	// Second is the period of syncs, reviews and retries. Only tests shorten it.
	Second time.Duration
	// AwaitReplicas waits until want replicas have synced the stream up to offset
	// to their own append-only files, or until ctx ends, and returns how many have.
	AwaitReplicas func(ctx context.Context, offset int64, want int) int
}

// Keeper is one node's persistence. Its methods are called in this order:
// Manifest, Open, Spawn, Load, and at last Close, which may follow any of them.
type Keeper struct {
	Options
	settings *settings
	loading  loading
	saver    saver
	journal  journal
	progress progress
	identity identity
	// settled is set once a shutdown has put the data on disk. Without it Close is a crash.
	settled atomic.Bool

	// life ends when Close begins.
	life    context.Context
	workers *workers.Group
	// awaitClock waits for the last tick.
	awaitClock func()
}

// New returns a keeper whose settings can be declared.
func New(background *workers.Group) *Keeper {
	k := &Keeper{settings: newSettings(), life: background.Context(), workers: background, awaitClock: func() {}}
	k.saver.Keeper, k.journal.Keeper, k.identity.Keeper = k, k, k
	k.saver.savedAt.Store(time.Now().UnixNano())
	k.progress.init(k)
	return k
}

// Open follows the reading of the configuration.
func (k *Keeper) Open(options Options) {
	k.Options = options
	k.loading.begin()
	k.settings.appendOnly.settle()
	k.progress.configure(k.settings.appendOnly.Get(), k.settings.policy())
	k.Data.Watermark.OnSyncWanted = func() { workers.Wake(k.progress.syncWanted) }
}

// Spawn starts the actors as children of ctx's actor.
func (k *Keeper) Spawn(ctx actor.Context) error {
	return errors.Join(k.saver.actor.spawn(ctx, "saver", k, k.saver.review), k.journal.actor.spawn(ctx, "journal", k, k.journal.review))
}

// Close abandons any snapshot or rewrite, and syncs and closes the append-only file.
// Nothing may change the data or acknowledge it any more.
func (k *Keeper) Close() {
	k.workers.Cancel()
	k.saver.actor.stop()
	k.journal.actor.stop()
	k.awaitClock()
	k.journal.closeLog()
	k.workers.Stop()
	k.progress.wake()
	if k.settled.Load() {
		_ = k.identity.seal() // It logs its failure.
	}
}

func (k *Keeper) tick() {
	k.saver.actor.poke()
	k.journal.actor.poke()
	_ = k.identity.review() // It logs its failure.
}

func (k *Keeper) path(name string) string { return filepath.Join(k.Dir, name) }

// stamped is a snapshot that knows its place among the dir's files.
type stamped struct {
	*snapshot.Snapshot
	stamp stamp
}

// cut takes a snapshot. follow, if set, runs under the gate, and can read the stream from the cut on.
func (k *Keeper) cut(follow func(stamp)) (s stamped, err error) {
	s.Snapshot, err = k.Data.Snapshots.Take(snapshot.Options{Format: rdb.Own(), Record: follow != nil, AtCut: func(snapshot *snapshot.Snapshot) {
		k.progress.noteCut(snapshot.Recorded)
		if s.stamp = k.progress.now(); follow != nil {
			follow(s.stamp)
		}
	}})
	return s, err
}

// writeSnapshot writes a snapshot in place of the file at path, and closes it.
func (k *Keeper) writeSnapshot(ctx context.Context, snapshot stamped, path string, aux ...string) error {
	defer snapshot.Close()
	aux = append(aux, eraField, snapshot.stamp.era())
	return aof.ReplaceFile(k.FS, path, func(w io.Writer) error { return snapshot.WriteRDB(ctx, w, aux...) })
}

// isInterruption tells an attempt that was overtaken by events from one that the disk failed.
func isInterruption(err error) bool {
	return errors.Is(err, snapshot.ErrDataReplaced) || errors.Is(err, snapshot.ErrTooMany) ||
		errors.Is(err, commitlog.ErrRestarted) || errors.Is(err, workers.ErrStopping) || errors.Is(err, errCancelled)
}
