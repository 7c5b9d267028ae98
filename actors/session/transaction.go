package session

import (
	"errors"
	"fmt"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/data/slots"
	"github.com/troupekv/troupe/plugins"
)

// queuedOverhead is about what a queued command or a watched key takes beside its bytes.
const queuedOverhead = 200

// transaction is the state between MULTI and EXEC.
type transaction struct {
	open bool
	// spoiled means that a command was refused when it was queued.
	spoiled bool
	queued  []exec.Request
	// database is the one that the next queued command will run in.
	database int
	size     int64
	watch    slots.Watch
	// watchSize is the memory of the watched keys.
	watchSize int64
}

func (s *Session) runInTransaction(req *exec.Request) *exec.Pending {
	t, name := &s.transaction, ""
	if req.Spec != nil {
		name = req.Spec.FullName
	}
	switch {
	case name == "exec":
		return s.exec(req)
	case name == "discard" || name == "quit" || name == "reset":
		return s.runner.Run(req, &s.reply)
	case req.Spec != nil && req.Spec.Flags&plugins.NoMulti != 0:
		s.runner.Reject(req, fmt.Errorf("Command '%s' not allowed inside a transaction", req.Spec.FullName), &s.reply)
		t.spoiled = true
	case !s.runner.Check(req, t.database, &s.reply):
		t.spoiled = true
	default:
		if !t.spoiled {
			kept := req.Keep()
			t.queued, t.size = append(t.queued, kept), t.size+int64(len(kept.Raw))+queuedOverhead
		}
		if name == "select" {
			s.queueSelect(req.Args[1])
		}
		s.reply.Status("QUEUED")
	}
	return nil
}

func (s *Session) queueSelect(number []byte) {
	if database, err := plugins.Database(number); err == nil && s.server.data.Exec.HasDatabase(database) {
		s.transaction.database = database
	}
}

func (s *Session) exec(req *exec.Request) *exec.Pending {
	t := &s.transaction
	if t.spoiled {
		s.runner.Reject(req, s.whySpoiled(), &s.reply)
	} else if pending := s.runner.Exec(req, t.queued, &t.watch, &s.reply); pending != nil {
		return pending
	}
	s.discard()
	return nil
}

// whySpoiled names a busy script, which would refuse the transaction if it came again.
func (s *Session) whySpoiled() error {
	if busy := s.server.data.Exec.Refusal(exec.Busy); busy != nil {
		return plugins.Errorf("EXECABORT Transaction discarded because of: %v", busy)
	}
	return plugins.Error("EXECABORT Transaction discarded because of previous errors.")
}

func (s *Session) discard() {
	t := &s.transaction
	t.open, t.spoiled, t.queued, t.size = false, false, nil, 0
	s.unwatch()
}

func (s *Session) unwatch() {
	s.runner.Unwatch(&s.transaction.watch)
	s.transaction.watchSize = 0
}

func transactionCommands() []plugins.Command {
	const flags = plugins.NoScript | plugins.Loading | plugins.Stale | plugins.Fast | plugins.AllowBusy
	const category = plugins.CategoryTransaction
	return []plugins.Command{
		{Name: "multi", Arity: 1, Flags: flags | plugins.NoMulti, Categories: category, Run: handler(multi),
			Summary: "Starts queueing commands, to run as one step."},
		{Name: "exec", Arity: 1, Flags: plugins.NoScript | plugins.Loading | plugins.Stale | plugins.SkipSlowlog,
			Categories: category, Summary: "Runs the queued commands as one step.", Run: exec.RunQueued},
		{Name: "discard", Arity: 1, Flags: flags, Categories: category, Run: handler(discard),
			Summary: "Drops the queued commands and all watches."},
		{Name: "watch", Syntax: "key [key ...]", Arity: -2, Flags: flags | plugins.NoMulti, Categories: category,
			Keys: plugins.AllKeys(plugins.RO), Run: handler(watch),
			Summary: "Makes the next EXEC fail if one of the keys changes before it."},
		{Name: "unwatch", Arity: 1, Flags: flags, Categories: category, Run: handler(unwatch),
			Summary: "Drops all watches."},
	}
}

func multi(s *Session, c plugins.Call) error {
	s.transaction.open, s.transaction.database = true, c.Database()
	c.Reply().OK()
	return nil
}

func discard(s *Session, c plugins.Call) error {
	if !s.transaction.open {
		return errors.New("DISCARD without MULTI")
	}
	s.discard()
	c.Reply().OK()
	return nil
}

func watch(s *Session, c plugins.Call) error {
	for _, key := range c.Args()[1:] {
		t := &s.transaction
		before := t.watch.Len()
		if exec.Watch(c, key, &t.watch); t.watch.Len() > before {
			t.watchSize += int64(2*len(key) + queuedOverhead)
		}
	}
	c.Reply().OK()
	return nil
}

func unwatch(s *Session, c plugins.Call) error {
	// A queued UNWATCH runs in a turn, and EXEC drops the watches anyway.
	if !s.transaction.open {
		s.unwatch()
	}
	c.Reply().OK()
	return nil
}
