package keys

import "github.com/troupekv/troupe/plugins"

const policyNote = " Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust."

func inspectCommands() []plugins.Command {
	key := []plugins.KeySpec{{Use: plugins.RO, Index: 2}}
	object := func(name, summary string, answer func(plugins.Call, plugins.Value) error) plugins.Command {
		return plugins.Command{
			Name: name, Syntax: "key", Summary: summary, Arity: 3, Flags: read, Categories: plugins.CategoryKeyspace,
			Keys: key, Tips: []string{tipVaries}, Run: func(c plugins.Call) error { return inspect(c, answer) },
		}
	}
	return []plugins.Command{
		{Name: "object", Summary: "Tells how a key is stored and used.", Arity: -2, Subcommands: []plugins.Command{
			object("encoding", "Names the form in which a value is stored.", encoding),
			object("freq", "Tells how often a key is used, on a logarithmic scale. It needs an LFU eviction policy.", frequency),
			object("idletime", "Tells the seconds since a key was last used. It needs an eviction policy other than LFU.", idleTime),
			object("refcount", "Counts the keys that share a value, which is always 1.", references),
		}},
		{Name: "memory", Summary: "Reports on memory.", Arity: -2, Subcommands: []plugins.Command{{
			Name: "usage", Syntax: "key [SAMPLES count]", Summary: "Tells how many bytes a key and its value take.",
			Arity: -3, Flags: read | plugins.SkipHits, Keys: key, Run: memoryUsage,
		}}},
	}
}

func inspect(c plugins.Call, answer func(plugins.Call, plugins.Value) error) error {
	if v := c.Peek(c.Args()[2]); v.Exists() {
		return answer(c, v)
	}
	c.Reply().Null()
	return nil
}

func encoding(c plugins.Call, v plugins.Value) error {
	c.Reply().BulkString(v.Encoding())
	return nil
}

func frequency(c plugins.Call, v plugins.Value) error {
	count, known := v.Frequency()
	if !known {
		return plugins.Error("ERR An LFU maxmemory policy is not selected, access frequency not tracked." + policyNote)
	}
	c.Reply().Int(int64(count))
	return nil
}

func idleTime(c plugins.Call, v plugins.Value) error {
	seconds, known := v.Idle()
	if !known {
		return plugins.Error("ERR An LFU maxmemory policy is selected, idle time not tracked." + policyNote)
	}
	c.Reply().Int(seconds)
	return nil
}

func references(c plugins.Call, _ plugins.Value) error {
	c.Reply().Int(1)
	return nil
}

// memoryUsage only checks SAMPLES: values keep count of their whole size.
func memoryUsage(c plugins.Call) error {
	for options := c.Args()[3:]; len(options) > 0; options = options[2:] {
		if len(options) < 2 || !plugins.Is(options[0], "samples") {
			return plugins.ErrSyntax
		}
		samples, err := plugins.Int(options[1])
		if err != nil {
			return err
		}
		if samples < 0 {
			return plugins.ErrSyntax
		}
	}
	return inspect(c, func(c plugins.Call, v plugins.Value) error {
		c.Reply().Int(int64(v.Size()))
		return nil
	})
}
