package engine

import (
	"context"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
)

// Ticket is the place in the commit log that must be committed before a client
// may be told something.
type Ticket struct {
	Tenure   *commitlog.Tenure
	Position int64
}

// NoTicket is for what depends on no data.
var NoTicket = Ticket{Position: commitlog.Nothing}

// Outcome reports whether the ticket is committed. An error means that it is no use to wait.
func (t Ticket) Outcome() (committed bool, err error) {
	if t.Position == commitlog.Nothing {
		return true, nil
	}
	return t.Tenure.Outcome(t.Position)
}

// Await returns nil once the ticket is committed. It must not be called from a turn.
func (t Ticket) Await(ctx context.Context) error {
	if committed, err := t.Outcome(); committed || err != nil {
		return err
	}
	return t.Tenure.Await(ctx, t.Position)
}

// Ticket covers all that the runner has read and written since Begin.
func (r *Runner) Ticket() Ticket { return r.ticket }

func (r *Runner) dependOn(position int64) { r.ticket.Position = max(r.ticket.Position, position) }

// dependOnSlot is for a turn that may have seen any of the slot's keys.
func (r *Runner) dependOnSlot(slot int) {
	r.dependOn(max(r.engine.slots[slot].lastWrite, r.engine.lastExclusiveWrite))
}

// glimpse notes that the job has counted other slots' keys without their turns.
func (r *Runner) glimpse() { r.job.glimpsed = r.job.glimpsed || !r.exclusive }

// dependOnAll is for a job that has looked at the whole node. It runs outside any turn.
func (r *Runner) dependOnAll() {
	e := r.engine
	// A change that was seen from outside its turn may not be in the stream yet.
	if r.job.glimpsed || e.Gate.Closed()&commitlog.Exclusive != 0 {
		e.Gate.Drain()
	}
	r.dependOn(e.Stream.Offset())
}

// append adds the turn's commands to the stream, and has later reads of what they changed wait for them.
func (r *Runner) append(commands []byte) { r.appended(r.engine.Stream.Append(commands)) }

// appendRequest is append for a command as it came.
func (r *Runner) appendRequest(req *Request) {
	if req.offered == 0 {
		r.append(req.Raw)
		return
	}
	r.takeBuffer(req)
	r.appended(r.engine.Stream.Adopt(req.Raw))
}

func (r *Runner) appended(offset int64) {
	e := r.engine
	switch {
	case r.exclusive:
		e.lastExclusiveWrite = offset
	case r.slot >= 0:
		e.slots[r.slot].lastWrite = offset
	}
	if r.source != fromMaster {
		r.client.Offset = offset
		r.dependOn(offset)
	}
}

// resetLastWrites is for new data, whose stream may have other offsets. It needs the exclusive gate.
func (e *Engine) resetLastWrites() {
	e.lastExclusiveWrite = e.Stream.Offset()
	for index := range e.slots {
		// Writing to a slot that was never used would make its memory resident.
		if s := &e.slots[index]; s.lastWrite != 0 {
			s.lastWrite = 0
		}
	}
}
