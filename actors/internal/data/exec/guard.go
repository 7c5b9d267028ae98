package exec

import (
	"fmt"
	"math"
	"slices"

	"github.com/troupekv/troupe/actors/internal/data/slots"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// This file keeps replicas right whatever a handler does. The stream gets the new
// value of each key that the handler has changed. An effect that the handler gives
// stands in for a value only where that is large, and the effect looks sound.

// smallValue is the size up to which sending a value costs little more than sending a command.
const smallValue = 4 << 10

// proposal is an effect of a guarded call, which has yet to be checked.
type proposal struct {
	database int
	command  *resp.Request
	request  Request
	// repeats tells that it is the call's own command.
	repeats bool
}

func (c *call) propose(database int) *resp.Request {
	command := new(resp.Request)
	c.proposals = append(c.proposals, proposal{database: database, command: command})
	return command
}

// recordGuarded ends a guarded call, and returns its error or that for a wrong number of replies.
func (r *Runner) recordGuarded(c *call, err error, replyStart int) error {
	if r.record(c, c.request.Args, err); err == nil && r.source == fromClient {
		err = c.checkReply(replyStart)
	}
	c.guard, c.vouched = "", span{}
	return err
}

// recordValues records a call's changes by their results. failed tells that its effects cannot be trusted.
func (r *Runner) recordValues(c *call, failed bool) {
	changed, proposals := r.unrecorded(c, make([]*entry, 0, 4)), c.proposals
	c.proposals = nil
	if r.wrote = r.wrote || len(changed)+len(proposals) > 0; !r.recording() {
		return
	}
	c.changedKeys = c.changedKeys || len(changed) > 0
	sound := r.areSound(c, proposals)
	spares := func(e *entry) bool {
		return sound && !failed && !c.flushed && !c.storesValues && e.Size() > smallValue &&
			slices.ContainsFunc(proposals, func(p proposal) bool { return r.names(&p.request, e) })
	}
	standIn := slices.ContainsFunc(changed, spares)
	r.recordHeld(c, false)
	for i := range proposals {
		switch p := &proposals[i]; {
		case standIn:
			r.recordProposal(c, p)
		case sound && !failed && c.goesBeyondKeys(&p.request):
			c.held = append(c.held, *p)
			r.recordHeld(c, false)
		}
	}
	for _, e := range changed {
		if !spares(e) {
			r.recordValue(e.database, e)
		}
	}
}

// recordHeld records the effects that stand in for no value, in order. One that names a key may tell
// of a change that is recorded in another way, so it goes out only if the call ends without any.
func (r *Runner) recordHeld(c *call, ended bool) {
	for ; len(c.held) > 0; c.held = c.held[1:] {
		p := &c.held[0]
		switch namesKey := p.request.slot != noSlot && !isChannel(p.request.Spec.Flags); {
		case namesKey && c.changedKeys:
		case namesKey && !ended:
			return
		default:
			r.recordProposal(c, p)
		}
	}
}

func (r *Runner) recordProposal(c *call, p *proposal) {
	if p.repeats {
		r.withdrawInvoked(c)
	}
	r.effects.add(p.database, p.command)
}

// unrecorded appends the keys that a call has changed since it was last recorded, each once.
func (r *Runner) unrecorded(c *call, changed []*entry) []*entry {
	for _, e := range r.entries[:r.opened] {
		if e.call == c && e.unrecorded {
			if e.unrecorded = false; e.dirty || c.guard != "" {
				changed = append(changed, e)
			}
		}
	}
	if len(changed) < 2 {
		return changed
	}
	seen := map[slots.Key]bool{}
	return slices.DeleteFunc(changed, func(e *entry) bool {
		key := slots.Key{Database: e.database, Name: string(e.Key())}
		again := seen[key]
		seen[key] = true
		return again
	})
}

// assumeChanges takes each Object that a guarded call was given for writing as changed, since nothing shows whether it was.
func (r *Runner) assumeChanges(c *call, waits bool) {
	for _, e := range r.entries[:r.opened] {
		switch {
		case e.call != c || !e.unrecorded:
		case waits && !e.dirty: // Calls that wait for the same key would keep waking each other.
			e.item.Remeasure()
		default:
			e.modify()
		}
	}
}

// areSound resolves effects, and reports whether a replica can run them all on keys that the call has opened.
func (r *Runner) areSound(c *call, proposals []proposal) bool {
	for i := range proposals {
		req, parser := &proposals[i].request, resp.Parser{MaxBulk: math.MaxInt}
		req.Args, _, _ = parser.Next(proposals[i].command.AppendTo(nil), nil)
		req.database = proposals[i].database
		r.resolve(req)
		if err := r.flawOf(c, req); err != nil {
			r.executor.reportMistake(c.guard, fmt.Sprintf("its effect %.64q is ignored", req.Args[0]), err)
			return false
		}
	}
	return true
}

func (r *Runner) flawOf(c *call, req *Request) (err error) {
	switch {
	case req.err != nil:
		return req.err
	case req.Spec.CheckArgs != nil && req.Spec.CheckArgs(req.Args) != nil:
		return plugins.ErrSyntax
	case c.flushed || c.goesBeyondKeys(req):
		return nil
	case req.slot == noSlot:
		return errUnfoundedEffect
	}
	r.eachKey(req, nil, func(database int, key []byte) {
		if !slices.ContainsFunc(r.entries[:r.opened], func(e *entry) bool { return e.is(database, key) }) {
			err = errUnfoundedEffect
		}
	})
	return err
}

const errUnfoundedEffect plugins.Error = "ERR it would change keys that the command has not opened"

// goesBeyondKeys reports whether an effect may tell of something that no key's value does: a message, or the plugin's own state.
func (c *call) goesBeyondKeys(effect *Request) bool {
	return isChannel(effect.Spec.Flags) || effect.Spec.Plugin == c.guard && !c.swapped
}

// recordFlush precedes a guarded call's change to whole databases, which no key's value tells of.
func (c *call) recordFlush(command *resp.Request) {
	r := c.runner
	if c.swapped {
		r.recordSoFar(c) // The keys that it has changed are about to leave their database.
	}
	if r.wrote = true; r.recording() {
		r.effects.add(c.database, command)
	}
}

// names reports whether a key is among a request's.
func (r *Runner) names(req *Request, e *entry) (found bool) {
	r.eachKey(req, nil, func(database int, key []byte) { found = found || e.is(database, key) })
	return found
}

// checkReply returns an error unless a plugin has written exactly one reply since start.
func (e *Executor) checkReply(plugin, command string, reply *resp.Writer, start int) error {
	count, whole := reply.Replies(start)
	switch {
	case count == 1 && whole, reply.Full():
		return nil
	case !whole:
		return fmt.Errorf("plugin %s left its reply to '%s' unfinished", plugin, command)
	}
	return fmt.Errorf("plugin %s wrote %d replies to '%s', not one", plugin, count, command)
}

// survive, when deferred, takes a panic for a plugin's mistake.
func (e *Executor) survive(plugin, what string) {
	if reason := recover(); reason != nil {
		e.reportMistake(plugin, what, fmt.Errorf("%.200s", fmt.Sprint(reason)))
	}
}

// reportMistake logs a plugin's mistake the first time that it is made. Its cause may hold users' data, and so differ without end.
func (e *Executor) reportMistake(plugin, what string, cause error) {
	if _, known := e.mistakes.LoadOrStore(plugin+what, true); !known {
		e.Logger.Error("a plugin made a mistake: "+what, "plugin", plugin, "cause", withoutPlainCode(cause))
	}
}
