package latency

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/setting"
)

// commandLog keeps the last commands that were slow, or had a large request, or a large reply.
type commandLog struct {
	maxLen *setting.Int
	// An entry keeps only so much of a command.
	maxArgs, maxArgLen *setting.Int

	mu      sync.Mutex
	entries []logEntry // oldest first
	nextID  int64
}

type logEntry struct {
	id, second int64
	// amount is in microseconds or bytes.
	amount     int64
	args       []string
	addr, name string
}

func (l *commandLog) add(run exec.Run, amount int64) {
	entry := logEntry{second: time.Now().Unix(), amount: amount, args: l.abridge(run)}
	if s, ok := run.Client.(clients.Conn); ok {
		entry.addr, entry.name = s.RemoteAddr().String(), s.Info().Name
	}
	l.mu.Lock()
	entry.id = l.nextID
	l.nextID++
	l.entries = append(l.entries, entry)
	l.mu.Unlock()
	l.trim()
}

func (l *commandLog) abridge(run exec.Run) (args []string) {
	maxArgs, maxArgLen := int(l.maxArgs.Get()), int(l.maxArgLen.Get())
	for i := range run.Args {
		if i == maxArgs-1 && len(run.Args) > maxArgs {
			return append(args, fmt.Sprintf("... (%d more arguments)", len(run.Args)-i))
		}
		if arg := run.Shown(i); len(arg) > maxArgLen {
			args = append(args, fmt.Sprintf("%s... (%d more bytes)", arg[:maxArgLen], len(arg)-maxArgLen))
		} else {
			args = append(args, string(arg))
		}
	}
	return args
}

func (l *commandLog) trim() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = l.entries[max(int64(len(l.entries))-l.maxLen.Get(), 0):]
}

func (s *Service) logCommands() []plugins.Command {
	const everywhere, kinds = "request_policy:all_nodes", "<SLOW | LARGE-REQUEST | LARGE-REPLY>"
	listed, summed := []string{everywhere, "nondeterministic_output"}, []string{everywhere, "response_policy:agg_sum", "nondeterministic_output"}
	succeeded := []string{everywhere, "response_policy:all_succeeded"}
	return []plugins.Command{
		{Name: "slowlog", Summary: "Shows the commands that took long.", Subcommands: []plugins.Command{
			{Name: "get", Syntax: "[count]", Arity: -2, Flags: operator, Run: s.getSlow, Tips: listed,
				Summary: "Returns the newest entries: 10 unless told, or all for -1."},
			{Name: "len", Arity: 2, Flags: operator, Run: s.slow.length, Tips: summed, Summary: "Counts the entries."},
			{Name: "reset", Arity: 2, Flags: operator, Run: s.slow.reset, Tips: succeeded, Summary: "Drops all entries."},
		}},
		{Name: "commandlog", Summary: "Shows the commands that were slow or large.", Subcommands: []plugins.Command{
			{Name: "get", Syntax: "count " + kinds, Arity: 4, Flags: operator, Run: s.onLog((*commandLog).get), Tips: listed,
				Summary: "Returns the newest entries of a log, or all for -1."},
			{Name: "len", Syntax: kinds, Arity: 3, Flags: operator, Run: s.onLog((*commandLog).length), Tips: summed, Summary: "Counts a log's entries."},
			{Name: "reset", Syntax: kinds, Arity: 3, Flags: operator, Run: s.onLog((*commandLog).reset), Tips: succeeded, Summary: "Drops a log's entries."},
		}},
	}
}

// onLog runs a handler on the log that the last argument names.
func (s *Service) onLog(run func(*commandLog, plugins.Call) error) plugins.Handler {
	return func(c plugins.Call) error {
		for name, log := range map[string]*commandLog{"slow": s.slow, "large-request": s.largeRequests, "large-reply": s.largeReplies} {
			if plugins.Is(c.Args()[len(c.Args())-1], name) {
				return run(log, c)
			}
		}
		return errors.New("type should be one of the following: slow, large-request, large-reply")
	}
}

func (s *Service) getSlow(c plugins.Call) error {
	if len(c.Args()) > 3 {
		return plugins.ErrWrongArity
	}
	return s.slow.get(c)
}

func (l *commandLog) get(c plugins.Call) (err error) {
	count := int64(10)
	if args := c.Args(); len(args) > 2 {
		if count, err = plugins.Int(args[2]); err != nil || count < -1 {
			return errors.New("count should be greater than or equal to -1")
		}
	}
	l.mu.Lock()
	entries := l.entries // Entries never change, so they can be read without the lock.
	l.mu.Unlock()
	if count >= 0 {
		entries = entries[max(int64(len(entries))-count, 0):]
	}
	w := c.Reply()
	w.Array(len(entries))
	for _, entry := range slices.Backward(entries) {
		w.Array(6)
		w.Int(entry.id)
		w.Int(entry.second)
		w.Int(entry.amount)
		w.Strings(entry.args...)
		w.BulkString(entry.addr)
		w.BulkString(entry.name)
	}
	return nil
}

func (l *commandLog) length(c plugins.Call) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	c.Reply().Int(int64(len(l.entries)))
	return nil
}

func (l *commandLog) reset(c plugins.Call) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
	c.Reply().OK()
	return nil
}
