package replication

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/workers"
)

// feed is a master's side of one replica's link. It is also the message that asks the actor to admit it.
type feed struct {
	handshake
	replication *Replication
	// legacy feeds began with SYNC: they are told no offset and send no acknowledgements.
	legacy       bool
	wantedID     string
	wantedOffset int64

	conn    net.Conn
	writing deadline
	cancel  context.CancelCauseFunc
	standIn standIn
	// sent is the most that the replica can have: Nothing until its snapshot has left.
	sent atomic.Int64
	// Admission sets sync, or cursor and historyID, or neither.
	sync      *fullSync
	historyID string
	// loaded closes at the first acknowledgement.
	loaded chan struct{}

	// Guarded by the replication's lock.
	cursor        *commitlog.Cursor
	state         string
	online        bool
	acked, synced int64
	heard         time.Time
	overSoftSince time.Time
}

func (f *feed) serve(conn net.Conn, unread []byte) {
	r := f.replication
	ctx, cancel := context.WithCancelCause(r.Workers.Context())
	f.conn, f.cancel, f.loaded, f.heard, f.synced = quick(conn), cancel, make(chan struct{}), time.Now(), -1
	f.writing.set = conn.SetWriteDeadline
	f.sent.Store(commitlog.Nothing)
	if f.ip == "" {
		f.ip, _, _ = net.SplitHostPort(conn.RemoteAddr().String())
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	r.mailbox.Run(f)
	awaitReader := r.Workers.Start("ack reader", func() { f.end(f.readAcks(unread)) })
	f.end(f.send(ctx))
	conn.Close()
	awaitReader()
	r.remove(f)
	r.Logger.Info("a replica's link ended", "replica", f.name(), "reason", context.Cause(ctx))
}

func (f *feed) name() string { return net.JoinHostPort(f.ip, fmt.Sprint(f.port)) }

// admit decides, in the actor's turn, between a partial and a full sync.
func (r *Replication) admit(f *feed) {
	if err := r.cannotFeed(&f.handshake); err != nil {
		f.end(err)
		return
	}
	if f.node != "" {
		r.endFeeds(errors.New("the same node has linked again"), func(old *feed) bool { return old.node == f.node })
	}
	r.Data.Exec.Followed.Store(r.Data.View().Standalone())
	cursor, err := r.resume(f)
	if err == nil {
		f.sent.Store(f.wantedOffset)
		r.counters.partialSyncs.Add(1)
		r.Logger.Info("a replica resumes", "replica", f.name(), "offset", f.wantedOffset)
	} else {
		if !f.legacy && f.wantedID != "?" {
			r.counters.refusedPartials.Add(1)
		}
		r.counters.fullSyncs.Add(1)
		r.Logger.Info("a replica needs a full sync", "replica", f.name(), "reason", err)
		f.sync = r.joinSync(f)
	}
	r.update(func() {
		f.cursor, f.state, f.online = cursor, "wait_bgsave", cursor != nil
		if f.online {
			f.state, f.acked = "online", f.wantedOffset
		}
		r.feeds = append(r.feeds, f)
	})
}

func (r *Replication) resume(f *feed) (cursor *commitlog.Cursor, err error) {
	if f.legacy || f.wantedID == "?" || f.snapshotOnly {
		return nil, errors.New("it asked for one")
	}
	if f.kind.lacksDatabases() && r.Data.Slots.Store.HasOtherDatabases() {
		return nil, errors.New("it might ignore a SELECT in the stream")
	}
	if f.kind.lacksFieldExpiry() && r.Data.Slots.Store.HasTimed() {
		return nil, errors.New("it might ignore expiries of fields in the stream")
	}
	if f.kind.lacksExtendedStreams() && r.Data.Exec.ExtendedStreams.Load() {
		return nil, errors.New("it might ignore XNACK and its kin in the stream")
	}
	cursor, f.historyID, err = r.Data.Stream.Resume(f.wantedID, f.wantedOffset, r.hardLagLimit)
	return cursor, err
}

func (r *Replication) hardLagLimit() int64 {
	hard, _, _ := r.LagLimit()
	return hard
}

// update changes the feeds, and wakes whoever waits for them.
func (r *Replication) update(change func()) {
	r.mu.Lock()
	change()
	r.wakeWaiters()
	r.mu.Unlock()
	r.reviewRefusals()
}

func (r *Replication) remove(f *feed) {
	r.update(func() { r.feeds = slices.DeleteFunc(r.feeds, func(other *feed) bool { return other == f }) })
	if f.cursor != nil {
		f.cursor.Close()
	}
}

func (r *Replication) dropFeeds(cause error) {
	r.endFeeds(cause, func(*feed) bool { return true })
	clear(r.syncs)
}

// endFeeds runs in the actor's turn, so that a feed is unlinked before the next one of its node is admitted.
func (r *Replication) endFeeds(cause error, chosen func(*feed) bool) {
	r.mu.Lock()
	feeds := slices.Clone(r.feeds)
	r.mu.Unlock()
	for _, f := range feeds {
		if chosen(f) {
			f.end(cause)
		}
	}
	r.update(func() { r.feeds = slices.DeleteFunc(r.feeds, chosen) })
}

// checkFeeds drops the replicas that are silent, or too far behind for too long.
func (r *Replication) checkFeeds() {
	_, soft, softFor := r.LagLimit()
	end := r.Data.Stream.Offset()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.feeds {
		switch {
		case f.state == "online" && !f.legacy && time.Since(f.heard) > r.settings.timeout():
			f.cancel(errors.New("it was silent for repl-timeout"))
		case f.cursor == nil || soft == 0 || end-f.cursor.Offset() < max(soft, r.BacklogSize.Get()):
			f.overSoftSince = time.Time{}
		case f.overSoftSince.IsZero():
			f.overSoftSince = time.Now()
		case time.Since(f.overSoftSince) > softFor:
			f.cancel(errors.New("it stayed over the soft client-output-buffer-limit"))
		}
	}
}

func (f *feed) send(ctx context.Context) (err error) {
	switch {
	case f.sync != nil:
		err = f.sendSnapshot(ctx)
	case f.cursor == nil:
		err = workers.ErrStopping
	case f.psync2:
		_, err = fmt.Fprintf(f, "+CONTINUE %s\r\n", f.historyID)
	default:
		_, err = fmt.Fprint(f, "+CONTINUE\r\n")
	}
	if err != nil {
		return err
	}
	// A write to a stalled replica must end when its cursor does.
	f.replication.Workers.Go("lag watcher", func() {
		select {
		case <-f.cursor.Dropped():
			f.cancel(errDropped)
		case <-ctx.Done():
		}
	})
	if err = f.sendStream(ctx); errors.Is(err, commitlog.ErrBehind) {
		return errDropped
	}
	return err
}

var errDropped = errors.New("it fell behind by more than client-output-buffer-limit, or the data was replaced")

// Write sends to the replica, and fails if it takes nothing for repl-timeout.
func (f *feed) Write(data []byte) (int, error) {
	f.writing.extend(f.replication.settings.timeout())
	n, err := f.conn.Write(data)
	f.replication.counters.bytesOut.Add(int64(n))
	return n, err
}
