package keys

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/scan"
)

const errCursor plugins.Error = "ERR Invalid cursor"

func (p *plugin) scanCommands() []plugins.Command {
	return []plugins.Command{
		{Name: "clusterscan", Syntax: "cursor [MATCH pattern] [COUNT count] [TYPE type] [SLOT slot]",
			Summary: "Walks through the keys of the whole cluster. Its cursor redirects as a key does.",
			Arity:   -2, Flags: read | plugins.NodeWide, Tips: []string{tipVaries}, Run: p.clusterScan},
	}
}

// position is how far a scan of the cluster has come. As text it is run-{tag}-within, where the
// tag hashes to the slot. within means something only to the process with that run id.
type position struct {
	slot   int
	within uint64
}

func (p *plugin) parsePosition(text []byte) (position, error) {
	run, rest, _ := strings.Cut(string(text), "-{")
	tag, number, _ := strings.Cut(rest, "}-")
	within, err := strconv.ParseUint(number, 10, 64)
	if err != nil || tag == "" {
		return position{}, errCursor
	}
	if run != p.run() {
		within = 0
	}
	return position{hashslot.Of([]byte(tag)), within}, nil
}

func (p *plugin) format(at position) string {
	run := "0"
	if at.within != 0 {
		run = p.run()
	}
	return fmt.Sprintf("%s-{%s}-%d", run, p.tags()[at.slot], at.within)
}

// slotTags returns for each slot the first of the shortest alphanumeric tags.
func slotTags() []string {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	tags := make([]string, hashslot.Count)
	for n, missing := 1, len(tags); missing > 0; n++ {
		var tag string
		for rest := n; rest > 0; rest = (rest - 1) / len(digits) {
			tag = string(digits[(rest-1)%len(digits)]) + tag
		}
		if slot := hashslot.Of([]byte(tag)); tags[slot] == "" {
			tags[slot], missing = tag, missing-1
		}
	}
	return tags
}

// parseClusterScan also returns the slots that SLOT leaves to be scanned.
func parseClusterScan(args [][]byte) (options scan.Options, slots plugins.SlotRange, err error) {
	var others [][]byte
	slots.Last = hashslot.Count - 1
	for pair := range slices.Chunk(args, 2) {
		if len(pair) < 2 || !plugins.Is(pair[0], "slot") {
			others = append(others, pair...)
			continue
		}
		if slots.First == slots.Last {
			return options, slots, plugins.Error("ERR SLOT option can only be specified once")
		}
		if slots.First, err = plugins.Slot(pair[1]); err != nil {
			return options, slots, err
		}
		slots.Last = slots.First
	}
	options, err = scan.Parse(others, scan.Keys)
	return options, slots, err
}

func (p *plugin) clusterScan(c plugins.Call) error {
	options, wanted, err := parseClusterScan(c.Args()[2:])
	at := position{slot: -1}
	if cursor := c.Args()[1]; err == nil && string(cursor) != "0" {
		at, err = p.parsePosition(cursor)
	}
	if err != nil {
		return err
	}
	if at.slot >= 0 && wanted.First == wanted.Last && at.slot != wanted.First {
		return plugins.Error("ERR Cursor slot mismatch: the cursor belongs to another scan")
	}
	if options.Type != nil && !c.Keyspace().HasType(string(options.Type)) {
		return plugins.Errorf("ERR unknown type name '%.128s'", options.Type)
	}
	if slot, only := slotOfPattern(options.Pattern); only {
		wanted = plugins.SlotRange{First: max(wanted.First, slot), Last: min(wanted.Last, slot)}
	}
	var keys []string
	if at.slot < wanted.First {
		at = position{slot: wanted.First}
	} else if at.slot <= wanted.Last {
		if keys, at, err = p.scanOwnSlots(c, at, wanted.Last, &options); err != nil {
			return err
		}
	}
	next := "0"
	if at.slot <= wanted.Last {
		next = p.format(at)
	}
	c.Reply().Array(2)
	c.Reply().BulkString(next)
	c.Reply().Strings(keys...)
	return nil
}

// scanOwnSlots goes on from a position for as long as the slots are this master's.
func (p *plugin) scanOwnSlots(c plugins.Call, from position, last int, options *scan.Options) (keys []string, at position, err error) {
	owned, err := p.ownRange(from.slot)
	if err != nil {
		return nil, from, err
	}
	budget := options.Count
	isEmpty := func(slot int) (empty bool) {
		c.Keyspace().Hold(slot, func(keys int) { empty = keys == 0 })
		return empty
	}
	for at = from; at.slot <= min(last, owned.Last) && (budget > 0 || isEmpty(at.slot)); {
		at.within = c.Keyspace().ScanSlot(at.slot, at.within, budget, func(v plugins.Value) {
			if budget--; options.MatchesKey(v) {
				keys = append(keys, string(v.Key()))
			}
		})
		if at.within != 0 {
			break
		}
		at.slot++
	}
	// A slot that has left meanwhile may have seemed empty.
	if still, err := p.ownRange(from.slot); err != nil || still.Last < min(at.slot, owned.Last) {
		return nil, from, err
	}
	return keys, at, nil
}

// ownRange returns this node's range of slots around one, or the redirect to its owner.
func (p *plugin) ownRange(slot int) (plugins.SlotRange, error) {
	topology := p.host.Topology()
	for _, node := range topology.Nodes {
		for _, r := range node.Slots {
			switch {
			case slot < r.First || slot > r.Last:
			case !topology.Up:
				return r, plugins.Error("CLUSTERDOWN The cluster is down")
			case node.ID == topology.Myself:
				return r, nil
			default:
				return r, plugins.Errorf("MOVED %d %s", slot, node.Addr)
			}
		}
	}
	return plugins.SlotRange{}, plugins.Error("CLUSTERDOWN Hash slot not served")
}
