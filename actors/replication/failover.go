package replication

import (
	"context"
	"errors"
	"math"
	"net"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/plugins"
)

// failoverState is named as INFO names it.
type failoverState string

const (
	noFailover     failoverState = "no-failover"
	waitingForSync failoverState = "waiting-for-sync"
	// handingOver lasts from this node's demotion until its new master has answered PSYNC FAILOVER.
	handingOver failoverState = "failover-in-progress"
)

var (
	errFailoverAborted = errors.New("FAILOVER ABORT")
	errFailoverTimeout = errors.New("earlier writes were not committed before the timeout")
)

// failover is a standalone master's FAILOVER. Writes wait from its start to its end.
type failover struct {
	// target is a replica's address, or empty for whichever catches up first.
	target  string
	force   bool
	timeout time.Duration

	abort context.CancelCauseFunc
	// answered gets the outcome of the first try to link to the target.
	answered chan error
	// state is guarded by the replication's lock.
	state failoverState
}

func parseFailover(args [][]byte) (*failover, error) {
	f := &failover{state: waitingForSync, answered: make(chan error, 1)}
	for len(args) > 0 {
		switch {
		case plugins.Is(args[0], "force") && !f.force:
			f.force, args = true, args[1:]
		case plugins.Is(args[0], "timeout") && len(args) > 1 && f.timeout == 0:
			millis, err := plugins.Int(args[1])
			if err != nil {
				return nil, err
			}
			if millis <= 0 {
				return nil, errors.New("FAILOVER timeout must be greater than 0")
			}
			f.timeout, args = time.Duration(min(millis, math.MaxInt32))*time.Millisecond, args[2:]
		case plugins.Is(args[0], "to") && len(args) > 2 && f.target == "":
			if _, err := plugins.Int(args[2]); err != nil {
				return nil, err
			}
			f.target, args = net.JoinHostPort(string(args[1]), string(args[2])), args[3:]
		default:
			return nil, plugins.ErrSyntax
		}
	}
	return f, nil
}

func (r *Replication) failOver(c plugins.Call) error {
	if !c.Standalone() {
		return errors.New("FAILOVER not allowed in cluster mode. Use CLUSTER FAILOVER command instead.")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	c.Reply().OK()
	if args := c.Args(); len(args) == 2 && plugins.Is(args[1], "abort") {
		if r.failover == nil {
			return errors.New("No failover in progress.")
		}
		r.failover.abort(errFailoverAborted)
		return nil
	}
	f, err := parseFailover(c.Args()[1:])
	if err == nil {
		err = r.cannotFailOver(f)
	}
	if err != nil {
		return err
	}
	ctx, abort := context.WithCancelCause(r.Workers.Context())
	r.failover, f.abort = f, abort
	reopen := r.Data.Gate.Close(commitlog.Writes)
	r.Workers.Go("failover", func() {
		defer reopen()
		defer r.update(func() { r.failover = nil })
		defer abort(nil)
		if err := r.changePlaces(ctx, f); err != nil {
			r.Logger.Warn("the failover was given up, and this node is still the master", "reason", err)
		}
	})
	return nil
}

// cannotFailOver needs the lock.
func (r *Replication) cannotFailOver(f *failover) error {
	named := slices.IndexFunc(r.feeds, func(each *feed) bool { return each.name() == f.target })
	switch {
	case r.failover != nil:
		return errors.New("FAILOVER already in progress.")
	case r.Data.IsReplica():
		return errors.New("FAILOVER is not valid when server is a replica.")
	case len(r.feeds) == 0:
		return errors.New("FAILOVER requires connected replicas.")
	case f.force && (f.timeout == 0 || f.target == ""):
		return errors.New("FAILOVER with force option requires both a timeout and target HOST and IP.")
	case f.target == "":
	case named < 0:
		return errors.New("FAILOVER target HOST and PORT is not a replica.")
	case !r.feeds[named].online:
		return errors.New("FAILOVER target replica is not online.")
	}
	return nil
}

func (r *Replication) changePlaces(ctx context.Context, f *failover) error {
	patience, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if f.timeout > 0 {
		defer time.AfterFunc(f.timeout, func() { cancel(errFailoverTimeout) }).Stop()
	}
	r.Data.Gate.Drain()
	offset := r.Data.Stream.Offset()
	// Replies that are still held would be given up with this master's tenure.
	if err := r.Data.Watermark.Tenure().Await(patience, offset); err != nil {
		return err
	}
	target, err := r.awaitSuccessor(ctx, patience, f, offset)
	if err != nil {
		return err
	}
	r.update(func() { f.state = handingOver })
	if err := r.Follow(target); err != nil {
		return err
	}
	select {
	case err = <-f.answered:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		return errors.Join(err, r.Follow(""))
	}
	return nil
}

func (r *Replication) awaitSuccessor(ctx, patience context.Context, f *failover, offset int64) (target string, err error) {
	caughtUp := r.await(patience, offset, func() bool {
		return slices.ContainsFunc(r.feeds, func(each *feed) bool {
			target = each.name()
			return each.port != 0 && each.has(offset) && (f.target == "" || f.target == target)
		})
	})
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case caughtUp:
		return target, nil
	case f.force:
		return f.target, nil
	}
	return "", errors.New("no replica caught up before the timeout")
}

func (r *Replication) failoverState() failoverState {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failover == nil {
		return noFailover
	}
	return r.failover.state
}

// answerFailover passes on what has come of a try to link to the master.
func (r *Replication) answerFailover(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if f := r.failover; f != nil && f.state == handingOver {
		select {
		case f.answered <- err:
		default:
		}
	}
}

// takeOver is the replica's side: its master has sent PSYNC FAILOVER.
func (r *Replication) takeOver(historyID string) error {
	switch history, _ := r.Data.Stream.Position(); {
	case !r.Data.View().Alone():
		return errors.New("PSYNC FAILOVER is not supported among nodes that elect their master")
	case !r.Data.IsReplica():
		return errors.New("PSYNC FAILOVER can't be sent to a master.")
	case history.ID != historyID:
		return errors.New("PSYNC FAILOVER replid must match my replid.")
	}
	return r.Follow("")
}
