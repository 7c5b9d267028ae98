package lua

import (
	"time"

	"github.com/troupekv/troupe/keyspace/glob"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/argument"
	"github.com/troupekv/troupe/transport/resp"
)

func (p *plugin) functionCommands() []plugins.Command {
	// Exclusive makes their order in the replication stream their order here.
	const changes = plugins.Write | plugins.Exclusive
	everywhere := tips("all_shards", "all_succeeded")
	return append(runCommands("fcall", "function", "Calls a function of a library", p.flagsOfFunction, p.fcall),
		container("function", "Manages libraries of Lua functions.",
			plugins.Command{
				Name: "load", Syntax: "[REPLACE] function-code", Summary: "Adds a library.", Arity: -3,
				Flags: changes | plugins.DenyOOM, Tips: everywhere, Run: p.functionLoad,
			},
			plugins.Command{
				Name: "delete", Syntax: "library-name", Summary: "Removes a library.", Arity: 3,
				Flags: changes, Tips: everywhere, Run: p.functionDelete,
			},
			plugins.Command{
				Name: "flush", Syntax: "[ASYNC | SYNC]", Summary: "Removes all libraries.", Arity: -2,
				Flags: changes, Tips: everywhere, Run: p.functionFlush,
			},
			plugins.Command{Name: "dump", Summary: "Serializes all libraries.", Arity: 2, Flags: plugins.NodeWide, Run: p.functionDump},
			plugins.Command{
				Name: "restore", Syntax: "serialized-value [FLUSH | APPEND | REPLACE]", Summary: "Adds the libraries of a dump.",
				Arity: -3, Flags: changes | plugins.DenyOOM, Tips: everywhere, Run: p.functionRestore,
			},
			plugins.Command{
				Name: "list", Syntax: "[LIBRARYNAME library-name-pattern] [WITHCODE]", Summary: "Describes libraries and their functions.",
				Arity: -2, Flags: plugins.NodeWide, Tips: []string{"nondeterministic_output_order"}, Run: p.functionList,
			},
			plugins.Command{
				Name: "stats", Summary: "Shows the longest-running function and counts the libraries.", Arity: 2,
				Flags: plugins.AllowBusy, Tips: append([]string{"nondeterministic_output"}, tips("all_shards", "special")...),
				Run: p.functionStats,
			},
			plugins.Command{
				Name: "kill", Summary: "Ends the functions that are past busy-reply-threshold and have not written.", Arity: 2,
				Flags: plugins.AllowBusy, Tips: tips("all_shards", "one_succeeded"),
				Run: func(c plugins.Call) error { return p.slow.kill(c, kindFunction) },
			},
		))
}

func (p *plugin) flagsOfFunction(name []byte) (scriptFlags, bool) {
	if f := p.catalog.Load().function(name); f != nil {
		return f.flags, true
	}
	return 0, false
}

func (p *plugin) fcall(c plugins.Call, readOnly bool) error {
	f := p.catalog.Load().function(c.Args()[1])
	if f == nil {
		return plugins.Error("ERR Function not found")
	}
	keys, args, err := splitArgs(c.Args(), plugins.Error("ERR Bad number of keys provided"))
	if err != nil {
		return err
	}
	if err := f.flags.check(c, readOnly); err != nil {
		return err
	}
	r := p.takeRunner()
	defer p.release(r)
	return r.run(job{kind: kindFunction, name: f.name, call: c, keys: keys, args: args, function: f})
}

// install makes base and the added libraries the catalog.
func (p *plugin) install(c plugins.Call, base *catalog, added ...*library) error {
	next, err := base.with(added...)
	if err != nil {
		return err
	}
	if len(added) > 0 && next.size > p.cacheLimit.Get() && !c.Replaying() {
		return plugins.Error("ERR The libraries would be larger than lua-max-cache")
	}
	p.catalog.Store(next)
	c.Replicate()
	return nil
}

func okUnless(c plugins.Call, err error) error {
	if err == nil {
		c.Reply().OK()
	}
	return err
}

func (p *plugin) functionLoad(c plugins.Call) error {
	args := c.Args()
	options, source := args[2:len(args)-1], args[len(args)-1]
	for _, option := range options {
		if !plugins.Is(option, "replace") {
			return plugins.Errorf("ERR Unknown option given: %.128s", option)
		}
	}
	current := p.catalog.Load()
	if name, _, err := parseLibrary(source); err == nil && len(options) == 0 && current.libraries[name] != nil {
		return plugins.Errorf("ERR Library '%s' already exists", name)
	}
	lib, err := p.build(source, c.Replaying())
	if err != nil {
		return err
	}
	c.Reply().BulkString(lib.name)
	return p.install(c, current.without(lib), lib)
}

