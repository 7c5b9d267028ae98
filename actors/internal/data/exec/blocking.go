package exec

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/slots"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// ErrDemoted ends a wait that only a master could have served.
const ErrDemoted plugins.Error = "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"

const (
	// longestNap, in milliseconds, keeps a far Wait.Until from overflowing a timer.
	longestNap = 3_600_000
	// retryPause follows a time that has come without ending the wait, as while writes are paused.
	retryPause = 10 * time.Millisecond
)

// waiter is a blocked client. It lives in its slot, whose turn alone decides
// between delivery and timeout.
type waiter struct {
	// cost is that of the first try, with the request as it came.
	cost    Cost
	request Request
	flags   plugins.Flags
	client  Client
	need    slots.Need
	// slot is one in which it waits, and database that of its keys.
	slot, database int
	// polled is the first of its keys.
	polled []byte
	// until is the latest Wait.Until, and postponed tells that it has changed.
	until     atomic.Int64
	postponed chan struct{}
	// places is nil once the wait is over.
	places slots.Places

	reply     resp.Writer
	ticket    commitlog.Ticket
	leaseUsed bool
	// deferred, if set, has yet to write the reply.
	deferred func(context.Context, *resp.Writer) error
	// done closes when the waiter has left its queues with a reply, or with deferred.
	done chan struct{}
	// serving is held while the waiter's command runs again.
	serving sync.Mutex
}

func (w *waiter) Need() slots.Need { return w.need }

func (w *waiter) answered() bool {
	w.serving.Lock()
	defer w.serving.Unlock()
	select {
	case <-w.done:
		return w.deferred == nil
	default:
		return false
	}
}

func (r *Runner) block(c *call) *Pending {
	wait, request := c.wait, *c.request
	c.wait = plugins.Wait{}
	if wait.Args != nil {
		request.Args = wait.Args
	}
	if len(wait.Keys) == 0 {
		wait.Keys = [][]byte{request.key}
	}
	w := &waiter{
		request: request.Clone(), flags: c.flags, client: r.Client, need: slots.Need{Type: wait.Type, WakeOnDelete: wait.WakeOnDelete},
		done: make(chan struct{}), ticket: commitlog.Ticket{Tenure: r.ticket.Tenure, Position: commitlog.Nothing},
		reply: resp.Writer{RESP3: c.reply.RESP3, Limit: c.reply.Limit},
	}
	if wait.Class != "" {
		w.need.Class, w.need.Command = wait.Class, request.Spec.FullName
	}
	w.cost = Cost{Time: c.took, Request: c.request.size()}
	w.need.Roams = c.Standalone() && (request.wide || !request.Spec.DeclaredKeysOnly)
	w.slot, w.database = hashslot.Of(wait.Keys[0]), c.database
	w.places = r.executor.Slots.Enqueue(w, w.database, wait.Keys)
	w.polled, w.postponed = bytes.Clone(wait.Keys[0]), make(chan struct{}, 1)
	w.until.Store(wait.Until)
	return &Pending{Answered: w.answered, Wait: func(ctx context.Context, reply *resp.Writer) {
		r.await(ctx, w, wait.Timeout, wait.Poll)
		*reply = w.reply
		r.Client.Offset, r.ticket = w.client.Offset, w.ticket
		r.wrote, r.leaseUsed = w.leaseUsed, w.leaseUsed
		if w.deferred != nil {
			r.deferral(w.request.Spec, w.deferred).Wait(ctx, reply)
		}
	}}
}

// release ends a wait whose reply has been written.
func (r *Runner) release(w *waiter) {
	for queue := range w.places {
		if _, slot, _ := queue.Key(); !r.exclusive {
			r.reaches(slot)
		}
	}
	r.executor.Slots.Dequeue(w.places)
	w.places = nil
	close(w.done)
}

// await returns when the waiter has its reply.
func (r *Runner) await(ctx context.Context, w *waiter, timeout, poll time.Duration) {
	var polls <-chan time.Time
	if poll > 0 {
		polls = time.Tick(poll)
	}
	if timeout > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	for pause := time.Duration(0); ; {
		// The view may have changed since the command was routed, so check first.
		viewChanged, clockMoved := r.executor.ViewChanged(), *r.executor.clockMoved.Load()
		var due <-chan time.Time
		if until := w.until.Load(); until != 0 {
			due = time.After(max(time.Duration(min(until-r.executor.Now(), longestNap))*time.Millisecond, pause))
		}
		if view := r.executor.View(); !view.Up() || !view.Serves(w.slot) {
			r.interrupt(w, func() error { return r.reroute(w) })
		}
		select {
		case <-w.done:
			return
		case <-viewChanged:
		case <-clockMoved:
		case <-w.postponed:
			pause = 0
		case <-due:
			r.executor.poll(w)
			pause = retryPause
		case <-polls:
			r.executor.poll(w)
		case <-ctx.Done():
			r.interrupt(w, func() error { return context.Cause(ctx) })
			return
		}
	}
}

// poll serves a waiter as if its key had changed, unless no write could have changed it now.
func (e *Executor) poll(w *waiter) {
	r := e.NewRunner(Client{})
	r.Begin()
	r.Visit(w.slot, func(t Turn) {
		r.readersOnly = !r.mayChange(t.index) || t.slot().Obstacle(true) != nil || e.refusalOf(plugins.Write|plugins.AllowOOM|plugins.Loading|plugins.Stale) != nil
		if len(w.places) > 0 && !r.passesOver(w) && !t.slot().Holds(w.database, w.polled) && e.refusalOf(w.flags) == nil {
			if !e.IsReplica() {
				r.dependOnSlot(t.index) // No write of this turn covers what the waiters will see.
			}
			r.markReady(t.slot().WaitQueue(w.database, w.polled), false)
			r.serveWaiters()
			// Its time counts even if the key, as it is now, does not wake it.
			if until := w.until.Load(); w.places != nil && until != 0 && until <= r.now && !r.broken {
				r.serve(w)
				r.client = &r.Client
			}
		}
	})
	_ = r.End() // The waiter's own ticket covers its reply.
}

