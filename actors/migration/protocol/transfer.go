package protocol

import (
	"cmp"
	"time"
)

// transfer is the source's end of one MIGRATE.
type transfer struct {
	*Machine
	keep     bool
	hasToken bool
}

// NewTransfer returns the machine that sends locked keys, whose values are committed
// here. If it ends confirmed, the source deletes those that the target took.
// With keep it never does, as for MIGRATE's COPY.
func NewTransfer(env Env, now time.Time, keep bool) *Machine {
	t := &transfer{Machine: newMachine(env, now), keep: keep}
	t.do(TakeToken{}, t.restore)
	return t.Machine
}

func (t *transfer) restore(token Done) {
	if token.Err != nil {
		t.end(End{Err: token.Err})
		return
	}
	t.hasToken = !token.Empty
	t.do(Restore{}, t.confirm)
}

// confirm follows the Restore. Without a token there is no way to settle a doubt, so none begins.
func (t *transfer) confirm(restored Done) {
	if restored.Empty || t.keep {
		t.end(End{Err: restored.Err, InDoubt: t.hasToken && restored.Err != nil && !IsRefusal(restored.Err)})
		return
	}
	t.do(AwaitTarget{}, func(committed Done) {
		t.end(End{Err: cmp.Or(restored.Err, committed.Err), Confirmed: committed.Err == nil, InDoubt: t.hasToken && committed.Err != nil})
	})
}
