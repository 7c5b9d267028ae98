package lua

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/answer"
	"github.com/troupekv/troupe/plugins/internal/argument"
)

const errNoScript plugins.Error = "NOSCRIPT No matching script. Please use EVAL."

// runCommands declares a command that runs scripts, and its read-only form.
func runCommands(name, first, summary string, flagsOf func(first []byte) (scriptFlags, bool),
	run func(c plugins.Call, readOnly bool) error,
) []plugins.Command {
	declare := func(name, summary string, readOnly bool, access plugins.Flags, use plugins.KeyUse) plugins.Command {
		return plugins.Command{
			Name: name, Syntax: first + " numkeys [key [key ...]] [arg [arg ...]]", Summary: summary, Arity: -3,
			Flags: runFlags | plugins.Stale | access, Categories: plugins.CategoryScripting,
			Keys: []plugins.KeySpec{{Use: use, Index: 2, Counted: true}},
			FlagsFor: func(args [][]byte) plugins.Flags {
				flags, known := flagsOf(args[1])
				if !known {
					flags = undeclared | allowStale // It will fail, unless its transaction loads it first.
				}
				return flags.commandFlags(args, readOnly)
			},
			Run: func(c plugins.Call) error { return run(c, readOnly) },
		}
	}
	return []plugins.Command{
		declare(name, summary+".", false, plugins.MayWrite, plugins.RW|plugins.Access|plugins.Update),
		declare(name+"_ro", summary+", which may only read.", true, plugins.ReadOnly, plugins.RO|plugins.Access),
	}
}

func tips(request, response string) []string {
	return []string{"request_policy:" + request, "response_policy:" + response}
}

// container declares SCRIPT or FUNCTION.
func container(name, summary string, subcommands ...plugins.Command) plugins.Command {
	for i := range subcommands {
		subcommands[i].Flags |= plugins.NoScript
		subcommands[i].Categories = plugins.CategoryScripting
	}
	return plugins.Command{Name: name, Summary: summary, Arity: -2, Subcommands: subcommands}
}

func (p *plugin) scriptCommands() []plugins.Command {
	commands := runCommands("eval", "script", "Runs a Lua script", flagsOfSource, p.eval)
	commands = append(commands, runCommands("evalsha", "sha1", "Runs a cached Lua script", p.flagsOfCached, p.evalSHA)...)
	return append(commands, container("script", "Manages the cache of Lua scripts.",
		plugins.Command{
			Name: "load", Syntax: "script", Summary: "Caches a script and returns its SHA-1 digest.", Arity: 3,
			Flags: plugins.Stale, Tips: tips("all_nodes", "all_succeeded"), Run: p.scriptLoad,
		},
		plugins.Command{
			Name: "exists", Syntax: "sha1 [sha1 ...]", Summary: "Tells which scripts are cached.", Arity: -3,
			Tips: tips("all_shards", "agg_logical_and"), Run: p.scriptExists,
		},
		plugins.Command{Name: "show", Syntax: "sha1", Summary: "Returns a cached script's source.", Arity: 3, Run: p.scriptShow},
		plugins.Command{
			Name: "flush", Syntax: "[ASYNC | SYNC]", Summary: "Empties the script cache.", Arity: -2,
			Tips: tips("all_nodes", "all_succeeded"), Run: p.scriptFlush,
		},
		plugins.Command{
			Name: "kill", Summary: "Ends the scripts that are past busy-reply-threshold and have not written.", Arity: 2,
			Flags: plugins.AllowBusy, Tips: tips("all_shards", "one_succeeded"),
			Run: func(c plugins.Call) error { return p.slow.kill(c, kindScript) },
		},
		plugins.Command{
			Name: "debug", Syntax: "YES | SYNC | NO", Summary: "Accepts only NO, as there is no Lua debugger.", Arity: 3,
			Run: scriptDebug,
		},
	))
}

func flagsOfSource(source []byte) (scriptFlags, bool) {
	flags, _, err := parseScript(source)
	return flags, err == nil
}

func (p *plugin) flagsOfCached(name []byte) (scriptFlags, bool) {
	if s := p.scripts.named(name); s != nil {
		return s.flags, true
	}
	return 0, false
}

// splitArgs returns the keys and the other arguments of a script.
func splitArgs(args [][]byte, notNumber error) (keys, rest [][]byte, err error) {
	count, err := plugins.Int(args[2])
	switch rest = args[3:]; {
	case err != nil:
		return nil, nil, notNumber
	case count > int64(len(rest)):
		return nil, nil, plugins.Error("ERR Number of keys can't be greater than number of args")
	case count < 0:
		return nil, nil, plugins.Error("ERR Number of keys can't be negative")
	}
	return rest[:count], rest[count:], nil
}

func (p *plugin) eval(c plugins.Call, readOnly bool) error {
	keys, args, err := splitArgs(c.Args(), plugins.ErrNotInteger)
	if err != nil {
		return err
	}
	s, cached, err := p.scripts.compiled(c.Args()[1])
	if err != nil {
		return err
	}
	if !cached {
		p.scripts.add(s, false, p.cacheLimit.Get()) // It runs even if it does not fit.
	}
	return p.runScript(c, s, keys, args, readOnly)
}

func (p *plugin) evalSHA(c plugins.Call, readOnly bool) error {
	keys, args, err := splitArgs(c.Args(), plugins.ErrNotInteger)
	if err != nil {
		return err
	}
	s := p.scripts.named(c.Args()[1])
	if s == nil {
		return errNoScript
	}
	return p.runScript(c, s, keys, args, readOnly)
}

func (p *plugin) runScript(c plugins.Call, s *script, keys, args [][]byte, readOnly bool) error {
	if err := s.flags.check(c, readOnly); err != nil {
		return err
	}
	p.scripts.touch(s)
	r := p.takeRunner()
	defer p.release(r)
	return r.run(job{kind: kindScript, name: s.name, call: c, keys: keys, args: args, script: s})
}

func (p *plugin) scriptLoad(c plugins.Call) error {
	s, _, err := p.scripts.compiled(c.Args()[2])
	if err != nil {
		return err
	}
	if !p.scripts.add(s, true, p.cacheLimit.Get()) {
		return errCacheFull
	}
	c.Reply().BulkString(s.name)
	return nil
}

func (p *plugin) scriptExists(c plugins.Call) error {
	names := c.Args()[2:]
	c.Reply().Array(len(names))
	for _, name := range names {
		answer.Flag(c.Reply(), p.scripts.named(name) != nil)
	}
	return nil
}

func (p *plugin) scriptShow(c plugins.Call) error {
	s := p.scripts.named(c.Args()[2])
	if s == nil {
		return errNoScript
	}
	c.Reply().BulkString(s.source)
	return nil
}

func (p *plugin) scriptFlush(c plugins.Call) error {
	if !argument.IsFlushMode(c.Args()[2:]) {
		return plugins.Error("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
	}
	p.scripts.flush()
	p.pool.drain()
	c.Reply().OK()
	return nil
}

func scriptDebug(c plugins.Call) error {
	switch mode := c.Args()[2]; {
	case plugins.Is(mode, "yes"), plugins.Is(mode, "sync"):
		return plugins.Error("ERR The Lua debugger is not supported")
	case !plugins.Is(mode, "no"):
		return plugins.Error("ERR Use SCRIPT DEBUG YES/SYNC/NO")
	}
	c.Reply().OK()
	return nil
}
