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

// appendRequest adds a command to the stream as it came.
func (r *Runner) appendRequest(req *Request) {
	stream, database := r.executor.Stream, req.database
	if r.source == fromMaster {
		if database = commitlog.AnyDatabase; r.job.transaction {
			stream.SetDatabase(req.database)
		}
	}
	if req.offered == 0 {
		r.appendCommands(database, req.Raw)
		return
	}
	r.appendGathered()
	r.takeBuffer(req)
	r.appended(stream.Adopt(database, req.Raw))
}

// appended has later reads of what the turn has changed wait for its commands in the stream.
func (r *Runner) appended(offset int64) {
	e := r.executor
	switch {
	case r.exclusive:
		e.Slots.WroteAny(offset)
	case r.claims != nil:
		for _, slot := range r.claims.list {
			e.Slots.At(slot).Wrote(offset)
		}
	case r.slot >= 0:
		e.Slots.At(r.slot).Wrote(offset)
	}
	if r.source != fromMaster {
		r.client.Offset = offset
		r.dependOn(offset)
	}
}
