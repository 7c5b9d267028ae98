package migration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/actors/migration/protocol"
)

var (
	errCancelled = errors.New("cancelled")
	errPlanned   = errors.New("this cluster moves its slots itself, and would move them back; change cluster-shards")
	errFlushed   = errors.New("Data was flushed")
	errOverlap   = errors.New("Slot ranges in migrations overlap")
)

// State is how far a Move has come.
type State string

// The states of a move, in their order. It ends in one of the last three.
const (
	Connecting   State = "connecting"
	Snapshotting State = "snapshotting"
	Replicating  State = "replicating"
	HandingOver  State = "handing-over"
	Success      State = "success"
	Failed       State = "failed"
	Cancelled    State = "cancelled"
)

// Move describes an atomic move of slots, as one of its ends sees it.
type Move struct {
	// Name is the same at both ends.
	Name string
	protocol.Move
	// Import tells that this node is the target.
	Import bool
	State  State
	// Message says why the move failed.
	Message string
	// Updated is when the state last changed, and Heard when the other end last spoke.
	Created, Updated, Heard time.Time
	// Remaining is how many bytes of its writes the source has yet to go through.
	Remaining int64
}

// Plan asks for some slots to go to the master with the id Target.
type Plan struct {
	Slots  *cluster.SlotSet
	Target string
}

// job is a move's record. What changes in it belongs to the actor's turn.
type job struct {
	Move
	// ctx ends when the move is to stop.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// claiming tells that the claim may have been made, so it is too late to stop.
	claiming bool
	// tenure is the one in which the move began, and to which its offsets belong.
	tenure *commitlog.Tenure
	cursor *commitlog.Cursor
	// outcome gets one value, at the end.
	outcome chan error
}

// Move starts moving slots that this node owns. If one plan is refused, none starts.
func (m *Migration) Move(plans ...Plan) error {
	if m.Data.View().Myself().Shape.Shards > 0 {
		return errPlanned
	}
	_, err := m.start(plans...)
	return err
}

