package protocol

import (
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
)

// Cause is why a slot that moves key by key is in doubt.
type Cause uint8

const (
	// Opened is a migration that has just begun. A successor that had not heard
	// of it would deny the keys that clients have been sent away with.
	Opened Cause = iota
	// Inherited is a migration of a former master, which may have died in the middle of a MIGRATE.
	Inherited
	// Unanswered is a transfer that has ended in doubt.
	Unanswered
)

// doubt holds up a migrating slot's writes and redirects.
type doubt struct {
	*Machine
	slot   int
	cause  Cause
	warned bool
}

// NewDoubt returns the machine whose end lets a migrating slot go on.
// Drop it when the slot is no longer migrating from this node.
func NewDoubt(env Env, now time.Time, slot int, cause Cause) *Machine {
	d := &doubt{Machine: newMachine(env, now), slot: slot, cause: cause}
	if cause == Unanswered {
		d.dropCopies()
	} else {
		d.await(time.Time{}, func() bool { return !env.View().Recovering() }, func(bool) { d.insist(Commit{}, d.announce) })
	}
	return d.Machine
}

func (d *doubt) announce() {
	switch {
	case d.env.View().Promise().State == cluster.PromiseOff:
		d.clear() // Without the promise this node's keys may be older than the target's.
	case d.cause == Inherited:
		d.awaitKnown(d.dropCopies)
	default:
		d.awaitKnown(d.clear)
	}
}

// dropCopies has the slot's target, whoever that is by then, delete its copies of keys that have stayed here.
func (d *doubt) dropCopies() {
	peer := d.env.View().MigratingTo(d.slot)
	if peer == nil {
		d.sleep(retryEvery, d.dropCopies)
		return
	}
	if !TakesTokens(peer) {
		d.clear()
		return
	}
	d.do(DropCopies{}, func(dropped Done) {
		if dropped.Err == nil {
			d.env.Log.Info("a migration's target has no copy of the keys that stayed here", "slot", d.slot, "target", peer.ID)
			d.clear()
			return
		}
		if !d.warned {
			d.warned = true
			d.env.Log.Warn("writes to a migrating slot wait until its target has dropped its copies of the keys that stayed here; "+
				"CLUSTER SETSLOT with STABLE ends the wait and the migration", "slot", d.slot, "target", peer.ID, "error", dropped.Err)
		}
		d.sleep(retryEvery, d.dropCopies)
	})
}

func (d *doubt) clear() { d.end(End{}) }
