package exec

import (
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
)

// Ticket covers all that the runner has read and written since Begin.
func (r *Runner) Ticket() commitlog.Ticket { return r.ticket }

func (r *Runner) dependOn(position int64) { r.ticket.Position = max(r.ticket.Position, position) }

// dependOnSlot is for a turn that may have seen any of the slot's keys.
func (r *Runner) dependOnSlot(slot int) {
	r.dependOn(r.executor.Slots.LastWrite(slot))
}

// noteMidTurnRead is for a job that has looked at other slots without their turns, as DBSIZE does.
func (r *Runner) noteMidTurnRead() { r.job.sawMidTurn = r.job.sawMidTurn || !r.exclusive }

// dependOnAll is for a job that has looked at the whole node. It runs outside any turn.
func (r *Runner) dependOnAll() {
	e := r.executor
	// A change that was seen from outside its turn may not be in the stream yet.
	if r.job.sawMidTurn || e.Gate.Closed()&commitlog.Exclusive != 0 {
		e.Gate.Drain()
	}
	r.dependOn(e.Stream.Offset())
}

// append adds the turn's commands to the stream, and has later reads of what they changed wait for them.
func (r *Runner) append(commands []byte) { r.appended(r.executor.Stream.Append(commands)) }

// appendRequest is append for a command as it came.
func (r *Runner) appendRequest(req *Request) {
	if req.offered == 0 {
		r.append(req.Raw)
		return
	}
	r.takeBuffer(req)
	r.appended(r.executor.Stream.Adopt(req.Raw))
}

func (r *Runner) appended(offset int64) {
	e := r.executor
	switch {
	case r.exclusive:
		e.Slots.WroteAny(offset)
	case r.slot >= 0:
		e.Slots.At(r.slot).Wrote(offset)
	}
	if r.source != fromMaster {
		r.client.Offset = offset
		r.dependOn(offset)
	}
}