func (p *plugin) functionDelete(c plugins.Call) error {
	current := p.catalog.Load()
	lib := current.libraries[string(c.Args()[2])]
	if lib == nil {
		return plugins.Error("ERR Library not found")
	}
	return okUnless(c, p.install(c, current.without(lib)))
}

func tooManyArguments(c plugins.Call) error {
	return plugins.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try FUNCTION HELP.", c.Args()[1])
}

func (p *plugin) functionFlush(c plugins.Call) error {
	if len(c.Args()) > 3 {
		return tooManyArguments(c)
	}
	if !argument.IsFlushMode(c.Args()[2:]) {
		return plugins.Error("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
	}
	p.pool.drain()
	return okUnless(c, p.install(c, &catalog{}))
}

func (p *plugin) functionDump(c plugins.Call) error {
	payload, err := payloadOf(p.Sources())
	c.Reply().Bulk(payload)
	return err
}

// payloadOf seals libraries in a version that every server reads.
func payloadOf(sources [][]byte) ([]byte, error) {
	payload := rdb.NewEncoder(nil, rdb.Version10)
	for _, source := range sources {
		payload.Function(source)
	}
	err := payload.Seal()
	return payload.Buffered(), err
}

func (p *plugin) functionRestore(c plugins.Call) error {
	args, policy := c.Args(), []byte("append")
	if len(args) > 4 {
		return tooManyArguments(c)
	} else if len(args) == 4 {
		policy = args[3]
	}
	flush, replace := plugins.Is(policy, "flush"), plugins.Is(policy, "replace")
	if !flush && !replace && !plugins.Is(policy, "append") {
		return plugins.Error("ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.")
	}
	sources, err := rdb.OpenFunctions(args[2])
	if err != nil {
		return err
	}
	libraries, err := p.buildAll(sources, c.Replaying())
	if err != nil {
		return err
	}
	base := p.catalog.Load()
	if flush {
		base = &catalog{}
	} else if replace {
		base = base.without(libraries...)
	}
	payload, err := payloadOf(sources)
	if err == nil {
		err = p.install(c, base, libraries...)
	}
	if err == nil {
		c.Effect("FUNCTION").Text("RESTORE").Bytes(payload, policy)
	}
	return okUnless(c, err)
}

func (p *plugin) functionList(c plugins.Call) error {
	var pattern []byte
	withCode, filtered := false, false
	for options := c.Args()[2:]; len(options) > 0; options = options[1:] {
		switch {
		case !withCode && plugins.Is(options[0], "withcode"):
			withCode = true
		case filtered || !plugins.Is(options[0], "libraryname"):
			return plugins.Errorf("ERR Unknown argument %.128s", options[0])
		case len(options) == 1:
			return plugins.Error("ERR library name argument was not given")
		default:
			pattern, filtered, options = options[1], true, options[1:]
		}
	}
	out := c.Reply()
	start, count := out.Len(), 0
	for _, lib := range p.catalog.Load().sorted() {
		if !filtered || glob.Match(pattern, []byte(lib.name), true) {
			lib.describe(out, withCode)
			count++
		}
	}
	out.ArrayAt(start, count)
	return nil
}

func writeAll(out *resp.Writer, words ...string) {
	for _, word := range words {
		out.BulkString(word)
	}
}

func (l *library) describe(out *resp.Writer, withCode bool) {
	if withCode {
		out.Map(4)
	} else {
		out.Map(3)
	}
	writeAll(out, "library_name", l.name, "engine", "LUA", "functions")
	out.Array(len(l.functions))
	for _, f := range l.functions {
		f.describe(out)
	}
	if withCode {
		out.BulkString("library_code")
		out.Bulk(l.source)
	}
}

func (f *function) describe(out *resp.Writer) {
	out.Map(3)
	writeAll(out, "name", f.name, "description")
	if f.description == nil {
		out.Null()
	} else {
		out.BulkString(*f.description)
	}
	out.BulkString("flags")
	names := f.flags.names()
	out.Set(len(names))
	for _, name := range names {
		out.Status(name)
	}
}

func (p *plugin) functionStats(c plugins.Call) error {
	running := p.slow.where(func(run *slowRun) bool { return run.kind == kindFunction })
	out, current := c.Reply(), p.catalog.Load()
	out.Map(2)
	out.BulkString("running_script")
	if len(running) == 0 {
		out.Null()
	} else {
		out.Map(3)
		writeAll(out, "name", running[0].name, "command")
		out.Strings(running[0].command...)
		out.BulkString("duration_ms")
		out.Int(time.Since(running[0].started).Milliseconds())
	}
	out.BulkString("engines")
	out.Map(1)
	out.BulkString("LUA")
	out.Map(2)
	out.BulkString("libraries_count")
	out.Int(int64(len(current.libraries)))
	out.BulkString("functions_count")
	out.Int(int64(len(current.functions)))
	return nil
}
