package exec

import (
	"cmp"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/slots"
	"github.com/troupekv/troupe/plugins"
)

const (
	errOutOfMemory plugins.Error = "OOM command not allowed when used memory > 'maxmemory'."
	errReadOnly    plugins.Error = "READONLY You can't write against a read only replica."
	errKeyMoving   plugins.Error = "TRYAGAIN The key is being migrated"
)

// admit makes the checks that need no turn, and that must not wait for one.
func (r *Runner) admit() error {
	j, e := &r.job, r.executor
	if guard := r.client.Guard; guard != nil {
		where := command.AtTop
		if j.dry {
			where = command.Queueing
		}
		if err := guard.Check(j.lead.Spec, j.lead.Args, j.lead.database, where, j.lead.Spec); err != nil {
			return err
		}
	}
	if j.wide && !e.View().Standalone() {
		return errCrossSlot
	}
	if err := e.Refusal(Busy); err != nil && j.flags&plugins.AllowBusy == 0 {
		return err
	}
	if e.Gate.Closed()&commitlog.Clients != 0 && !j.dry && j.lead.Spec.Flags&plugins.AllowPause == 0 {
		j.pending = retryAfter(e.Gate.Reopened(commitlog.Clients))
		return nil
	}
	r.overMemory = false
	if j.flags&mayChange != 0 || j.dry {
		r.overMemory = !r.reclaim()
	}
	return nil
}

// reclaim has keys evicted if need be, and reports whether memory is within its limit.
func (r *Runner) reclaim() bool {
	for _, reclaimer := range r.executor.Hooks.Reclaim.List() {
		if reclaimer.OverLimit() {
			if r.releaseKept(); !reclaimer.Evict() {
				return false
			}
		}
	}
	return true
}

// admitInTurn decides, in the turn, whether the job runs, is refused, or waits.
func (r *Runner) admitInTurn() (*Pending, error) {
	j := &r.job
	if r.source == fromMaster || r.source == fromFile {
		// A MIGRATE from this node's time as a master may still be reading a value.
		for _, slot := range r.heldSlots() {
			if unlocked := r.executor.Slots.At(slot).AnyLock(); unlocked != nil {
				return retryAfter(unlocked), nil
			}
		}
		return nil, nil
	}
	// One view decides both where the job belongs and whether it is a master's.
	view := r.executor.View()
	if r.isPlain(view) {
		r.dependOnSlot(j.slot)
		r.leaseUsed = r.leaseUsed || j.flags&plugins.Write != 0
		return nil, nil
	}
	var redirect error
	if r.source == fromClient && j.slot >= 0 {
		if redirect = r.route(view, j.slot, j.flags, j.lead, j.transactionRequests()); redirect != nil && !dependsOnKeys(redirect) {
			return nil, redirect
		}
		if view.MigratingTo(j.slot) != nil || view.ImportingFrom(j.slot) != nil {
			r.conclude() // Routing has deleted the keys that had expired.
			if wait := r.awaitDoubt(view, redirect); wait != nil {
				return wait, nil
			}
		}
	}
	if redirect == nil {
		if wait, err := r.checkState(); wait != nil || err != nil || j.dry {
			return wait, err
		}
	}
	if r.source == fromClient && !view.Myself().Is(cluster.Replica) {
		if wait, err := r.guardReply(view); wait != nil || err != nil {
			return wait, err
		}
	}
	return nil, redirect
}

// isPlain reports that none of the checks can apply, as for nearly every job: it is one command
// of a client, in a batch whose leases are checked, on a slot that this master serves undisturbed.
func (r *Runner) isPlain(view *cluster.View) bool {
	const unusual = plugins.PubSub | plugins.NodeWide | plugins.Exclusive
	j, e := &r.job, r.executor
	return r.leases.view == view && j.slot >= 0 && j.flags&unusual == 0 && !j.transaction && !j.wide && !j.dry && !r.overMemory &&
		view.Serves(j.slot) && e.Slots.At(j.slot).IsPlain() && e.Gate.Closed() == 0 && e.conditions.inForce.Load() == 0
}

// guardReply keeps a master's reply from being stale or undone: it checks the
// leases, and makes the ticket cover the writes that the job may see.
func (r *Runner) guardReply(view *cluster.View) (*Pending, error) {
	j := &r.job
	onSlot, nodeWide := j.usesKeys(), j.spansSlots()
	if !onSlot && !nodeWide {
		return nil, nil
	}
	if wait, err := r.checkLeases(view); wait != nil || err != nil {
		return wait, err
	}
	if j.nodeWide = nodeWide; onSlot {
		for _, slot := range r.heldSlots() {
			r.dependOnSlot(slot)
		}
	}
	return nil, nil
}

