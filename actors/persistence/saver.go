package persistence

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/data/snapshot"
	"github.com/troupekv/troupe/plugins"
)

// saver writes snapshots to dbfilename.
type saver struct {
	*Keeper
	actor fileActor
	job   job

	// savedAt is in Unix nanoseconds. savedChanges is the node's count of changes that the file holds.
	savedAt, savedChanges atomic.Int64
	refusing              sync.Mutex
}

func (s *saver) lastSaved() time.Time { return time.Unix(0, s.savedAt.Load()) }

func (s *saver) unsavedChanges() int64 { return s.Data.Counters.Changes() - s.savedChanges.Load() }

func (s *saver) review() {
	const longestRetry = 5
	state, rules := s.job.status(), s.settings.rules
	switch {
	case state.requested:
		_ = s.save("requested") // Failures are logged, and shown by INFO.
	case !state.mayRetry(s.Second, longestRetry):
	case state.err != nil && rules.any():
		_ = s.save("the last one failed")
	case rules.due(time.Since(s.lastSaved()), s.unsavedChanges()):
		_ = s.save("a save rule is due")
	}
}

// save runs in the actor.
func (s *saver) save(reason string) error {
	name := s.settings.snapshotName.Get()
	s.Logger.Info("saving a snapshot", "reason", reason, "file", s.path(name))
	err := s.job.run(s.life, func(ctx context.Context, cut func()) error {
		for {
			if err := s.write(ctx, name, cut); !errors.Is(err, snapshot.ErrDataReplaced) {
				return err
			}
		}
	})
	s.updateRefusal()
	switch {
	case err == nil:
		s.Logger.Info("snapshot saved", "took", s.job.status().took.Round(time.Millisecond))
	case isInterruption(err):
		s.Logger.Info("snapshot abandoned", "reason", err)
	default:
		s.Logger.Error("snapshot failed; the previous one is kept", "error", err)
	}
	return err
}

func (s *saver) write(ctx context.Context, name string, cut func()) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	changes := s.Data.Counters.Changes()
	snapshot, err := s.cut(nil)
	if err != nil {
		return err
	}
	cut()
	if err := s.writeSnapshot(ctx, snapshot, s.path(name)); err != nil {
		return err
	}
	s.identity.noteSnapshot(knownSnapshot{Name: name, Stamp: snapshot.stamp})
	s.savedChanges.Store(changes)
	s.savedAt.Store(time.Now().UnixNano())
	return nil
}

func (s *saver) updateRefusal() {
	s.refusing.Lock()
	defer s.refusing.Unlock()
	var refusal error
	if err := s.job.status().err; err != nil && s.settings.rules.any() && s.settings.stopOnSaveError.Get() {
		refusal = plugins.Errorf("MISCONF Writes are refused because snapshots cannot be saved (see stop-writes-on-bgsave-error): %v", err)
	}
	s.Data.Exec.Refuse(exec.SnapshotFailed, refusal)
}

// SavesAtExit reports whether a shutdown takes a snapshot unless told otherwise.
func (k *Keeper) SavesAtExit() bool { return k.settings.rules.any() }

// Settle puts on disk what a shutdown must not lose: the append-only file, and
// a snapshot if save is set. Writes must have been stopped. While data is being
// loaded it does nothing, since the files hold more than memory does.
func (k *Keeper) Settle(ctx context.Context, save bool) error {
	if k.loading.active() {
		return nil
	}
	var err error
	if save {
		k.saver.job.interrupt(errCancelled)
		err = k.saver.actor.do(ctx, func() error { return k.saver.save("shutting down") })
	}
	if k.progress.enabled.Load() {
		err = errors.Join(err, k.progress.awaitSynced(ctx, k.Data.Stream.Offset()))
	}
	k.settled.Store(err == nil)
	return err
}
