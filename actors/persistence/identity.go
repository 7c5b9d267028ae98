package persistence

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/keyspace/aof"
)

// identity keeps the id of the node's copy, and the marker by which the next
// start knows whether that copy has lost anything. A claim is made after it has
// become true, and withdrawn before it stops being so.
type identity struct {
	*Keeper
	id        atomic.Uint64
	journaled atomic.Bool

	// mu is held while the marker is written, and never while waiting for the gate.
	mu sync.Mutex
	// marker is what the file should say, and saved what it is known to say.
	marker, saved marker
	// vouches is set while the file may hold a claim.
	vouches bool
	// retired is the last era of the data that RenewCopy gave up.
	retired int64
	failing bool
}

func newCopyID() uint64 { return 1 + rand.Uint64N(math.MaxUint64) }

// Copy returns the id of the node's copy, and whether its data was loaded from
// append-only files that the node was keeping up when it stopped. It does not block, and is valid after Load.
func (k *Keeper) Copy() (id uint64, journaled bool) {
	return k.identity.id.Load(), k.identity.journaled.Load()
}

// RenewCopy gives the copy a new id. It must precede a replacement of the data, which must not happen if it fails.
func (k *Keeper) RenewCopy() error {
	i := &k.identity
	i.mu.Lock()
	defer i.mu.Unlock()
	next := i.marker
	next.Copy, next.claim = newCopyID(), claim{}
	if err := i.withdraw(next); err != nil {
		return err
	}
	i.retired = k.progress.now().Era
	i.journaled.Store(false)
	i.id.Store(next.Copy)
	return nil
}

// recall reads the marker. One that is damaged vouches for nothing, but a disk that cannot be read is an error.
func (i *identity) recall() (marker, error) {
	m, err := i.readMarker()
	if errors.Is(err, fs.ErrNotExist) {
		return marker{Home: newHome()}, nil
	} else if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return m, err
	} else if err != nil {
		i.Logger.Warn("ignoring a damaged file", "error", err)
		return marker{Home: newHome()}, nil
	}
	return m, nil
}

// establish keeps the id of old if the loaded data has lost nothing. It precedes any change to the data files.
func (i *identity) establish(old marker, snapshot, log, loaded *source) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.saved, i.vouches = old, old.claim != claim{}
	next, held := old, log.at.stamp()
	if snapshot.exists() {
		next.Snapshot = knownSnapshot{Name: filepath.Base(snapshot.name), Fingerprint: snapshot.fingerprint}
		if saved := old.stampOf(snapshot); loaded == snapshot {
			next.Snapshot.Stamp, held = i.progress.now(), saved
		} else if saved.Home == old.Home {
			next.Snapshot.Stamp = saved
		}
	}
	intact := old.File == i.FS.Identify(i.path(markerName)) && old.heldBy(held, log.at.stamp(), i.Boot)
	if !intact {
		next.claim = claim{}
	}
	if !(commitlog.Copy{ID: next.Copy, Boot: next.Boot, Durability: next.Durability}).Survived(i.Boot) {
		if old.Copy != 0 {
			i.Logger.Info("the files may lack acknowledged writes, so they do not count as an in-sync copy")
		}
		next.Copy, next.Durability = newCopyID(), commitlog.Volatile
	}
	i.id.Store(next.Copy)
	i.journaled.Store(next.Journaled)
	return i.withdraw(next)
}

// review makes the marker say what is true now.
func (i *identity) review() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.assert(i.progress.claim())
}

// reconfigure lowers the claim to what the settings can keep up, and only then lets them take effect.
func (i *identity) reconfigure() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	enabled, policy := i.settings.appendOnly.Get(), i.settings.policy()
	lowered := i.marker.claim
	if !enabled {
		lowered = claim{}
	} else if policy != commitlog.SyncAlways {
		lowered.Durability = min(lowered.Durability, commitlog.Written)
	}
	if lowered != i.marker.claim {
		if err := i.assert(lowered); err != nil {
			return err
		}
	}
	i.progress.configure(enabled, policy)
	return nil
}

// seal records that the node has stopped with all its data on disk, if that is so.
func (i *identity) seal() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	end := i.progress.now()
	logged, saved := i.progress.claim().Synced == end, i.marker.Snapshot.Stamp == end && i.saver.unsavedChanges() == 0
	if !logged && !saved {
		return nil
	}
	return i.assert(claim{Durability: commitlog.Synced, Journaled: logged, Written: end, Synced: end})
}

// noteSnapshot is told of each snapshot that has been saved or reloaded.
func (i *identity) noteSnapshot(snapshot knownSnapshot) {
	i.mu.Lock()
	defer i.mu.Unlock()
	next := i.marker
	next.Snapshot = snapshot
	_ = i.save(next) // The next review tries again.
}

func (i *identity) assert(c claim) error {
	if c.Written.Era <= i.retired {
		c = claim{}
	}
	next := i.marker
	next.Boot, next.claim = i.Boot, c
	if c.Durability < i.marker.Durability || c.Journaled != i.marker.Journaled {
		return i.withdraw(next)
	}
	_ = i.save(next) // An earlier, lesser claim stays true.
	return nil
}

// withdraw fails only if the file may still hold a claim that next has given up.
func (i *identity) withdraw(next marker) error {
	before := i.marker
	err := i.save(next)
	if err == nil || !i.vouches {
		return nil
	}
	// This works on a full disk too.
	if aof.RemoveFile(i.FS, i.path(markerName)) == nil {
		i.vouches = false
		return nil
	}
	i.marker = before
	return fmt.Errorf("cannot update %s: %w", markerName, err)
}

func (i *identity) save(next marker) error {
	next.Unplaced = i.Data.Slots.Unplaced().Pack()
	i.marker = next
	needless := i.saved.Version == 0 && !i.vouches && next.claim == claim{} && next.Snapshot == knownSnapshot{} && next.Unplaced == ""
	if next.Version = markerVersion; next == i.saved && !i.failing || needless {
		return nil
	}
	i.vouches = i.vouches || next.claim != claim{}
	err := i.writeMarker(next)
	if err == nil {
		i.saved, i.vouches = next, next.claim != claim{}
	} else if !i.failing {
		i.Logger.Warn("cannot write "+markerName+"; after a restart the node may not count as an in-sync copy", "error", err)
	}
	i.failing = err != nil
	return err
}