// usesKeys reports whether the job's slot is that of keys, and not only of shard channels.
func (j *job) usesKeys() bool {
	switch {
	case j.slot < 0:
		return false
	case !j.transaction:
		return !isChannel(j.flags)
	}
	return j.watches() ||
		slices.ContainsFunc(j.queued, func(req Request) bool { return req.slot >= 0 && !isChannel(req.Spec.Flags) })
}

// spansSlots reports whether the job's reply may depend on keys outside its slot.
func (j *job) spansSlots() bool {
	if j.transaction {
		return j.flags&plugins.Exclusive != 0 || j.slot == noSlot && j.watches()
	}
	return j.flags&(plugins.NodeWide|plugins.Exclusive) != 0 && j.flags&plugins.Admin == 0
}

// checkState parks or refuses a job that belongs here, for the state of its slot or of the node.
func (r *Runner) checkState() (*Pending, error) {
	j := &r.job
	// A write that waits out a failover is redirected afterwards, not refused now.
	if !j.dry {
		if j.flags&mayChange != 0 && r.executor.Gate.Closed()&commitlog.Writes != 0 {
			return retryAfter(r.executor.Gate.Reopened(commitlog.Writes)), nil
		}
		if r.exclusive && j.flags&mayChange != 0 && r.executor.Slots.AnyObstacle() != nil {
			return retryAfter(r.executor.Slots.AnyObstacle()), nil
		}
		for _, slot := range r.heldSlots() {
			if wait, err := r.awaitSlot(r.executor.Slots.At(slot)); err != nil || wait != nil {
				return wait, err
			}
		}
	}
	if r.source != fromClient {
		return nil, r.refuseOnReplica()
	}
	// Whatever a transaction queues takes memory until EXEC.
	if r.overMemory && (j.flags&plugins.DenyOOM != 0 || j.dry) {
		return nil, errOutOfMemory
	}
	if j.flags&plugins.Write != 0 {
		if err := r.mayWrite(j.slot); err != nil {
			return nil, err
		}
	}
	return nil, r.refusalOf(j.flags)
}

// refusalOf lets keys pass between the ends of a move while a feed is full. That adds
// nothing to the feed, which cannot deliver the slot's writes until the move has ended.
func (r *Runner) refusalOf(flags plugins.Flags) error {
	if r.executor.Refusal(FeedFull) != nil && r.job.carries(r.executor.View()) {
		flags |= plugins.AllowOOM
	}
	return r.executor.refusalOf(flags)
}

// carries reports whether the job only moves keys between the ends of a slot's move.
func (j *job) carries(view *cluster.View) bool {
	return j.flags&(plugins.Asking|plugins.Migrates) != 0 && !j.transaction && j.slot >= 0 && isHalfMoved(view, j.slot)
}

func (j *job) watches() bool { return j.watch != nil && j.watch.Len() > 0 }

func (j *job) transactionRequests() []Request {
	if j.transaction {
		return j.queued
	}
	return nil
}

// awaitSlot parks the job while its slot is paused or its keys are being migrated.
func (r *Runner) awaitSlot(s *slots.Slot) (*Pending, error) {
	j := &r.job
	if obstacle := s.Obstacle(j.flags&mayChange != 0); obstacle != nil {
		return retryAfter(obstacle), nil
	}
	unlocked := s.AnyLock()
	if unlocked != nil && j.lead.Spec.DeclaredKeysOnly && !j.transaction {
		unlocked = nil
		r.eachKey(j.lead, nil, func(database int, key []byte) {
			if lock := s.LockOf(database, key); lock != nil {
				unlocked = lock
			}
		})
	}
	switch {
	case unlocked == nil:
		return nil, nil
	case j.lead.Spec.Flags&plugins.Imports != 0:
		// Two nodes that migrate one key to each other would wait for ever.
		return nil, errKeyMoving
	}
	return retryAfter(unlocked), nil
}

// mayWrite returns why this node cannot take a client's write to a slot, or to no slot.
func (r *Runner) mayWrite(slot int) error {
	if err := r.refuseOnReplica(); err != nil || slot < 0 {
		return err
	}
	if !r.hasMajority() {
		return cmp.Or(r.executor.Refusal(Loading), errDown(r.executor.View())) // No lease is held before the load has ended.
	}
	r.leaseUsed = true
	return nil
}

func (r *Runner) refuseOnReplica() error {
	if r.executor.IsReplica() {
		return errReadOnly
	}
	return nil
}
