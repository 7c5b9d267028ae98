package exec

import (
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	multiCommand = "*1\r\n$5\r\nMULTI\r\n"
	execCommand  = "*1\r\n$4\r\nEXEC\r\n"
)

// effects is what a turn adds to the stream.
type effects struct {
	// removals deletes expired and evicted keys. The clock stands still in a
	// turn, so they can all go ahead of its commands.
	removals []byte
	commands []byte
	count    int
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

// recording reports whether this runner's effects are wanted. A master's
// commands enter the stream as they came, and a file's are there already.
func (r *Runner) recording() bool {
	return (r.source == fromClient || r.source == fromImport) && r.executor.Stream.Active()
}

func (c *call) Effect(name string) *resp.Request {
	c.runner.flushEffect()
	c.hasEffects = true
	if !c.runner.recording() {
		return nil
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
		fx.commands = fx.leave(fx.open.MoveTo(fx.enter(fx.commands, fx.openIn)), fx.openIn)
		fx.count++
	}
	fx.open.Reset()
}

// record adds the effects of a call that has returned.
func (r *Runner) record(c *call) {
	r.wrote = true
	if c.hasEffects {
		r.flushEffect()
		return
	}
	if !r.recording() {
		return
	}
	// Running the command again repeats whatever it invoked.
	fx, req := &r.effects, c.request
	fx.commands, fx.count = fx.commands[:c.effectsBefore], c.countBefore
	if req.Raw != nil && r.depth == 0 && !r.job.transaction && len(fx.removals) == 0 && r.trial == nil {
		r.appendRequest(req)
		return
	}
	fx.commands = fx.leave(resp.AppendCommand(fx.enter(fx.commands, req.database), req.Args...), req.database)
	fx.count++
}

func (r *Runner) recordRemoval(database int, key []byte) {
	if fx := &r.effects; r.recording() {
		fx.removals = fx.leave(r.executor.KeyEffects.AppendDelete(fx.enter(fx.removals, database), key), database)
	}
}

// commit appends the turn's effects to the stream, as one transaction if there are several.
func (r *Runner) commit() {
	fx := &r.effects
	if len(fx.commands) > LargeBuffer && !r.broken {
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
	if !r.broken {
		r.appended(r.executor.Stream.AppendIn(fx.database, all))
	}
	fx.removals, fx.commands, fx.count = fx.removals[:0], fx.commands[:0], 0
}

// commitLarge is commit without a copy: the stream keeps the buffers.
func (r *Runner) commitLarge() {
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
