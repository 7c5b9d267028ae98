package migration

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/migration/protocol"
)

// These come from the node.
type (
	loaded      struct{}
	tick        struct{}
	flushed     struct{}
	viewChanged struct{ old, next *cluster.View }
)

// These come from the workers that serve a move or a MIGRATE.
type (
	advanced struct {
		job   *job
		state State
	}
	heard         struct{ job *job }
	snapshotTaken struct {
		job    *job
		cursor *commitlog.Cursor
	}
	broke struct {
		job   *job
		cause error
	}
	ended struct {
		job *job
		end protocol.End
	}
	unanswered struct {
		departure *departure
		keys      keyBatches
	}
)

// These are questions. They are sent as pointers, and the actor fills in their last fields.
type (
	startExports struct {
		plans []Plan
		jobs  []*job
		err   error
	}
	admitImport struct {
		move Move
		job  *job
		err  error
	}
	// beginClaim passes the point after which a move cannot be stopped, unless it has been.
	beginClaim struct {
		job *job
		err error
	}
	checkVacant struct {
		slot   int
		vacant bool
	}
	listMoves     struct{ moves []Move }
	cancelExports struct{ found bool }
)

// Receive implements actor.Actor.
func (m *Migration) Receive(ctx actor.Context) {
	switch in := ctx.Message().(type) {
	case loaded:
		m.takeOffice(m.Data.View())
		m.spawn("reaper", m.reap)
	case tick:
		m.pool.expire(maxIdleTime)
		m.reviewStrays()
	case flushed:
		for _, j := range m.active {
			j.stop(errFlushed)
		}
	case viewChanged:
		m.followView(in.old, in.next)
	case advanced:
		in.job.State, in.job.Updated = in.state, time.Now()
	case heard:
		in.job.Heard = time.Now()
	case snapshotTaken:
		in.job.cursor = in.cursor
	case broke:
		in.job.stop(in.cause)
	case ended:
		m.close(in.job, in.end)
	case unanswered:
		m.doubt(in.departure, protocol.Unanswered, in.keys)
	case *startExports:
		in.jobs, in.err = m.startExports(in.plans)
	case *admitImport:
		in.job, in.err = m.admitImport(in.move)
	case *beginClaim:
		in.err = in.job.beginClaim()
	case *checkVacant:
		in.vacant = m.isVacant(in.slot)
	case *listMoves:
		in.moves = m.describeJobs()
	case *cancelExports:
		in.found = m.cancelExports()
	}
}
