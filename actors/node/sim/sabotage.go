package sim

import (
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/migration/protocol"
	"github.com/troupekv/troupe/transport/bus"
)

// sabotage removes rules, to show that the simulator notices. The machines are
// not changed: the world around them lies, so that a rule has nothing to act on.
type sabotage struct {
	// unsyncedVotes has the disk lose lastVoteEpoch in a crash.
	unsyncedVotes bool
	// unheldReplies has replies leave before their positions are committed.
	unheldReplies bool
	// unsavedSets tells a master that a smaller in-sync set is saved as soon as it is proposed.
	unsavedSets bool
	// anyCandidate shows candidates and voters records that admit every replica.
	anyCandidate bool
	// forgetfulCopies has a node keep its place in the in-sync set whatever it has lost.
	forgetfulCopies bool
	// unleasedReads has masters serve reads without a lease.
	unleasedReads bool

	// forgottenHandovers has a new master take writes though a handover is recorded.
	forgottenHandovers bool
	// skipped picks effects of migration's machines that are reported as done, but never are.
	skipped func(protocol.Effect) bool
}

func (s *sabotage) skips(effect protocol.Effect) bool { return s.skipped != nil && s.skipped(effect) }

// pass delivers what one machine tells another.
func (p *process) pass(e msg.Tell) {
	if !p.w.unsavedSets {
		p.post(e.To, e.Message)
		return
	}
	switch m := e.Message.(type) {
	case msg.Leadership:
		if m.InSyncEpoch == p.leadership.InSyncEpoch {
			m.Saved = max(m.Saved, p.leadership.Saved)
		}
		p.leadership = m
	case msg.ProposeInSync:
		p.leadership.Saved = m.Number
		p.post(e.To, m)
	default:
		p.post(e.To, m)
		return
	}
	p.post(msg.InSync, p.leadership)
}

// falsify returns a packet as the process is to see it.
func (p *process) falsify(packet *bus.Message) *bus.Message {
	if !p.w.anyCandidate {
		return packet
	}
	forged := *packet
	forged.Extensions.Registers = slices.Clone(packet.Extensions.Registers)
	for i, g := range forged.Extensions.Registers {
		if g.Record == nil || g.Record.Master == p.id {
			continue
		}
		record := *g.Record
		record.Open = true
		forged.Extensions.Registers[i].Record = &record
	}
	return &forged
}
