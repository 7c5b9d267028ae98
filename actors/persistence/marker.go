package persistence

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/keyspace/aof"
)

const (
	markerName    = "copy.json"
	markerVersion = 1
)

// marker is the file that says what the data files beside it are sure to hold.
type marker struct {
	Version int `json:"version"`
	// File is the identity of the marker's own file, so that one from a backup vouches for nothing.
	File string `json:"file"`
	Home string `json:"home"`
	Copy uint64 `json:"copy,string"`
	Boot string `json:"boot"`
	claim
	Snapshot knownSnapshot `json:"snapshot"`
	// Unplaced is slots.Set.Unplaced, packed.
	Unplaced string `json:"unplaced,omitempty"`
}

// claim is what a marker vouches for. The zero value claims nothing.
type claim struct {
	Durability commitlog.Durability `json:"durability"`
	// Journaled is set if the claim rests on the append-only files, and not on a last snapshot.
	Journaled bool `json:"journaled"`
	// The files reach at least Written until the machine restarts, and Synced after that.
	Written stamp `json:"written"`
	Synced  stamp `json:"synced"`
}

// knownSnapshot is the snapshot that the node last saved, or found when it started.
type knownSnapshot struct {
	Name string `json:"name"`
	// Fingerprint is set for one that was found, which may carry no stamp of this dir.
	Fingerprint string `json:"fingerprint"`
	// Stamp is zero for a stranger that the append-only files have superseded.
	Stamp stamp `json:"stamp"`
}

// heldBy reports whether data, loaded during the given boot, is what the claim was made for.
func (m marker) heldBy(loaded, log stamp, boot string) bool {
	least := m.Synced
	if m.Boot == boot && boot != "" {
		least = m.Written
	}
	// A running node's claim lags behind its writes, so a snapshot may reach it and still lack some.
	return loaded.reaches(least) && (!m.Journaled || log.reaches(least))
}

func (k *Keeper) readMarker() (m marker, err error) {
	const longest = 64 << 10
	err = k.readFile(k.path(markerName), func(in *bufio.Reader) error {
		if err := json.NewDecoder(io.LimitReader(in, longest)).Decode(&m); err != nil {
			return err
		}
		if m.Version != markerVersion || m.Home == "" {
			return fmt.Errorf("%w: version %d", errors.ErrUnsupported, m.Version)
		}
		return nil
	})
	if err != nil {
		return marker{}, err
	}
	return m, nil
}

func (k *Keeper) writeMarker(m marker) error {
	path := k.path(markerName)
	return aof.ReplaceFile(k.FS, path, func(w io.Writer) error {
		m.Version, m.File = markerVersion, k.FS.Identify(aof.TemporaryPath(path))
		return json.NewEncoder(w).Encode(m)
	})
}
