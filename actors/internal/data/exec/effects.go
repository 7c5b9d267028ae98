package exec

import (
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/slots"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	multiCommand = "*1\r\n$5\r\nMULTI\r\n"
	execCommand  = "*1\r\n$4\r\nEXEC\r\n"
)

// effects is what a turn adds to the stream.
type effects struct {
	// removals deletes the keys that expired or were evicted before the turn's first command.
	removals []byte
	commands []byte
	count    int
	// lateRemovals are the keys whose removal stands among commands, and edition tells which marks hold.
	lateRemovals []slots.Key
	edition      int
	// database is that of the first effect. One in another database selects that, and then this again.
	database int
	// open is the effect that a handler is still adding arguments to, in the database openIn.
	open   resp.Request
	openIn int
}

// enter returns a list of commands, ready for one more in a database. leave must follow that.
func (fx *effects) enter(list []byte, database int) []byte {
	if fx.count == 0 && len(fx.removals) == 0 {
		fx.database = database
	}
	if database == fx.database {
		return list
	}
	return commitlog.AppendSelect(list, database)
}

func (fx *effects) leave(list []byte, database int) []byte {
	if database == fx.database {
		return list
	}
	return commitlog.AppendSelect(list, fx.database)
}

// add appends a command, and empties it.
func (fx *effects) add(database int, command *resp.Request) {
	fx.commands = fx.leave(command.MoveTo(fx.enter(fx.commands, database)), database)
	fx.count++
}

// recording reports whether this runner's effects are wanted. A master's
// commands enter the stream as they came, and a file's are there already.
func (r *Runner) recording() bool {
	return (r.source == fromClient || r.source == fromImport) && (r.executor.Stream.Active() || r.isFed())
}

func (c *call) Effect(name string) *resp.Request {
	c.runner.flushEffect()
	c.hasEffects = true
	if !c.runner.recording() {
		return nil
	}
	if c.guard != "" {
		return c.propose(c.database).Text(name)
	}
	c.runner.effects.openIn = c.database
	return c.runner.effects.open.Text(name)
}

func (r *Runner) flushEffect() {
	fx := &r.effects
	if fx.open.Len() == 0 {
		return
	}
	if r.recording() {
		fx.add(fx.openIn, &fx.open)
	}
	fx.open.Reset()
}

// record adds the effects of a handler that has returned err. args are the arguments that it saw.
func (r *Runner) record(c *call, args [][]byte, err error) {
	if r.recordSegment(c, args, err); c.held != nil {
		r.recordHeld(c, true)
		c.held = nil
	}
}

// recordSegment adds those since the handler began, or since another last ran inside it.
func (r *Runner) recordSegment(c *call, args [][]byte, err error) {
	failed := err != nil && err != errSuspended //nolint:errorlint // It is never wrapped.
	if c.guard != "" {
		r.assumeChanges(c, c.waits(err))
	}
	switch {
	case c.guard == "" && c.hasEffects:
		r.wrote = true
		r.flushEffect()
	case c.guard != "" || c.changed && (failed || c.recorded):
		if repeats := c.replicate || c.repeatable && c.changed; repeats && !c.hasEffects && !c.recorded {
			c.propose(c.request.database).Bytes(args...)
			c.proposals[len(c.proposals)-1].repeats = true
		}
		r.recordValues(c, failed)
	case c.changed || c.replicate && !c.recorded:
		r.recordCommand(c)
	}
}

// recordSoFar records a handler's own changes before another handler runs, so that the stream has them in order.
func (r *Runner) recordSoFar(c *call) {
	recorded := c.recorded
	if c.guard != "" || c.changed || c.hasEffects {
		c.recorded = true // From here on, running the command again would repeat too much.
		r.recordSegment(c, nil, nil)
	}
	c.recorded = recorded || c.changed || c.hasEffects
}

// beginSegment follows another handler's run inside a call.
func (c *call) beginSegment() {
	c.hasEffects, c.storesValues = false, false
	for _, e := range c.runner.entries[:c.runner.opened] {
		e.unrecorded = false
	}
}

// recordCommand has a command replicated as it came.
func (r *Runner) recordCommand(c *call) {
	if r.wrote = true; r.recording() {
		r.appendCommand(c)
	}
}

func (r *Runner) appendCommand(c *call) {
	fx, req := &r.effects, c.request
	if req.Raw != nil && r.depth == 0 && !r.job.transaction && !c.beneath && fx.count+len(fx.removals) == 0 && r.trial == nil && !r.isFed() {
		r.appendRequest(req)
		return
	}
	r.withdrawInvoked(c)
	fx.commands = fx.leave(resp.AppendCommand(fx.enter(fx.commands, req.database), req.Args...), req.database)
	fx.count++
}

func (r *Runner) recordDeletion(database int, key []byte) {
	fx := &r.effects
	fx.commands = fx.leave(r.executor.KeyEffects.AppendDelete(fx.enter(fx.commands, database), key), database)
	fx.count++
}

// recordRemoval is recordDeletion for a key that no command asked to delete.
// It overtakes no command, since that may have put the key there, as SWAPDB does.
func (r *Runner) recordRemoval(database int, key []byte) {
	switch fx := &r.effects; {
	case !r.recording():
	case fx.count == 0 && r.trial == nil:
		fx.removals = fx.leave(r.executor.KeyEffects.AppendDelete(fx.enter(fx.removals, database), key), database)
	default:
		removed := slots.Key{Database: database, Name: string(key)}
		fx.lateRemovals = append(fx.lateRemovals, removed)
		if r.recordDeletion(database, key); r.trial != nil {
			r.trial.noteRemoval(removed)
		}
	}
}

// commit appends the turn's effects to the stream, as one transaction if there are several.
func (r *Runner) commit() {
	fx := &r.effects
	if fx.dropMarks(); r.isFed() && !r.broken {
		r.journal()
	}
	goesOut := !r.broken && r.executor.Stream.Active()
	if len(fx.commands) > LargeBuffer && goesOut {
		r.commitLarge()
		return
	}
	all := fx.commands
	if fx.count > 1 {
		fx.removals = append(append(append(fx.removals, multiCommand...), fx.commands...), execCommand...)
		all = fx.removals
	} else if len(fx.removals) > 0 {
		fx.removals = append(fx.removals, fx.commands...)
		all = fx.removals
	}
	if goesOut {
		r.appendCommands(fx.database, all)
	}
	fx.removals, fx.commands, fx.count = fx.removals[:0], fx.commands[:0], 0
}

// commitLarge is commit without a copy: the stream keeps the buffers.
func (r *Runner) commitLarge() {
	r.appendGathered()
	fx := r.effects
	r.effects.removals, r.effects.commands, r.effects.count = nil, nil, 0
	if fx.count > 1 {
		r.appended(r.executor.Stream.Adopt(fx.database, fx.removals, []byte(multiCommand), fx.commands, []byte(execCommand)))
	} else {
		r.appended(r.executor.Stream.Adopt(fx.database, fx.removals, fx.commands))
	}
}

// AppendControl adds a command that changes no data, such as PING, to a
// master's stream, and returns the offset after it. It passes the gate as a
// write does, so it cannot move a paused offset. It must not be called from a turn.
func (e *Executor) AppendControl(command string) (offset int64, appended bool) {
	r := e.NewRunner(Client{})
	r.Begin()
	// Any slot's turn will do.
	r.Visit(0, func(Turn) {
		if appended = e.Gate.Closed()&commitlog.Writes == 0 && !e.IsReplica() && e.Stream.Active(); appended {
			offset = e.Stream.Append([]byte(command))
		}
	})
	e.Stream.Notify()
	return offset, appended
}
