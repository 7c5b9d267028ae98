package exec

import (
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/plugins"
)

// AfterCommit has deliver called once all that the present turn has read and
// written is committed, and never if that fails. Calls keep their order. size
// is the bytes that deliver keeps. It runs on any goroutine, and must not block.
func (r *Runner) AfterCommit(size int, deliver func()) {
	r.notices = append(r.notices, commitlog.Notice{Size: size, Deliver: deliver})
}

// MayTellAtOnce reports whether a command that uses no data can do without
// AfterCommit: it is in no script or transaction, and would overtake no notice
// that its client could know of.
func (r *Runner) MayTellAtOnce() bool {
	return r.depth == 0 && !r.job.transaction && r.executor.outbox.HasSettled(r.lastNotice)
}

// postNotices ends a turn that called AfterCommit.
func (r *Runner) postNotices() {
	if r.job.nodeWide {
		r.dependOn(r.executor.Stream.Offset())
	}
	if !r.broken {
		r.lastNotice = max(r.lastNotice, r.executor.outbox.Post(r.notices, r.ticket))
	}
	clear(r.notices)
	r.notices = r.notices[:0]
}

// replicatesMessages reports whether published messages must enter the stream, since no bus carries them.
func (r *Runner) replicatesMessages() bool {
	return r.source == fromClient && r.executor.Followed.Load() && !r.executor.IsReplica()
}

// ReplicateMessage has a command that publishes run on the replicas of a standalone node too.
func ReplicateMessage(c plugins.Call) {
	if r := RunnerOf(c); r.replicatesMessages() && (r.slot != noSlot || r.exclusive) {
		c.Replicate()
	}
}