func (r *Runner) passesOver(w *waiter) bool { return r.readersOnly && w.flags&mayChange != 0 }

// interrupt ends a wait if it is still on and cause returns an error.
func (r *Runner) interrupt(w *waiter, cause func() error) {
	r.Begin()
	r.Visit(w.slot, func(Turn) {
		if w.places == nil {
			return
		}
		err := cause()
		if err == nil {
			return
		}
		if _, isReply := errors.AsType[plugins.Error](err); isReply {
			r.failWait(w, err)
		} else {
			if !r.executor.IsReplica() {
				r.dependOnSlot(w.slot)
				w.ticket = r.ticket
			}
			w.reply.NullArray()
			r.finishWait(w)
		}
		r.release(w)
	})
}

func (r *Runner) finishWait(w *waiter) {
	w.cost.Reply = int64(w.reply.Len())
	r.finish(&w.request, w.cost)
}

func (r *Runner) failWait(w *waiter, err error) {
	r.tally.Failed(w.request.Spec.ID)
	r.executor.Counters.ReplyError(&w.reply, err)
}

// reroute returns the redirect for a waiter whose slot has left. While the
// slot is only migrating, the waiter stays.
func (r *Runner) reroute(w *waiter) error {
	view, slot := r.executor.View(), w.slot
	if view.Up() && (view.Serves(slot) || view.ImportingFrom(slot) != nil && !r.executor.IsReplica()) {
		return nil
	}
	redirect := r.route(view, slot, w.flags, &w.request, nil)
	if redirect == nil && view.Standalone() && w.flags&plugins.Write != 0 {
		return ErrDemoted
	}
	return redirect
}

// markReady has a key's waiters served at the end of the turn.
func (r *Runner) markReady(queue *slots.WaitQueue, quiet bool) {
	if queue == nil {
		return
	}
	if r.wakes.count++; queue.MarkReady(quiet) {
		r.ready = append(r.ready, queue)
	}
}

// serveWaiters runs the commands of the clients whose keys this turn changed.
// Those may make more keys ready, as BLMOVE does.
func (r *Runner) serveWaiters() {
	client, source, transaction, leaseUsed := r.client, r.source, r.job.transaction, r.leaseUsed
	r.source, r.job.transaction = fromClient, false
	for i := 0; i < len(r.ready); i++ {
		r.serveQueue(r.ready[i])
	}
	clear(r.ready)
	r.ready, r.wakes.causes = r.ready[:0], nil
	r.client, r.source, r.job.transaction, r.leaseUsed = client, source, transaction, leaseUsed
}

func (r *Runner) serveQueue(queue *slots.WaitQueue) {
	queue.Offer(func(next slots.Waiter) (goOn bool) {
		if r.broken {
			return false // The turn's changes will never be committed.
		}
		w, typ := next.(*waiter), r.seek(queue.Key()).Type()
		r.opened--
		if !w.need.WakesFor(typ) {
			return false
		}
		if r.passesOver(w) || r.wakes.causedLast(w) {
			return true
		}
		r.serve(w)
		return w.places == nil || w.need.Class == ""
	})
}

func (r *Runner) serve(w *waiter) {
	w.serving.Lock()
	defer w.serving.Unlock()
	r.client, r.leaseUsed = &w.client, false
	wakesBefore := r.wakes.count
	err := r.readmit(w)
	if err != nil {
		r.Reject(&w.request, err, &w.reply)
		r.release(w)
		return
	}
	// The frames may still be in use by a command that took this turn through Visit.
	c := &call{runner: r, request: &w.request, flags: w.flags, database: w.request.database, reply: &w.reply, progress: progress{canBlock: true}}
	if view := r.executor.View(); w.request.Spec.DeclaredKeysOnly || !isHalfMoved(view, w.slot) {
		err = r.runHandler(c)
	} else if refusal := r.try(view, &w.request, nil, &w.reply, func() { err = r.runHandler(c) }); refusal != nil {
		err = refusal
	}
	if r.effects.count > 0 || len(r.effects.removals) > 0 {
		r.commit()
	}
	if errors.Is(err, errSuspended) && c.deferred != nil {
		w.deferred, err = c.deferred, nil
	}
	if errors.Is(err, errSuspended) && r.wakes.count != wakesBefore {
		err = cmp.Or(r.wakes.noteCause(w), err)
	}
	if errors.Is(err, errSuspended) {
		if w.until.Swap(c.wait.Until) != c.wait.Until && len(w.postponed) == 0 {
			w.postponed <- struct{}{}
		}
		return
	}
	if err != nil {
		r.failWait(w, err)
	}
	r.finishWait(w)
	w.ticket, w.leaseUsed = r.ticket, r.leaseUsed
	r.release(w)
}

func (r *Runner) readmit(w *waiter) error {
	if guard := w.client.Guard; guard != nil {
		if err := guard.Check(w.request.Spec, w.request.Args, w.request.database, command.AtTop, w.request.Spec); err != nil {
			return err
		}
	}
	if err := r.reroute(w); err != nil || w.flags&plugins.Write == 0 {
		return err
	}
	return r.mayWrite(w.slot)
}
