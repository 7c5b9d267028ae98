package exec

import (
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/datatype"
	"github.com/troupekv/troupe/actors/internal/data/slots"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// maxTrialCopy is the largest value of a half-moved slot that a trial copies.
// To copy larger ones for every script would starve the move itself.
const maxTrialCopy = 1 << 20

// trial is a job that may turn out to need a key of which this node knows nothing.
//
// While a slot moves key by key, a key that one end lacks may be at the other.
// Routing settles that for declared keys, but the others show only as the job
// runs. So the job copies each value before it first changes it. If it asks for
// such a key, all is put back, and the client is told to try again.
type trial struct {
	view *cluster.View
	// answerable holds the keys that were declared or found here, even if they have been deleted since.
	answerable map[slots.Key]bool
	originals  map[slots.Key]original
	// removalNotices tell of keys that expired meanwhile, which stay deleted.
	removalNotices []commitlog.Notice
	// removals are those of them whose deletion stands among the trial's effects.
	removals []slots.Key
	// These tell what the turn had before the trial.
	effectsBefore, countBefore, noticesBefore int

	// final is set once the job has done something that cannot be undone.
	final   bool
	refused bool
}

// original is a key as it was before the trial.
type original struct {
	*datatype.Draft
	database, slot int
	marks          uint8
	access         uint32
}

// isHalfMoved reports whether a slot's keys are split between this shard and another.
func isHalfMoved(view *cluster.View, slot int) bool {
	return view.MigratingTo(slot) != nil || view.ImportingFrom(slot) != nil && !view.Serves(slot)
}

// needsTrial reports whether the job may use an undeclared key of a half-moved slot.
func (r *Runner) needsTrial(view *cluster.View) bool {
	j := &r.job
	if r.source != fromClient || !r.exclusive && (j.slot < 0 || !isHalfMoved(view, j.slot)) {
		return false
	}
	if j.transaction {
		return !j.lead.Spec.DeclaredKeysOnly || slices.ContainsFunc(j.queued, func(req Request) bool { return !req.Spec.DeclaredKeysOnly })
	}
	return !j.lead.Spec.DeclaredKeysOnly
}

// try runs a command or a transaction as a trial. After an error, run has left no trace.
func (r *Runner) try(view *cluster.View, lead *Request, queued []Request, reply *resp.Writer, run func()) error {
	t, replyStart := r.beginTrial(view, lead, queued), reply.Len()
	database, readOnly := r.client.Database, r.client.ReadOnly
	defer func() { r.trial = nil }()
	if run(); !t.refused {
		return nil
	}
	r.undo(t)
	r.client.Database, r.client.ReadOnly = database, readOnly
	reply.Truncate(replyStart)
	return plugins.ErrSlotMoving
}

func (r *Runner) beginTrial(view *cluster.View, lead *Request, queued []Request) *trial {
	t := &trial{
		view: view, answerable: map[slots.Key]bool{}, originals: map[slots.Key]original{},
		effectsBefore: len(r.effects.commands), countBefore: r.effects.count, noticesBefore: len(r.notices),
	}
	r.eachKey(lead, queued, func(database int, key []byte) { t.answerable[slots.Key{Database: database, Name: string(key)}] = true })
	r.trial = t
	return t
}

func (r *Runner) undo(t *trial) {
	for _, o := range t.originals {
		r.putBack(&o)
	}
	r.effects.commands, r.effects.count = r.effects.commands[:t.effectsBefore], t.countBefore
	r.effects.dropMarks()
	for _, key := range t.removals {
		r.recordDeletion(key.Database, []byte(key.Name))
	}
	r.notices = append(slices.Delete(r.notices, t.noticesBefore, len(r.notices)), t.removalNotices...)
}

// noteRemoval has a key's deletion outlast an undo, unless that puts back an earlier value.
func (t *trial) noteRemoval(key slots.Key) {
	if !t.putsBack(key) {
		t.removals = append(t.removals, key)
	}
}

func (t *trial) putsBack(key slots.Key) bool {
	_, kept := t.originals[key]
	return kept
}

// Tentatively makes what a call changes from now on a trial. The call must run end before it returns, with
// the error that it is going to return. Unless that is nil, the changes are undone. The call's Values are invalid after either.
func Tentatively(outer plugins.Call) (end func(error) error) {
	c := unwrap(outer)
	r := c.runner
	c.closeEntries()
	enclosing := r.trial
	if enclosing != nil && !enclosing.final {
		return func(err error) error {
			enclosing.refused = enclosing.refused || err != nil && !c.waits(err) && !enclosing.final
			return err
		}
	}
	t, refusal := r.beginTrial(r.executor.View(), c.request, nil), error(plugins.ErrSlotMoving)
	if enclosing != nil {
		// Only this call can still be undone, so the client must not be told to try it all again.
		t.view, t.answerable, refusal = enclosing.view, enclosing.answerable, errNotLocal
	}
	return func(err error) error {
		if c.closeEntries(); t.refused {
			err = refusal
		}
		if r.trial = enclosing; err != nil && !c.waits(err) && !t.final {
			r.undo(t)
		}
		return err
	}
}

// refusing reports whether the running job is going to be undone.
func (r *Runner) refusing() bool { return r.trial != nil && r.trial.refused }

// giveUp has the running job undone if that is possible, and otherwise returns cause.
func (r *Runner) giveUp(cause error) error {
	if r.trial == nil || r.trial.final {
		return cause
	}
	r.trial.refused = true
	return plugins.ErrSlotMoving
}

// starting notes a command whose work reaches beyond the keys of this node.
func (t *trial) starting(c *call) {
	spec := c.request.Spec
	changesNode := c.request.slot == noSlot && spec.Flags&(plugins.Write|plugins.Admin|plugins.NoScript) != 0 && spec.FlagsFor == nil
	t.final = t.final || changesNode || c.request.migrates()
}

// checkKey ends the command if the key may be at the other end of its slot's move.
func (r *Runner) checkKey(database, slot int, key []byte) {
	t, named := r.trial, slots.Key{Database: database, Name: string(key)}
	if t.answerable[named] || !isHalfMoved(t.view, slot) {
		return
	}
	if !r.holds(database, slot, key) {
		panic(abort{r.giveUp(errNotLocal)})
	}
	t.answerable[named] = true
}

// meetsDoubt reports whether a slot that the job has reached is in doubt, as after
// its own MIGRATE has failed. A MIGRATE waits for that by itself.
func (c *call) meetsDoubt(slot int) bool {
	return !c.request.migrates() && c.runner.executor.inDoubt(c.runner.trial.view, slot) != nil
}

// keepOriginal copies a key that is about to change.
func (r *Runner) keepOriginal(e *entry) error {
	t, key := r.trial, slots.Key{Database: e.database, Name: string(e.item.Key())}
	if _, kept := t.originals[key]; kept || t.final {
		return nil
	}
	if e.Size() > maxTrialCopy && isHalfMoved(t.view, e.index) {
		return r.giveUp(plugins.ErrSlotMoving)
	}
	clone, err := r.executor.Types.Clone(e)
	if err != nil {
		return r.giveUp(err)
	}
	t.originals[key] = original{clone, e.database, e.index, e.item.Marks(), e.item.Access()}
	return nil
}

func (r *Runner) putBack(o *original) {
	e := r.seek(o.database, o.slot, o.Key())
	item := &e.item
	r.opened--
	typ, _ := r.executor.Types.Named(o.Type())
	o.PutInto(item, typ)
	item.SetMarks(o.marks)
	item.SetAccess(o.access)
	r.observeEntry(plugins.ByClient, e)
}
