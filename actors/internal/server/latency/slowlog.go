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

type slowLog struct {
	maxLen *setting.Int
	// An entry keeps only so much of a command.
	maxArgs, maxArgLen *setting.Int

	mu      sync.Mutex
	entries []slowEntry // oldest first
	nextID  int64
}

type slowEntry struct {
	id, second int64
	took       time.Duration
	args       []string
	addr, name string
}

func (l *slowLog) command() plugins.Command {
	const everywhere = "request_policy:all_nodes"
	return plugins.Command{Name: "slowlog", Summary: "Shows the commands that took long.", Subcommands: []plugins.Command{
		{Name: "get", Syntax: "[count]", Arity: -2, Flags: operator, Run: l.get,
			Tips:    []string{everywhere, "nondeterministic_output"},
			Summary: "Returns the newest entries: 10 unless told, or all for -1."},
		{Name: "len", Arity: 2, Flags: operator, Run: l.length, Summary: "Counts the entries.",
			Tips: []string{everywhere, "response_policy:agg_sum", "nondeterministic_output"}},
		{Name: "reset", Arity: 2, Flags: operator, Run: l.reset, Summary: "Drops all entries.",
			Tips: []string{everywhere, "response_policy:all_succeeded"}},
	}}
}

func (l *slowLog) add(run exec.Run, took time.Duration) {
	entry := slowEntry{second: time.Now().Unix(), took: took, args: l.abridge(run)}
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

func (l *slowLog) abridge(run exec.Run) (args []string) {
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

func (l *slowLog) trim() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = l.entries[max(int64(len(l.entries))-l.maxLen.Get(), 0):]
}

func (l *slowLog) get(c plugins.Call) error {
	count := int64(10)
	switch args := c.Args(); {
	case len(args) > 3:
		return plugins.ErrWrongArity
	case len(args) == 3:
		var err error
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
		w.Int(entry.took.Microseconds())
		w.Strings(entry.args...)
		w.BulkString(entry.addr)
		w.BulkString(entry.name)
	}
	return nil
}

func (l *slowLog) length(c plugins.Call) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	c.Reply().Int(int64(len(l.entries)))
	return nil
}

func (l *slowLog) reset(c plugins.Call) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
	c.Reply().OK()
	return nil
}
