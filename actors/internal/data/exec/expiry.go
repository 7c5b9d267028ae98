package exec

import (
	"errors"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/slots"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/plugins"
)

// expired reports whether a key's time has passed. For a replayed command it
// never has: the master sends a DEL when it decides so.
func (r *Runner) expired(e *entry) bool {
	at := e.item.ExpiresAt()
	return at != 0 && at < r.now && !r.replaying()
}

func (c *call) HasPassed(at int64) bool {
	r := c.runner
	return at != 0 && at <= r.now && r.source == fromClient && !r.executor.ImportMode.Load()
}

// replaying reports whether the commands repeat what another server, or an earlier run, has done.
func (r *Runner) replaying() bool {
	return r.source != fromClient || r.client.ImportSource && r.executor.ImportMode.Load()
}

// expire deletes an expired key if the node may write. It always returns true:
// deleted or not, the key is gone for the caller.
func (r *Runner) expire(e *entry) bool {
	if r.mayRemove(e.index) && !e.isHeld() {
		r.remove(e, plugins.EventExpired, "expired")
	}
	return true
}

// mayRemove reports whether the node may delete keys of a slot of its own accord.
func (r *Runner) mayRemove(slot int) bool { return !r.executor.ImportMode.Load() && r.mayChange(slot) }

// mayChange reports whether the node may change a slot outside any command.
func (r *Runner) mayChange(slot int) bool {
	e := r.executor
	view := e.View()
	return e.Gate.Closed()&commitlog.Writes == 0 && e.Refusal(Loading) == nil && !view.Recovering() &&
		(view.Serves(slot) && e.inDoubt(view, slot) == nil || view.ImportingFrom(slot) != nil && !e.IsReplica())
}

// remove deletes a key that no command asked to delete.
func (r *Runner) remove(e *entry, class plugins.EventClass, event string) {
	e.preserve()
	e.item.Delete()
	r.recordRemoval(e.database, e.item.Key())
	if class == plugins.EventExpired {
		r.tally.Expired++
	}
	if event != "" {
		earlier := len(r.notices)
		if e.notify(class, event); r.trial != nil && !r.trial.putsBack(slots.Key{Database: e.database, Name: string(e.item.Key())}) {
			r.trial.removalNotices = append(r.trial.removalNotices, r.notices[earlier:]...)
		}
	}
	r.changed(e, nil, causeOfRemoval(class))
}

// ExpireSome deletes up to about budget expired keys of a slot, and parts of values,
// in one turn, and reports whether more are due.
func (r *Runner) ExpireSome(slot, budget int) (more bool) {
	if !r.mayRemove(slot) {
		return false
	}
	r.Visit(slot, func(t Turn) {
		for t := range t.Databases() {
			if more || !t.MayRemove() {
				return
			}
			more = t.Table().Expire(r.now-1, budget, func(item *keyspace.Item) {
				t.Remove(item, plugins.EventExpired, "expired")
			})
			more = r.expireParts(t.database, slot, budget) || more
		}
	})
	return more
}

// ownCall returns a Call for work of the node's own, which has no command.
func (r *Runner) ownCall(database, slot int, work string) *call {
	return &call{runner: r, request: &Request{Spec: &command.Spec{FullName: work}, database: database, slot: slot}, flags: plugins.Write, database: database}
}

// expireParts has the types of Timed values remove what is due, and reports whether more is.
func (r *Runner) expireParts(database, slot, budget int) (more bool) {
	// A type removes several parts in one call.
	const keysPerCall = 16
	var first keyspace.Item
	for ; r.executor.Slots.Table(database, slot).FirstTimed(&first) < r.now; budget -= keysPerCall {
		if budget <= 0 {
			return true
		}
		key := first.Key()
		e := r.seek(database, slot, key)
		c, typ := r.ownCall(database, slot, "expiry"), e.dataType()
		c.guard = r.executor.Types.GuardedPlugin(e.item.Type())
		if c.unseal(e, plugins.Any) != nil {
			return false // The key is being migrated, and comes up again in the next round.
		}
		var err error
		if e.Exists() {
			err = r.recovering(c, func(plugins.Call) error { return expire(typ, c, e) })
			c.hasEffects = true // There is no command to run again.
			r.record(c, nil, err)
		}
		if r.settle(plugins.ByExpiry); err != nil {
			r.executor.reportMistake(c.guard, "the type "+typ.Name+" cannot expire a value's parts", err)
			r.executor.Slots.Table(database, slot).Postpone(key, r.now+retryFailedExpiry.Milliseconds())
		}
	}
	return false
}

// retryFailedExpiry keeps a value whose type fails from holding up the others.
const retryFailedExpiry = time.Minute

func expire(typ *plugins.Type, c plugins.Call, e plugins.Entry) error {
	if typ.Expire == nil {
		return errors.New("it has no Expire")
	}
	typ.Expire(c, e)
	return nil
}
