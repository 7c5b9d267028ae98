package replication

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/snapshot"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/keyspace/rdb"
)

const (
	transferChunk = 256 << 10
	// unplacedField is an aux field that tells a replica which keys it must keep if it is promoted.
	unplacedField = "troupe-unplaced"
)

var errSnapshotSent = errors.New("it has its snapshot and asked for no more")

// syncKind tells apart the snapshots that replicas cannot share.
type syncKind struct {
	format                     rdb.Format
	functionsOnly, oneDatabase bool
}

func (k syncKind) lacksFieldExpiry() bool     { return k.format.Timed == 0 }
func (k syncKind) lacksExtendedStreams() bool { return !k.format.ExtendedStreams }
func (k syncKind) lacksDatabases() bool       { return k.oneDatabase }

// fullSync is one snapshot on its way to any number of replicas. Each reads the
// spool at its own pace. While that is on disk, a slow one holds up no other, and a late one can join.
type fullSync struct {
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	changed chan struct{}
	progress
	// anchor keeps the stream from the cut on, for the replicas that have yet to join.
	anchor *commitlog.Cursor
	// readers holds how much each feed has sent.
	readers map[*feed]int64
}

type progress struct {
	// historyID is set once the snapshot is cut.
	historyID string
	offset    int64
	spool
	done bool
	err  error
}

// joinSync returns the snapshot that is being made, or starts one. The caller must leave it.
func (r *Replication) joinSync(f *feed) *fullSync {
	kind := f.kind
	if s := r.syncs[kind]; s != nil && s.join(f) {
		r.Logger.Info("it shares the snapshot that is being made")
		return s
	}
	ctx, cancel := context.WithCancelCause(r.Workers.Context())
	s := &fullSync{cancel: cancel, changed: make(chan struct{}), readers: map[*feed]int64{f: 0}}
	r.syncs[kind] = s
	r.Workers.Go("full sync", func() {
		err := r.writeSnapshot(ctx, s, kind)
		if err != nil {
			r.Logger.Warn("a full sync's snapshot failed", "error", err)
		}
		s.update(func() { s.done, s.err = true, err })
	})
	return s
}

func (r *Replication) writeSnapshot(ctx context.Context, s *fullSync, kind syncKind) error {
	if !workers.Sleep(ctx, time.Duration(r.settings.syncDelay.Get())*time.Second) {
		return context.Cause(ctx)
	}
	file, err := createNameless(r.Dir())
	w := &spooler{fullSync: s, pacing: usualPacing, ctx: ctx, began: time.Now(), onDisk: err == nil, room: r.Room()}
	s.update(func() { s.file = file })
	options := snapshot.Options{Format: kind.format, OneDatabase: kind.oneDatabase, Record: true, AtCut: func(cut *snapshot.Snapshot) {
		if r.Data.Slots.Databases > 1 {
			r.Data.Stream.RepeatSelect() // Tools that follow a master need not read the snapshot's aux fields.
		}
		anchor, _ := r.Data.Stream.Open(cut.Offset, r.hardLagLimit) // The stream's end is always there.
		s.update(func() { s.anchor, s.historyID, s.offset = anchor, cut.History.ID, cut.Offset })
	}}
	if kind.functionsOnly {
		options.Slots = &cluster.SlotSet{}
	}
	snapshot, err := r.Data.Snapshots.Take(options)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return snapshot.WriteRDB(ctx, w, unplacedField, r.Data.Slots.Unplaced().Pack())
}

func (s *fullSync) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
	if len(s.readers) > 0 {
		return
	}
	s.cancel(errors.New("no replica waits for it"))
	if s.done && s.anchor != nil {
		s.anchor.Close()
	}
	if s.done && s.file != nil {
		s.file.Close()
	}
	if s.done {
		s.chunks = nil
	}
}

func (s *fullSync) join(f *feed) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.done || len(s.readers) == 0 || !s.whole() {
		return false
	}
	s.readers[f] = 0
	return true
}

func (s *fullSync) leave(f *feed) { s.update(func() { delete(s.readers, f) }) }

// await returns the progress once ready is satisfied or the snapshot has
// ended. If idle is set, it is called for every second of waiting.
func (s *fullSync) await(ctx context.Context, idle func() error, ready func(progress) bool) (progress, error) {
	second := time.NewTicker(time.Second)
	defer second.Stop()
	for {
		s.mu.Lock()
		p, changed := s.progress, s.changed
		s.mu.Unlock()
		if p.done || ready(p) {
			return p, p.err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return p, context.Cause(ctx)
		case <-second.C:
			if idle == nil {
				continue
			}
			if err := idle(); err != nil {
				return p, err
			}
		}
	}
}

// sendSnapshot returns when the replica is ready for the stream.
func (f *feed) sendSnapshot(ctx context.Context) error {
	err := f.transfer(ctx)
	f.sync.leave(f)
	switch {
	case err != nil:
		return err
	case f.snapshotOnly:
		return errSnapshotSent
	case f.legacy || !f.eof:
		return nil
	}
	// A replica finds the end mark only if nothing follows it, so the stream waits until it has.
	select {
	case <-f.loaded:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (f *feed) transfer(ctx context.Context) error {
	r, s := f.replication, f.sync
	keepAlive := func() error {
		_, err := f.Write([]byte("\n"))
		return err
	}
	p, err := s.await(ctx, keepAlive, func(p progress) bool { return p.historyID != "" })
	if err != nil {
		return err
	}
	cursor, err := r.Data.Stream.Open(p.offset, r.hardLagLimit)
	if err != nil {
		return err
	}
	r.update(func() { f.cursor, f.state = cursor, "send_bulk" })
	if history, _ := r.Data.Stream.Position(); history.ID != p.historyID {
		return errRoleChanged
	}
	if !f.legacy {
		fmt.Fprintf(f, "+FULLRESYNC %s %d\r\n", p.historyID, p.offset)
	}
	var mark string
	if f.eof {
		mark = commitlog.NewID()
		fmt.Fprintf(f, "$EOF:%s\r\n", mark)
	} else if p, err = s.await(ctx, keepAlive, func(progress) bool { return false }); err == nil {
		fmt.Fprintf(f, "$%d\r\n", p.size)
	}
	if err := errors.Join(err, f.copySpool(ctx)); err != nil {
		return err
	}
	// The acknowledgement can come as soon as the mark has left.
	f.sent.Store(p.offset)
	r.update(func() { f.state, f.heard = "online", time.Now() })
	_, err = io.WriteString(f, mark)
	return err
}

func (f *feed) copySpool(ctx context.Context) error {
	s, buf := f.sync, make([]byte, transferChunk)
	for sent := int64(0); ; {
		p, err := s.await(ctx, nil, func(p progress) bool { return p.size > sent })
		if err != nil || sent == p.size {
			return err
		}
		data, err := p.read(sent, buf)
		if err != nil {
			return err
		}
		if _, err := f.Write(data); err != nil {
			return err
		}
		sent += int64(len(data))
		s.update(func() { s.readers[f] = sent })
	}
}
