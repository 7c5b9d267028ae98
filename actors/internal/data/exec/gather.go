package exec

import (
	"slices"

	"github.com/troupekv/troupe/actors/internal/data/mailbox"
)

// maxGathered is the bytes beyond which a second copy costs more than the stream's lock.
const maxGathered = 4 << 10

// gathered is the writes of a batch that have yet to enter the stream. Appending them in one step
// spares the cores a lock that all would want for every write.
//
// The runner keeps the turns of their slots until then, so nobody sees a write that has no position,
// and a barrier waits as it does for any turn. A runner never waits for anything while it keeps one.
type gathered struct {
	// allowed holds for a batch of several commands, until one of them finds its slot busy.
	allowed bool
	// inTurn is set while the present turn's writes are gathered.
	inTurn   bool
	commands []byte
	database int
	// kept are the slots that have been written. The first positioned of them know where.
	kept       []int
	positioned int
}

// mayGather reports whether the job is one short turn of a client on one slot, as most are.
func (r *Runner) mayGather() bool {
	j := &r.job
	return r.gathered.allowed && j.err == nil && !j.transaction && !j.dry && j.lead.Spec.OnlyKey > 0 &&
		j.lead.Spec.GuardedPlugin == "" && !j.lead.Spec.Intercepted
}

// gatherTurn takes the job's turn and reports true, if it can do so without waiting.
func (r *Runner) gatherTurn(box *mailbox.Mailbox) bool {
	g := &r.gathered
	kept := !box.TryClaim()
	if kept && !slices.Contains(g.kept, r.slot) {
		g.allowed = false
		return false
	}
	g.inTurn = true
	r.broken = !box.RunAndKeep(r) || r.broken
	g.inTurn = false
	if !kept && (len(g.kept) == 0 || g.kept[len(g.kept)-1] != r.slot) {
		box.Release()
	}
	return true
}

// appendCommands adds a turn's effects to the stream, now or with the rest of the batch.
func (r *Runner) appendCommands(database int, commands []byte) {
	g := &r.gathered
	if !g.inTurn || len(commands) > maxGathered || len(g.commands) > 0 && database != g.database {
		r.appendGathered()
		r.appended(r.executor.Stream.AppendIn(database, commands))
		return
	}
	g.commands, g.database, g.kept = append(g.commands, commands...), database, append(g.kept, r.slot)
}

// appendGathered gives the writes so far their position. Any more of the present turn go straight to the stream.
func (r *Runner) appendGathered() {
	g := &r.gathered
	if g.inTurn = false; len(g.commands) == 0 {
		return
	}
	offset := r.executor.Stream.AppendIn(g.database, g.commands)
	for _, slot := range g.kept[g.positioned:] {
		r.executor.Slots.At(slot).Wrote(offset)
	}
	g.commands, g.positioned = g.commands[:0], len(g.kept)
	r.client.Offset = offset
	r.dependOn(offset)
}

// releaseKept comes before anything that may wait, and at the end of a batch.
func (r *Runner) releaseKept() {
	g := &r.gathered
	if len(g.kept) == 0 {
		return
	}
	r.appendGathered()
	for i, slot := range g.kept {
		if !slices.Contains(g.kept[:i], slot) {
			r.executor.Slots.At(slot).Mailbox.Release()
		}
	}
	g.kept, g.positioned = g.kept[:0], 0
}
