package persistence

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/troupekv/troupe/actors/internal/data/snapshot"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/keyspace/rdb/digest"
)

// verdict is which files a start takes when it finds both kinds.
type verdict struct {
	snapshot bool
	// doubt, if set, says why neither is known to be the one that is wanted.
	doubt string
}

const (
	doubtForeign   = "the snapshot was put there from elsewhere"
	doubtRestored  = "the snapshot is older than the one that this node last saved"
	doubtUnrelated = "they share no history that shows which is newer"
)

// newest compares two surveyed sources. logAsked tells that the configuration says appendonly yes.
func newest(snapshot, log *source, m marker, logAsked bool) verdict {
	saved, logged := m.stampOf(snapshot), log.at.stamp()
	switch known := m.Snapshot; {
	case saved.sharesHome(logged) && !logged.reaches(saved):
		return verdict{snapshot: true}
	case saved.sharesHome(logged) && known.Name == filepath.Base(snapshot.name) && saved.sharesHome(known.Stamp) && !saved.reaches(known.Stamp):
		return verdict{doubt: doubtRestored}
	case saved.sharesHome(logged), known.Fingerprint == snapshot.fingerprint && saved == stamp{}:
		return verdict{}
	case snapshot.at.id != "" && snapshot.at.id == log.at.id && snapshot.at.offset > log.at.offset:
		return verdict{snapshot: true}
	case logged.Home == m.Home:
		return verdict{doubt: doubtForeign}
	case slices.Contains(log.histories, snapshot.at.id):
		return verdict{}
	}
	return newestByTime(snapshot, log, saved.Home == m.Home, logAsked)
}

// newestByTime judges files that other programs wrote. A copy has a new time, so
// the times must agree with the files' headers, and with what that program would have loaded.
func newestByTime(snapshot, log *source, ownSnapshot, logAsked bool) verdict {
	switch later := snapshot.modified.After(log.modified) || ownSnapshot && snapshot.modified.Equal(log.modified); {
	case later && snapshot.begun >= log.begun && (ownSnapshot || !logAsked):
		return verdict{snapshot: true}
	case !later && (snapshot.begun <= log.begun || logAsked):
		return verdict{}
	}
	return verdict{doubt: doubtUnrelated}
}

// stampOf returns a snapshot's place among the dir's states, if it has one.
func (m marker) stampOf(snapshot *source) stamp {
	if m.Snapshot.Fingerprint == snapshot.fingerprint {
		return m.Snapshot.Stamp
	}
	return snapshot.at.stamp()
}

// choose returns the source to load. If it has a doubt, that is the log, and must be followed by dispel.
func (k *Keeper) choose(ctx context.Context, snapshot, log *source, m marker) (chosen *source, doubt string, err error) {
	switch {
	case !log.exists():
		return snapshot, "", nil
	case !snapshot.exists():
		return log, "", nil
	}
	for _, s := range []*source{snapshot, log} {
		if err := k.survey(ctx, s); err != nil {
			return nil, "", err
		}
	}
	v := newest(snapshot, log, m, k.settings.appendOnly.asked())
	if !v.snapshot || log.damaged && mayBeAhead(log, snapshot, m) {
		return log, v.doubt, nil
	}
	return snapshot, "", nil
}

// mayBeAhead reports whether a log whose end is unknown may hold writes from after a snapshot's cut.
func mayBeAhead(log, snapshot *source, m marker) bool {
	return m.Journaled || log.modified.After(snapshot.modified) || log.modified.Unix() >= snapshot.begun
}

// dispel stops the start, unless the snapshot holds just what has been loaded from the log.
func (k *Keeper) dispel(ctx context.Context, doubt string, snapshot, log *source) error {
	now := k.Data.Exec.Now()
	var saved digest.Sum
	err := k.readFile(snapshot.name, func(in *bufio.Reader) (err error) {
		saved, err = sumOf(in, now)
		return err
	})
	if err != nil {
		return fmt.Errorf("%w; move it away to start from %s", err, log.name)
	}
	if loaded, err := k.sumOfData(ctx, now); err != nil || loaded == saved {
		return err
	}
	return fmt.Errorf("%s and %s hold different data, and %s: move away the one that must not be loaded", snapshot.name, log.name, doubt)
}

func (k *Keeper) sumOfData(ctx context.Context, now int64) (digest.Sum, error) {
	data, err := k.Data.Snapshots.Take(snapshot.Options{Format: rdb.Own()})
	if err != nil {
		return digest.Sum{}, err
	}
	in, out := io.Pipe()
	defer in.Close()
	k.workers.Go("checksum", func() {
		defer data.Close()
		out.CloseWithError(data.WriteRDB(ctx, out))
	})
	return sumOf(bufio.NewReader(in), now)
}

func sumOf(in *bufio.Reader, now int64) (digest.Sum, error) {
	file, err := rdb.NewReader(in)
	if err != nil {
		return digest.Sum{}, err
	}
	return digest.File(file, now)
}
