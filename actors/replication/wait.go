package replication

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	getAckCommand = "*3\r\n$8\r\nREPLCONF\r\n$6\r\nGETACK\r\n$1\r\n*\r\n"
	pingCommand   = "*1\r\n$4\r\nPING\r\n"
)

func (r *Replication) wait(c plugins.Call) error {
	if r.Data.IsReplica() {
		return errors.New("WAIT cannot be used with replica instances. Please also note that if a replica is " +
			"configured to be writable (which is not the default) writes to replicas are just local and are not propagated.")
	}
	wanted, err := plugins.Int(c.Args()[1])
	if err != nil {
		return err
	}
	millis, ok := resp.ParseInt(c.Args()[2])
	switch {
	case !ok:
		return errors.New("timeout is not an integer or out of range")
	case millis < 0:
		return errors.New("timeout is negative")
	case millis > math.MaxInt64-c.Now():
		return errors.New("timeout is out of range")
	}
	offset := exec.ClientOf(c).Offset
	return c.Defer(func(ctx context.Context, reply *resp.Writer) error {
		if millis > 0 {
			var cancel func()
			ctx, cancel = context.WithTimeout(ctx, time.Duration(min(millis, 1<<42))*time.Millisecond)
			defer cancel()
		}
		count := r.AwaitReplicas(ctx, offset, int(wanted), false)
		if r.Data.IsReplica() {
			return exec.ErrDemoted
		}
		reply.Int(int64(count))
		return nil
	})
}

// AwaitReplicas waits until wanted replicas have acknowledged the stream up to
// offset and, if synced, have it safe on disk. It returns how many have, also
// when ctx ends or the node stops being a master. Unless ctx has ended, it
// must not be called from a turn.
func (r *Replication) AwaitReplicas(ctx context.Context, offset int64, wanted int, synced bool) (count int) {
	r.await(ctx, offset, func() bool {
		count = 0
		for _, f := range r.feeds {
			if f.has(offset) && (!synced || f.synced >= offset) {
				count++
			}
		}
		return count >= wanted
	})
	return count
}

// AwaitHealthy waits until the stream up to offset is on every replica that a commit does not
// wait for, and that could yet replace this master: the Foreign ones, and all while the promise
// is off. It reports whether it is.
func (r *Replication) AwaitHealthy(ctx context.Context, offset int64) bool {
	return r.await(ctx, offset, func() bool {
		view := r.Data.View()
		replicas, lacking := view.Replicas(view.Myself().ID), 0
		for _, replica := range replicas {
			switch {
			case replica.Is(cluster.Suspected | cluster.Failed):
			case replica.Is(cluster.Foreign):
				lacking++
			case promised(view):
			case !slices.ContainsFunc(r.feeds, func(f *feed) bool { return f.node == replica.ID && f.has(offset) }):
				return false
			}
		}
		for _, f := range r.feeds {
			if f.has(offset) && f.mayBeHealthyForeign(replicas) {
				lacking--
			}
		}
		return lacking <= 0
	})
}

// has reports whether the replica has acknowledged offset. The caller holds the lock.
func (f *feed) has(offset int64) bool {
	if f.node != "" {
		return f.online && max(f.replication.Data.Watermark.Acknowledged(f.node), 0) >= offset
	}
	return f.online && f.acked >= offset
}

// mayBeHealthyForeign rules out tools and failed nodes. A Foreign replica does not say which node it is.
func (f *feed) mayBeHealthyForeign(replicas []*cluster.Node) bool {
	return f.node == "" && f.port != 0 && !slices.ContainsFunc(replicas, func(replica *cluster.Node) bool {
		return replica.Is(cluster.Suspected|cluster.Failed) && replica.IP == f.ip && int64(replica.Port) == f.port
	})
}

// await asks the replicas for their offsets until enough, which runs under the lock, is satisfied.
func (r *Replication) await(ctx context.Context, offset int64, enough func() bool) bool {
	r.waiters.Add(1)
	defer r.waiters.Add(-1)
	for {
		viewChanged := r.Data.ViewChanged()
		r.mu.Lock()
		if r.acknowledged == nil {
			r.acknowledged = make(chan struct{})
		}
		done, acknowledged := enough(), r.acknowledged
		mustAsk := slices.ContainsFunc(r.feeds, func(f *feed) bool { return f.node == "" && f.acked < offset })
		r.mu.Unlock()
		if done || ctx.Err() != nil || r.Data.IsReplica() {
			return done
		}
		if mustAsk {
			r.askForAcks(offset)
		}
		select {
		case <-acknowledged:
		case <-viewChanged:
		case <-ctx.Done():
		case <-r.Workers.Context().Done():
			return false
		}
	}
}

// wakeWaiters has await look at the feeds again. The caller holds the lock.
func (r *Replication) wakeWaiters() {
	if r.acknowledged != nil {
		close(r.acknowledged)
		r.acknowledged = nil
	}
}

// askForAcks sends GETACK, which only Foreign replicas need, unless one already follows offset. If writes are
// paused it cannot, and the replicas' reports of every second serve.
func (r *Replication) askForAcks(offset int64) {
	if r.askedUpTo.Load() >= offset {
		return
	}
	if end, ok := r.Data.Exec.AppendControl(getAckCommand); ok {
		r.askedUpTo.Store(end - int64(len(getAckCommand)))
	}
}

func (r *Replication) pingReplicas() {
	r.mu.Lock()
	fed := len(r.feeds) > 0
	r.mu.Unlock()
	// Ticks come a little early or late.
	if fed && time.Since(r.lastPing) > r.settings.pingPeriod()-time.Second/2 {
		r.lastPing = time.Now()
		r.Data.Exec.AppendControl(pingCommand)
	}
}
