package exec

import (
	"sync/atomic"

	"github.com/troupekv/troupe/plugins"
)

// Condition is a state of the node in which it refuses some commands.
type Condition uint8

// The first four refuse writes, and Damaged refuses everything. Each of the
// next three refuses the commands that lack the flag of the same name.
const (
	SnapshotFailed Condition = iota
	LogFailed
	TooFewReplicas
	FeedFull
	Damaged
	Stale
	Loading
	Busy
	// OldReplica and the next two refuse no command, but the values that such a replica could not hold.
	OldReplica
	OneDatabaseReplica
	PlainStreamReplica
	conditionCount
)

type conditions struct {
	inForce atomic.Uint32
	errors  [conditionCount]atomic.Pointer[error]
}

// Refuse has clients answered with err for as long as a condition holds. A nil err ends it.
func (e *Executor) Refuse(c Condition, err error) {
	if err == nil {
		e.conditions.inForce.And(^uint32(1 << c))
		return
	}
	e.conditions.errors[c].Store(&err)
	e.conditions.inForce.Or(1 << c)
}

// Refusal returns the error of a condition that holds, or nil.
func (e *Executor) Refusal(c Condition) error {
	if e.conditions.inForce.Load()&(1<<c) == 0 {
		return nil
	}
	return *e.conditions.errors[c].Load()
}

// refusalOf returns why a command with these flags cannot run now. Busy is not
// among the reasons: it must be checked before waiting for a turn.
func (e *Executor) refusalOf(flags plugins.Flags) error {
	if e.conditions.inForce.Load() == 0 {
		return nil
	}
	applies := [Busy]bool{
		SnapshotFailed: flags&plugins.Write != 0,
		LogFailed:      flags&plugins.Write != 0,
		TooFewReplicas: flags&plugins.Write != 0,
		FeedFull:       flags&(plugins.Write|plugins.AllowOOM) == plugins.Write,
		Damaged:        true,
		Stale:          flags&plugins.Stale == 0,
		Loading:        flags&plugins.Loading == 0,
	}
	for c, refused := range applies {
		if err := e.Refusal(Condition(c)); err != nil && refused {
			return err
		}
	}
	return nil
}
