package sets

import (
	"bytes"
	"slices"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/answer"
	"github.com/troupekv/troupe/plugins/internal/argument"
	"github.com/troupekv/troupe/plugins/internal/change"
	"github.com/troupekv/troupe/plugins/internal/dict"
)

func (p *plugin) writeCommands() []plugins.Command {
	const (
		fast  = plugins.Write | plugins.Fast
		takes = plugins.RW | plugins.Access | plugins.Delete
	)
	return []plugins.Command{{
		Name: "sadd", Syntax: "key member [member ...]", Summary: "Puts members in a set, and counts the new ones.",
		Arity: -3, Flags: fast | plugins.DenyOOM, Keys: plugins.FirstKey(plugins.RW | plugins.Insert), Run: p.sadd,
		Prefetch: dict.PrefetchArgument(2),
	}, {
		Name: "srem", Syntax: "key member [member ...]", Summary: "Takes members out of a set. The key goes with the last one.",
		Arity: -3, Flags: fast, Keys: plugins.FirstKey(plugins.RW | plugins.Delete), Run: srem,
		Prefetch: dict.PrefetchArgument(2),
	}, {
		Name: "smove", Syntax: "source destination member", Summary: "Takes a member out of one set and puts it in another.",
		Arity: 4, Flags: fast, Run: p.smove,
		Keys: []plugins.KeySpec{{Use: takes, Index: 1}, {Use: plugins.RW | plugins.Insert, Index: 2}},
	}, {
		Name: "spop", Syntax: "key [count]", Summary: "Takes random members out of a set, and answers with them.",
		Arity: -2, Flags: fast, Keys: plugins.FirstKey(takes), Tips: []string{tipRandom}, Run: spop,
	}}
}

func (p *plugin) sadd(c plugins.Call) error {
	entry, err := c.Write(c.Args()[1], TypeName)
	if err != nil {
		return err
	}
	var added int64
	for _, member := range c.Args()[2:] {
		if p.add(entry, member) {
			added++
		}
	}
	if added > 0 {
		entry.Changed(plugins.EventSet, "sadd")
	}
	c.Reply().Int(added)
	return nil
}

func srem(c plugins.Call) error {
	entry, err := c.Write(c.Args()[1], TypeName)
	if err != nil {
		return err
	}
	var removed int64
	for _, member := range c.Args()[2:] {
		if remove(entry, member) {
			removed++
		}
	}
	if removed > 0 {
		reportRemoval(entry, "srem")
	}
	c.Reply().Int(removed)
	return nil
}

func (p *plugin) smove(c plugins.Call) error {
	args := c.Args()
	source, err := c.Write(args[1], TypeName)
	if err != nil {
		return err
	}
	if !source.Exists() {
		c.Reply().Int(0)
		return nil
	}
	destination, err := c.Write(args[2], TypeName)
	if err != nil {
		return err
	}
	member := args[3]
	found := view(source).has(member)
	if found && !bytes.Equal(args[1], args[2]) {
		remove(source, member)
		reportRemoval(source, "srem")
		if p.add(destination, member) {
			destination.Changed(plugins.EventSet, "sadd")
		}
	}
	answer.Flag(c.Reply(), found)
	return nil
}

func spop(c plugins.Call) error {
	args := c.Args()
	if len(args) > 3 {
		return plugins.ErrSyntax
	}
	if len(args) == 3 {
		return popMany(c)
	}
	entry, err := c.Write(args[1], TypeName)
	if err != nil {
		return err
	}
	if !entry.Exists() {
		c.Reply().Null()
		return nil
	}
	member := view(entry).random(c.Scratch(memberRoom))
	remove(entry, member)
	c.Effect("SREM").Bytes(args[1], member)
	c.Reply().Bulk(member)
	reportRemoval(entry, "spop")
	return nil
}

func popMany(c plugins.Call) error {
	key := c.Args()[1]
	count, err := argument.PopCount(c.Args()[2])
	if err != nil {
		return err
	}
	entry, err := c.Write(key, TypeName)
	if err != nil {
		return err
	}
	switch w, s := c.Reply(), view(entry); {
	case count == 0 || s.empty():
		w.Set(0)
	case count >= s.len():
		writeSet(w, s)
		c.Effect("DEL").Bytes(key)
		entry.Changed(plugins.EventSet, "spop")
		change.Delete(entry)
	default:
		members := s.sample(count)
		w.Set(len(members))
		for _, member := range members {
			w.Bulk(member)
			remove(entry, member)
		}
		const membersPerEffect = 1024
		for chunk := range slices.Chunk(members, membersPerEffect) {
			c.Effect("SREM").Bytes(key).Bytes(chunk...)
		}
		entry.Changed(plugins.EventSet, "spop")
	}
	return nil
}
