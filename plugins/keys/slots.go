package keys

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/argument"
	"github.com/troupekv/troupe/plugins/internal/change"
)

func slotCommands() []plugins.Command {
	const flags = write | plugins.Admin | plugins.NodeWide | plugins.Exclusive
	return []plugins.Command{
		{Name: "cluster", Subcommands: []plugins.Command{{
			Name: "flushslot", Syntax: "slot [ASYNC | SYNC]", Summary: "Deletes the keys of one slot, in all databases.",
			Arity: -3, Flags: flags, Categories: plugins.CategoryKeyspace, Databases: plugins.AllDatabases, Run: flushSlot,
		}}},
		{Name: "trimslots", Syntax: "RANGES numranges start-slot end-slot [start-slot end-slot ...]",
			Summary: "Deletes the keys of slots that a Redis master has moved away. Only that master can send it.",
			Arity:   -5, Flags: flags, Run: trimSlots},
	}
}

func flushSlot(c plugins.Call) error {
	args := c.Args()
	slot, err := plugins.Slot(args[2])
	if err != nil {
		return err
	}
	if !argument.IsFlushMode(args[3:]) {
		return plugins.ErrSyntax
	}
	c.Reply().OK()
	return emptySlot(c, slot)
}

func trimSlots(c plugins.Call) error {
	if !c.Replaying() {
		return errors.New("TRIMSLOTS is unsupported from clients: a node deletes the keys of other shards' slots by itself")
	}
	if len(c.Args())%2 == 0 {
		return plugins.ErrSyntax
	}
	for bounds := range slices.Chunk(c.Args()[3:], 2) {
		first, errFirst := plugins.Slot(bounds[0])
		last, errLast := plugins.Slot(bounds[1])
		err := cmp.Or(errFirst, errLast)
		for slot := first; slot <= last && err == nil; slot++ {
			err = emptySlot(c, slot)
		}
		if err != nil {
			return err
		}
	}
	c.Reply().OK()
	return nil
}

func emptySlot(c plugins.Call, slot int) error {
	for _, database := range c.Keyspace().Databases() {
		if err := cmp.Or(c.Select(database), emptySelected(c, slot)); err != nil {
			return err
		}
	}
	return nil
}

func emptySelected(c plugins.Call, slot int) error {
	var keys [][]byte
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		cursor = c.Keyspace().ScanSlot(slot, cursor, 1024, func(v plugins.Value) { keys = append(keys, bytes.Clone(v.Key())) })
	}
	for _, key := range keys {
		e, err := c.Write(key, plugins.Any)
		if err != nil {
			return err
		}
		change.DeleteAsEffect(c, e, key)
	}
	return nil
}
