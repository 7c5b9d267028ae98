package migration

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
)

var errNoRanges = errors.New("No slot ranges specified")

func (m *Migration) clusterCommands() plugins.Command {
	const (
		admin  = plugins.Admin | plugins.Stale
		ranges = "start-slot end-slot [start-slot end-slot ...]"
	)
	return plugins.Command{Name: "cluster", Arity: -2, Subcommands: append([]plugins.Command{
		{Name: "migrateslots", Syntax: "SLOTSRANGE " + ranges + " NODE node-id [SLOTSRANGE ...]", Arity: -4,
			Flags: admin | plugins.NoScript, Databases: plugins.AllDatabases, Run: m.migrateSlots, Summary: "Starts moving whole slots to other masters."},
		{Name: "getslotmigrations", Arity: 2, Flags: admin, Tips: []string{"nondeterministic_output"}, Run: m.listMoves,
			Summary: "Lists the running and recent slot moves of this node."},
		{Name: "cancelslotmigrations", Arity: 2, Flags: admin | plugins.NoScript, Databases: plugins.AllDatabases, Run: m.cancelMoves,
			Summary: "Stops the slot moves that this node has started."},
		{Name: "syncslots", Syntax: "step [argument ...]", Arity: -3, Flags: plugins.Admin | plugins.Stale | plugins.NoScript, Run: syncSlots,
			Summary: "Marks a step of a Redis or Valkey master's own slot migration. Only that master can send it."},
		{Name: "proveid", Syntax: "nonce", Arity: 3, Run: m.proveID,
			Flags:   admin | plugins.NoAuth | plugins.NoScript | plugins.Loading | plugins.AllowBusy,
			Summary: "Proves this node's id to another member. The source of a move sends it before it logs in."},
		m.takingNeeds(plugins.Command{Name: "importslots", Syntax: "name source-id target-id " + ranges, Arity: -7,
			Flags: admin | plugins.NoScript | plugins.NoMulti, Databases: plugins.AllDatabases, Run: m.importSlots,
			Summary: "Turns this connection into the link of a slot move, or checks its users. The source sends it."}),
	}, m.tokenCommands()...)}
}

func (m *Migration) migrateSlots(c plugins.Call) error {
	var plans []Plan
	for args := c.Args()[2:]; len(args) > 0; {
		node := slices.IndexFunc(args, func(arg []byte) bool { return plugins.Is(arg, "node") })
		keyword := bytes.TrimSuffix(args[0], []byte{0}) // valkey-cli 9.1 sends the end of its C string along.
		if !plugins.Is(keyword, "slotsrange") || node < 0 || node+1 == len(args) {
			return plugins.ErrSyntax
		}
		slots, err := parseRanges(args[1:node])
		if err != nil {
			return err
		}
		if len(plans) == hashslot.Count {
			return errOverlap
		}
		plans, args = append(plans, Plan{slots, string(args[node+1])}), args[node+2:]
	}
	c.Reply().OK()
	return m.Move(plans...)
}

func parseRanges(args [][]byte) (*cluster.SlotSet, error) {
	if len(args) == 0 {
		return nil, errNoRanges
	}
	slots := new(cluster.SlotSet)
	for bounds := range slices.Chunk(args, 2) {
		first, badFirst := plugins.Slot(bounds[0])
		last, badLast := plugins.Slot(append(bounds, nil)[1])
		if err := cmp.Or(badFirst, badLast); err != nil {
			return nil, err
		}
		if first > last {
			return nil, fmt.Errorf("Start slot number %d is greater than end slot number %d.", first, last)
		}
		for from, to := range slots.Runs() {
			if from <= last && first <= to {
				return nil, fmt.Errorf("Slot range %d-%d overlaps with previous range %d-%d.", first, last, from, to)
			}
		}
		slots.AddRange(first, last)
	}
	return slots, nil
}

func (m *Migration) listMoves(c plugins.Call) error {
	moves, reply := m.Moves(), c.Reply()
	text := func(name, value string) {
		reply.BulkString(name)
		reply.BulkString(value)
	}
	number := func(name string, value int64) {
		reply.BulkString(name)
		reply.Int(value)
	}
	reply.Array(len(moves))
	for _, move := range moves {
		operation := "EXPORT"
		if move.Import {
			operation = "IMPORT"
		}
		reply.Map(12)
		text("name", move.Name)
		text("operation", operation)
		text("slot_ranges", describe(move.Slots))
		text("target_node", move.Target)
		text("source_node", move.Source)
		number("create_time", move.Created.Unix())
		number("last_update_time", move.Updated.Unix())
		number("last_ack_time", move.Heard.Unix())
		text("state", string(move.State))
		text("message", move.Message)
		number("cow_size", 0) // No process is forked.
		number("remaining_repl_size", move.Remaining)
	}
	return nil
}

func (m *Migration) cancelMoves(c plugins.Call) error {
	question := new(cancelExports)
	m.mailbox.Run(question)
	if !question.found {
		return errors.New("No migrations ongoing")
	}
	c.Reply().OK()
	return nil
}

// syncSlots has nothing to do on a replica, since the keys come and go by ordinary commands.
func syncSlots(c plugins.Call) error {
	if !c.Replaying() {
		return errors.New("a Troupe master is unsupported as an end of this kind of migration; move the slots key by key")
	}
	c.Reply().OK()
	return nil
}