// MoveAndWait is Move for the planner. It returns the outcome, unless ctx ends first.
func (m *Migration) MoveAndWait(ctx context.Context, slots *cluster.SlotSet, target string) error {
	jobs, err := m.start(Plan{slots, target})
	if err != nil {
		return err
	}
	select {
	case err := <-jobs[0].outcome:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (m *Migration) start(plans ...Plan) ([]*job, error) {
	question := &startExports{plans: plans, err: workers.ErrStopping}
	m.mailbox.Run(question)
	return question.jobs, question.err
}

func (m *Migration) startExports(plans []Plan) (jobs []*job, err error) {
	if err := m.checkPlans(plans); err != nil {
		return nil, err
	}
	for _, plan := range plans {
		j := m.open(Move{Name: commitlog.NewID(), Move: protocol.Move{Slots: new(*plan.Slots), Source: m.Data.View().Myself().ID, Target: plan.Target}})
		jobs = append(jobs, j)
		m.Workers.Go("export", func() { m.export(j) })
	}
	return jobs, nil
}

func (m *Migration) admitImport(move Move) (*job, error) {
	if err := errors.Join(move.Check(m.Data.View()), m.checkFree(move.Slots)); err != nil {
		return nil, err
	}
	return m.open(move), nil
}

// Moves lists the moves to and from this node, newest first.
func (m *Migration) Moves() []Move {
	question := new(listMoves)
	m.mailbox.Run(question)
	slices.SortFunc(question.moves, func(a, b Move) int { return b.Created.Compare(a.Created) })
	return question.moves
}

func (m *Migration) describeJobs() (moves []Move) {
	for _, j := range slices.Concat(m.active, m.ended) {
		move := j.Move
		if move.Slots = new(*j.Slots); j.cursor != nil {
			move.Remaining = max(m.Data.Stream.Offset()-j.cursor.Offset(), 0)
		}
		moves = append(moves, move)
	}
	return moves
}

// cancelExports stops this node's outgoing moves, except those whose slots are just
// changing hands, and reports whether there was any of either kind.
func (m *Migration) cancelExports() (found bool) {
	for _, j := range m.active {
		if !j.Import {
			found = true
			j.stop(errCancelled)
		}
	}
	return found
}

func (m *Migration) checkPlans(plans []Plan) error {
	view, planned := m.Data.View(), new(cluster.SlotSet)
	switch {
	case m.life.Err() != nil:
		return workers.ErrStopping
	case view.Myself().Is(cluster.Replica):
		return errors.New("Slot migration can only be used on primary nodes.")
	case len(view.Moves()) > 0:
		return errors.New("Slots are being manually migrated")
	}
	for _, plan := range plans {
		if plan.Slots.Overlaps(planned) {
			return errOverlap
		}
		if err := errors.Join(checkPlan(view, plan), m.checkFree(plan.Slots)); err != nil {
			return err
		}
		planned = planned.Union(plan.Slots)
	}
	return nil
}

func checkPlan(view *cluster.View, plan Plan) error {
	owned := view.Slots(view.Myself().ID)
	switch target := view.Node(plan.Target); {
	case plan.Slots.Len() == 0:
		return errNoRanges
	case !plan.Slots.Overlaps(&owned):
		return errors.New("Slots are not served by this node.")
	case plan.Slots.Minus(&owned).Len() > 0:
		return errors.New("Requested slots span multiple shards")
	case len(plan.Target) != len(view.Myself().ID):
		return fmt.Errorf("Invalid node name: %.128s", plan.Target)
	case target == nil || target.Is(cluster.Handshake):
		return fmt.Errorf("Unknown node name: %s", plan.Target)
	case target == view.Myself():
		return errors.New("Target node can not be this node.")
	case target.Is(cluster.Replica):
		return errors.New("Target node is not a master")
	case !target.Is(cluster.Troupe):
		return errors.New("Target node does not run Troupe; move the slots key by key, with CLUSTER SETSLOT and MIGRATE")
	}
	return nil
}

// checkFree keeps a slot from being in two moves.
func (m *Migration) checkFree(slots *cluster.SlotSet) error {
	for _, j := range m.active {
		for slot := range j.Slots.Intersect(slots).All() {
			return fmt.Errorf("I am already migrating slot %d.", slot)
		}
	}
	return nil
}

func (m *Migration) open(move Move) *job {
	now := time.Now()
	move.State, move.Created, move.Updated, move.Heard = Connecting, now, now, now
	j := &job{Move: move, tenure: m.Data.Watermark.Tenure(), outcome: make(chan error, 1)}
	j.ctx, j.cancel = context.WithCancelCause(m.life)
	m.active = append(m.active, j)
	m.Logger.Info("a slot move begins", "name", j.Name, "slots", describe(j.Slots), "source", j.Source, "target", j.Target)
	return j
}

func (j *job) stop(cause error) {
	if !j.claiming {
		j.cancel(cause)
	}
}

func (j *job) beginClaim() error {
	err := context.Cause(j.ctx)
	j.claiming = j.claiming || err == nil
	return err
}

// close records a move's end, and gives the reaper whatever is left of slots that are not this node's.
func (m *Migration) close(j *job, end protocol.End) {
	err := end.Err
	switch j.Updated, j.cursor = time.Now(), nil; {
	case err == nil:
		j.State = Success
		m.Logger.Info("a slot move has succeeded", "name", j.Name, "took", j.Updated.Sub(j.Created))
	case errors.Is(err, errCancelled):
		j.State = Cancelled
		m.Logger.Info("a slot move was cancelled", "name", j.Name)
	default:
		j.State, j.Message = Failed, err.Error()
		m.Logger.Warn("a slot move has failed", "name", j.Name, "reason", err)
	}
	m.active = slices.DeleteFunc(m.active, func(other *job) bool { return other == j })
	m.ended = append(m.ended, j)
	m.ended = m.ended[max(len(m.ended)-int(m.maxEnded.Get()), 0):]
	if end.Confirmed || j.Import && !j.claiming {
		m.condemn(j.Slots, "a slot move has ended")
	} else {
		m.noteStrays(j.Slots)
	}
	j.cancel(nil)
	j.outcome <- err
}

// reason prefers why a move was stopped to the error that stopping it caused.
func (j *job) reason(err error) error {
	if err != nil && j.ctx.Err() != nil {
		return context.Cause(j.ctx)
	}
	return err
}

func describe(slots *cluster.SlotSet) string {
	var ranges []string
	for first, last := range slots.Runs() {
		ranges = append(ranges, fmt.Sprintf("%d-%d", first, last))
	}
	return strings.Join(ranges, " ")
}
