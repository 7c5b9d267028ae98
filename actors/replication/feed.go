package replication

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	// A feed that has made burstWrites small writes in quick succession pauses
	// for gatherTime before each: a system call per batch of commands would cost
	// the master more than running them.
	burstWrites = 16
	gatherTime  = 200 * time.Microsecond
	smallWrite  = 16 << 10

	maxAckLength = 1 << 10
)

// feed is a master's side of one replica's link. It is also the message that asks the actor to admit it.
type feed struct {
	handshake
	replication *Replication
	// legacy feeds began with SYNC: they are told no offset and send no acknowledgements.
	legacy       bool
	wantedID     string
	wantedOffset int64

	conn   net.Conn
	cancel context.CancelCauseFunc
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
	ctx, cancel := context.WithCancelCause(r.life)
	f.conn, f.cancel, f.loaded, f.heard, f.synced = conn, cancel, make(chan struct{}), time.Now(), -1
	if f.ip == "" {
		f.ip, _, _ = net.SplitHostPort(conn.RemoteAddr().String())
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	var helpers sync.WaitGroup
	r.mailbox.Run(f)
	helpers.Go(func() { cancel(f.readAcks(unread)) })
	cancel(f.send(ctx, &helpers))
	conn.Close()
	helpers.Wait()
	r.remove(f)
	r.Logger.Info("a replica's link ended", "replica", f.name(), "reason", context.Cause(ctx))
}

func (f *feed) name() string { return net.JoinHostPort(f.ip, fmt.Sprint(f.port)) }

// admit decides, in the actor's turn, between a partial and a full sync.
func (r *Replication) admit(f *feed) {
	if err := r.cannotFeed(); err != nil {
		f.cancel(err)
		return
	}
	cursor, err := r.resume(f)
	if err == nil {
		r.counters.partialSyncs.Add(1)
		r.Logger.Info("a replica resumes", "replica", f.name(), "offset", f.wantedOffset)
	} else {
		if !f.legacy && f.wantedID != "?" {
			r.counters.refusedPartials.Add(1)
		}
		r.counters.fullSyncs.Add(1)
		r.Logger.Info("a replica needs a full sync", "replica", f.name(), "reason", err)
		f.sync = r.joinSync(f.kind)
	}
	r.update(func() {
		f.cursor, f.state, f.online = cursor, "wait_bgsave", cursor != nil
		if f.online {
			f.state, f.acked = "online", f.wantedOffset
		}
		r.feeds = append(r.feeds, f)
	})
}

func (r *Replication) resume(f *feed) (*commitlog.Cursor, error) {
	history, _ := r.Engine.Stream.Position()
	switch f.historyID = history.ID; {
	case f.legacy || f.wantedID == "?" || f.snapshotOnly:
		return nil, errors.New("it asked for one")
	case f.wantedID == history.ID:
	case f.wantedID != history.PreviousID || f.wantedID == "":
		return nil, errors.New("its data is of another history")
	case f.wantedOffset > history.PreviousOffset:
		return nil, errors.New("it has writes that this node never got")
	}
	return r.Engine.Stream.Open(f.wantedOffset, r.hardLagLimit)
}

func (r *Replication) hardLagLimit() int64 {
	hard, _, _ := r.LagLimit()
	return hard
}

// update changes the feeds, and wakes whoever waits for them.
func (r *Replication) update(change func()) {
	r.mu.Lock()
	change()
	close(r.acknowledged)
	r.acknowledged = make(chan struct{})
	r.mu.Unlock()
	if r.settings.minReplicas.Get() > 0 {
		_ = r.reviewRefusals()
	}
}

func (r *Replication) remove(f *feed) {
	r.update(func() { r.feeds = slices.DeleteFunc(r.feeds, func(other *feed) bool { return other == f }) })
	if f.cursor != nil {
		f.cursor.Close()
	}
}

func (r *Replication) dropFeeds() {
	r.update(func() {
		for _, f := range r.feeds {
			f.cancel(errRoleChanged)
		}
		r.feeds = nil
	})
	clear(r.syncs)
}

// checkFeeds drops the replicas that are silent, or too far behind for too long.
func (r *Replication) checkFeeds() {
	_, soft, softFor := r.LagLimit()
	end := r.Engine.Stream.Offset()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.feeds {
		switch {
		case f.state == "online" && !f.legacy && time.Since(f.heard) > r.settings.timeout():
			f.cancel(errors.New("it was silent for repl-timeout"))
		case f.cursor == nil || soft == 0 || end-f.cursor.Offset() < max(soft, r.Engine.BacklogSize.Get()):
			f.overSoftSince = time.Time{}
		case f.overSoftSince.IsZero():
			f.overSoftSince = time.Now()
		case time.Since(f.overSoftSince) > softFor:
			f.cancel(errors.New("it stayed over the soft client-output-buffer-limit"))
		}
	}
}

func (f *feed) send(ctx context.Context, helpers *sync.WaitGroup) (err error) {
	switch {
	case f.sync != nil:
		err = f.sendSnapshot(ctx)
	case f.cursor == nil:
		err = errClosing
	case f.psync2:
		_, err = fmt.Fprintf(f, "+CONTINUE %s\r\n", f.historyID)
	default:
		_, err = fmt.Fprint(f, "+CONTINUE\r\n")
	}
	if err != nil {
		return err
	}
	// A write to a stalled replica must end when its cursor does.
	helpers.Go(func() {
		select {
		case <-f.cursor.Dropped():
			f.cancel(errors.New("it fell behind by more than client-output-buffer-limit, or the data was replaced"))
		case <-ctx.Done():
		}
	})
	return f.sendStream(ctx)
}

func (f *feed) sendStream(ctx context.Context) error {
	var last time.Time
	for burst := 0; ; {
		data, err := f.cursor.Next(ctx)
		if err != nil {
			return err
		}
		if _, err := f.Write(data); err != nil {
			return err
		}
		now := time.Now()
		if burst++; now.Sub(last) > 10*gatherTime || f.replication.waiters.Load() > 0 {
			burst = 0
		}
		if last = now; burst >= burstWrites && len(data) < smallWrite {
			time.Sleep(gatherTime)
		}
	}
}

// Write sends to the replica, and fails if it takes nothing for repl-timeout.
func (f *feed) Write(data []byte) (int, error) {
	_ = f.conn.SetWriteDeadline(time.Now().Add(f.replication.settings.timeout()))
	n, err := f.conn.Write(data)
	f.replication.counters.bytesOut.Add(int64(n))
	return n, err
}

func (f *feed) readAcks(unread []byte) error {
	var parser resp.Parser
	buf := append(make([]byte, 0, maxAckLength), unread...)
	for {
		args, n, err := parser.Next(buf, nil)
		switch {
		case err != nil:
			return err
		case n > 0:
			f.hear(args)
			buf = buf[:copy(buf, buf[n:])]
			continue
		case len(buf) == cap(buf):
			return errors.New("it sent something other than acknowledgements")
		}
		n, err = f.conn.Read(buf[len(buf):cap(buf)])
		if buf = buf[:len(buf)+n]; err != nil {
			return err
		}
	}
}

// hear takes "REPLCONF ACK offset [FACK offset]". Anything else, such as the
// blank lines of a replica that is loading, only shows that it is alive.
func (f *feed) hear(args [][]byte) {
	f.replication.update(func() {
		f.heard = time.Now()
		if len(args) < 3 || !plugins.Is(args[0], "replconf") || !plugins.Is(args[1], "ack") || f.cursor == nil {
			return
		}
		if offset, ok := resp.ParseInt(args[2]); ok {
			f.acked = max(f.acked, offset)
		}
		if f.synced = -1; len(args) == 5 && plugins.Is(args[3], "fack") {
			f.synced, _ = resp.ParseInt(args[4])
		}
		if !f.online && f.state == "online" {
			f.online = true
			close(f.loaded)
		}
	})
}
