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
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/engine"
	"github.com/troupekv/troupe/keyspace/aof"
	"github.com/troupekv/troupe/keyspace/rdb"
)

var errClosed = errors.New("the node is stopping")

// Options is what a Keeper needs from its node.
type Options struct {
	Engine *engine.Engine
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
	end     context.CancelCauseFunc
	ticking sync.WaitGroup
}

// New returns a keeper whose settings can be declared.
func New() *Keeper {
	k := &Keeper{settings: newSettings()}
	k.life, k.end = context.WithCancelCause(context.Background())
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
	k.Engine.Watermark.OnSyncWanted = func() { signal(k.progress.syncWanted) }
}

// Spawn starts the actors as children of ctx's actor.
func (k *Keeper) Spawn(ctx actor.Context) error {
	return errors.Join(k.saver.worker.spawn(ctx, "saver", k, k.saver.review), k.journal.worker.spawn(ctx, "journal", k, k.journal.review))
}

// Close abandons any snapshot or rewrite, and syncs and closes the append-only file.
// Nothing may change the data or acknowledge it any more.
func (k *Keeper) Close() {
	k.end(errClosed)
	k.saver.worker.stop()
	k.journal.worker.stop()
	k.ticking.Wait()
	k.journal.closeLog()
	k.progress.wake()
	if k.settled.Load() {
		_ = k.identity.seal() // It logs its failure.
	}
}

func (k *Keeper) tick() {
	ticker := time.NewTicker(k.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			k.saver.worker.poke()
			k.journal.worker.poke()
			_ = k.identity.review() // It logs its failure.
		case <-k.life.Done():
			return
		}
	}
}

func (k *Keeper) path(name string) string { return filepath.Join(k.Dir, name) }

// stamped is a snapshot that knows its place among the dir's files.
type stamped struct {
	*engine.Snapshot
	stamp stamp
}

// cut takes a snapshot. follow, if set, runs under the gate, and can read the stream from the cut on.
func (k *Keeper) cut(follow func(stamp)) (s stamped, err error) {
	s.Snapshot, err = k.Engine.Snapshot(engine.SnapshotOptions{Version: fileVersion, Record: follow != nil, AtCut: func(snapshot *engine.Snapshot) {
		if !snapshot.Recorded {
			k.progress.nextEra()
		}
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

const fileVersion = rdb.Version11

// isInterruption tells an attempt that was overtaken by events from one that the disk failed.
func isInterruption(err error) bool {
	return errors.Is(err, engine.ErrDataReplaced) || errors.Is(err, engine.ErrTooManySnapshots) ||
		errors.Is(err, commitlog.ErrRestarted) || errors.Is(err, errClosed) || errors.Is(err, errCancelled)
}

// worker is the actor of the saver or the journal. Their state lives outside it.
type worker struct {
	root  *actor.RootContext
	pid   atomic.Pointer[actor.PID]
	poked atomic.Bool
}

type (
	// review has the actor do whatever is due.
	review struct{}
	// errand has the actor run a function, and answer on a channel with room.
	errand struct {
		run  func() error
		done chan<- error
	}
)

func (w *worker) spawn(parent actor.Context, name string, k *Keeper, onReview func()) error {
	w.root = parent.ActorSystem().Root
	pid, err := parent.SpawnNamed(actor.PropsFromFunc(func(ctx actor.Context) {
		switch message := ctx.Message().(type) {
		case review:
			if w.poked.Store(false); k.life.Err() == nil && !k.loading.active() {
				onReview()
			}
		case errand:
			err := errClosed
			defer func() { message.done <- err }()
			err = message.run()
		}
	}), name)
	w.pid.Store(pid)
	return err
}

// poke asks for a review, unless one is waiting already.
func (w *worker) poke() {
	if pid := w.pid.Load(); pid != nil && !w.poked.Swap(true) {
		w.root.Send(pid, review{})
	}
}

// do runs fn in the actor, after what it is doing now. If ctx ends first, fn still runs.
func (w *worker) do(ctx context.Context, fn func() error) error {
	pid := w.pid.Load()
	if pid == nil {
		return errClosed
	}
	done := make(chan error, 1)
	w.root.Send(pid, errand{fn, done})
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// stop returns once the actor has finished its job, however slow the disk is.
func (w *worker) stop() {
	if pid := w.pid.Swap(nil); pid != nil {
		for errors.Is(w.root.PoisonFuture(pid).Wait(), actor.ErrTimeout) {
		}
	}
}
