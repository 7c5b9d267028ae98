package replication

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/actors/internal/engine"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	getAckCommand = "*3\r\n$8\r\nREPLCONF\r\n$6\r\nGETACK\r\n$1\r\n*\r\n"
	pingCommand   = "*1\r\n$4\r\nPING\r\n"
)

func (r *Replication) wait(c plugins.Call) error {
	if r.Engine.IsReplica() {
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
	offset := engine.ClientOf(c).Offset
	return c.Defer(func(ctx context.Context, reply *resp.Writer) error {
		if millis > 0 {
			var cancel func()
			ctx, cancel = context.WithTimeout(ctx, time.Duration(min(millis, 1<<42))*time.Millisecond)
			defer cancel()
		}
		count := r.AwaitReplicas(ctx, offset, int(wanted), false)
		if r.Engine.IsReplica() {
			return plugins.Error("UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)")
		}
		reply.Int(int64(count))
		return nil
	})
}

// AwaitReplicas waits until wanted replicas have applied the stream up to
// offset or, if synced, have it safe on disk. It returns how many have, also
// when ctx ends or the node stops being a master. Unless ctx has ended, it
// must not be called from a turn.
func (r *Replication) AwaitReplicas(ctx context.Context, offset int64, wanted int, synced bool) (count int) {
	r.await(ctx, offset, func() bool {
		count = 0
		for _, f := range r.feeds {
			if f.online && f.acked >= offset && (!synced || f.synced >= offset) {
				count++
			}
		}
		return count >= wanted
	})
	return count
}

// AwaitHealthy waits until every replica that could replace this master has
// applied the stream up to offset, and reports whether they all have.
func (r *Replication) AwaitHealthy(ctx context.Context, offset int64) bool {
	return r.await(ctx, offset, func() bool {
		view := r.Engine.View()
		healthy := 0
		for _, replica := range view.Replicas(view.Myself().ID) {
			if !replica.Is(cluster.Suspected | cluster.Failed) {
				healthy++
			}
		}
		for _, f := range r.feeds {
			if f.online && f.acked >= offset && r.memberOf(view, f) {
				healthy--
			}
		}
		return healthy <= 0
	})
}

// memberOf tells a feed of one of this master's healthy replicas from that of a tool or a failed node.
func (r *Replication) memberOf(view *cluster.View, f *feed) bool {
	for _, replica := range view.Replicas(view.Myself().ID) {
		if replica.Is(cluster.Suspected|cluster.Failed) && replica.IP == f.ip && int64(replica.Port) == f.port {
			return false
		}
	}
	return f.port != 0
}

// await asks the replicas for their offsets until enough, which runs under the lock, is satisfied.
func (r *Replication) await(ctx context.Context, offset int64, enough func() bool) bool {
	r.waiters.Add(1)
	defer r.waiters.Add(-1)
	for {
		viewChanged := r.Engine.ViewChanged()
		r.mu.Lock()
		done, acknowledged := enough(), r.acknowledged
		r.mu.Unlock()
		if done || ctx.Err() != nil || r.Engine.IsReplica() {
			return done
		}
		r.askForAcks(offset)
		select {
		case <-acknowledged:
		case <-viewChanged:
		case <-ctx.Done():
		case <-r.life.Done():
			return false
		}
	}
}

// askForAcks sends GETACK unless one already follows offset. If writes are
// paused it cannot, and the replicas' reports of every second serve.
func (r *Replication) askForAcks(offset int64) {
	if r.askedUpTo.Load() >= offset {
		return
	}
	if end, ok := r.Engine.AppendControl(getAckCommand); ok {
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
		r.Engine.AppendControl(pingCommand)
	}
}
