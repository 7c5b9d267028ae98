// Package nodelist reads the reply to CLUSTER NODES, whose lines also make up nodes.conf.
// It checks their syntax, and leaves their meaning to the caller.
package nodelist

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/keyspace/hashslot"
)

// Node is one line. Its ids and flags are in lower case.
type Node struct {
	ID string
	Address
	Flags []string
	// Master is the id of the node that this one replicates, or "".
	Master string
	// Epoch is the config epoch. A replica's line shows its master's.
	Epoch uint64
	Slots []Range
	Moves []Move
}

// Address is a line's second field: ip:port[@bus-port][,hostname[,name=value ...]].
type Address struct {
	IP            string
	Port, BusPort int
	Hostname      string
	// Aux holds the named values, which only nodes.conf has.
	Aux map[string]string
}

// Range is a run of slots, both ends included.
type Range struct{ First, Last int }

// RangesOf joins slots, in ascending order, into unbroken runs.
func RangesOf(slots []int) (ranges []Range) {
	for _, slot := range slots {
		if last := len(ranges) - 1; last >= 0 && ranges[last].Last == slot-1 {
			ranges[last].Last = slot
		} else {
			ranges = append(ranges, Range{slot, slot})
		}
	}
	return ranges
}

// FormatSlots writes the ranges of slots as a line shows them, such as "7" and "0-5460", with a separator between.
func FormatSlots(slots []int, separator string) string {
	var words []string
	for _, r := range RangesOf(slots) {
		if r.First == r.Last {
			words = append(words, strconv.Itoa(r.First))
		} else {
			words = append(words, fmt.Sprintf("%d-%d", r.First, r.Last))
		}
	}
	return strings.Join(words, separator)
}

// Move is a slot that is migrating to Peer, or being imported from it.
type Move struct {
	Slot      int
	Importing bool
	Peer      string
}

// String returns the move as a line shows it.
func (m Move) String() string {
	if m.Importing {
		return fmt.Sprintf("[%d-<-%s]", m.Slot, m.Peer)
	}
	return fmt.Sprintf("[%d->-%s]", m.Slot, m.Peer)
}

// Is reports whether the node has a flag.
func (n Node) Is(flag string) bool { return slices.Contains(n.Flags, flag) }

// Owns reports whether a slot is among the node's.
func (n Node) Owns(slot int) bool {
	return slices.ContainsFunc(n.Slots, func(r Range) bool { return r.First <= slot && slot <= r.Last })
}

// Parse reads a reply to CLUSTER NODES.
func Parse(text string) ([]Node, error) {
	var nodes []Node
	for line := range strings.Lines(strings.TrimSpace(text)) {
		n, err := ParseLine(line)
		if err != nil {
			return nil, fmt.Errorf("line %d of CLUSTER NODES: %w", len(nodes)+1, err)
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

// ParseLine reads one node.
func ParseLine(line string) (n Node, err error) {
	fields := strings.Fields(line)
	if len(fields) < 8 {
		return n, fmt.Errorf("a node needs 8 fields, not %d", len(fields))
	}
	n.ID, n.Flags = strings.ToLower(fields[0]), strings.Split(strings.ToLower(fields[2]), ",")
	if !n.Address.parse(fields[1]) {
		return n, fmt.Errorf("the address %.80q is malformed", fields[1])
	}
	if fields[3] != "-" {
		n.Master = strings.ToLower(fields[3])
	}
	if n.Epoch, err = strconv.ParseUint(fields[6], 10, 64); err != nil {
		return n, fmt.Errorf("the epoch %.24q is not a number", fields[6])
	}
	for _, field := range fields[8:] {
		if err := n.addSlots(field); err != nil {
			return n, err
		}
	}
	return n, nil
}

func (a *Address) parse(text string) bool {
	parts := strings.Split(text, ",")
	hostPort, busPort, hasBusPort := strings.Cut(parts[0], "@")
	colon := strings.LastIndexByte(hostPort, ':') // An IPv6 address has no brackets here.
	port, ok := ParsePort(hostPort[colon+1:])
	if colon < 0 || !ok {
		return false
	}
	if a.IP, a.Port, a.BusPort = hostPort[:colon], port, (port+10000)&0xffff; hasBusPort {
		if a.BusPort, ok = ParsePort(busPort); !ok {
			return false
		}
	}
	if len(parts) > 1 {
		a.Hostname, a.Aux = parts[1], map[string]string{}
	}
	for _, part := range parts[min(2, len(parts)):] {
		name, value, found := strings.Cut(part, "=")
		if a.Aux[name] = value; !found {
			return false
		}
	}
	return true
}

func (n *Node) addSlots(field string) error {
	body, isMove := strings.CutPrefix(field, "[")
	if !isMove {
		r, err := ParseRange(field)
		n.Slots = append(n.Slots, r)
		return err
	}
	body = strings.ToLower(strings.TrimSuffix(body, "]"))
	number, peer, importing := strings.Cut(body, "-<-")
	if !importing {
		number, peer, _ = strings.Cut(body, "->-")
	}
	slot, ok := parseSlot(number)
	if !ok || peer == "" {
		return fmt.Errorf("%.64q is not a migration", field)
	}
	n.Moves = append(n.Moves, Move{Slot: slot, Importing: importing, Peer: peer})
	return nil
}

// ParseRange reads "7" or "0-5460".
func ParseRange(text string) (Range, error) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstOK := parseSlot(from)
	last, lastOK := parseSlot(to)
	if !firstOK || !lastOK || first > last {
		return Range{}, fmt.Errorf("%.24q is not a slot or a range of slots", text)
	}
	return Range{first, last}, nil
}

// ParsePort reports false unless the text is a number from 0 to 65535.
func ParsePort(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 16)
	return int(n), err == nil
}

func parseSlot(text string) (int, bool) {
	n, ok := ParsePort(text)
	return n, ok && n < hashslot.Count
}
