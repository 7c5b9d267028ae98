package nodesconf

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
	"github.com/troupekv/troupe/transport/nodelist"
)

type parser struct {
	File
	tls              bool
	seen             map[string]bool
	owned, unclaimed cluster.SlotSet
	// votes holds the candidate that this node voted for, by the master to be replaced.
	votes map[string]string
	// foreign holds the nodes that keep no records. In a file without a format, any may be such.
	foreign                       map[string]bool
	hasMyself, hasFormat, hasVars bool
}

// Parse reads a file. A blank one has no nodes. tls tells that a line's only port is a TLS port.
func Parse(text string, tls bool) (File, error) {
	text = strings.TrimPrefix(text, "\ufeff")
	if strings.TrimSpace(text) == "" {
		return File{}, nil
	}
	p := parser{tls: tls, seen: map[string]bool{}, votes: map[string]string{}, foreign: map[string]bool{}}
	for i, line := range strings.Split(text, "\n") {
		if err := p.line(line); err != nil {
			return File{}, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	switch {
	case !p.hasMyself:
		return File{}, errors.New("no node has the flag myself")
	case !p.hasVars:
		return File{}, errors.New("the vars line is missing, so the file is cut short")
	}
	for i := range p.Nodes {
		p.applyVariables(&p.Nodes[i])
	}
	return p.File, nil
}

func (p *parser) line(line string) error {
	switch fields := strings.Fields(line); {
	case len(fields) == 0 || strings.HasPrefix(fields[0], "#"):
		return nil
	case strings.EqualFold(fields[0], "vars"):
		return p.variables(fields[1:])
	}
	listed, err := nodelist.ParseLine(line)
	if err != nil {
		return err
	}
	return p.node(listed)
}

func (p *parser) node(listed nodelist.Node) error {
	if !bus.ValidID(listed.ID) || p.seen[listed.ID] {
		return fmt.Errorf("the node id %.48q is malformed or repeated", listed.ID)
	}
	flags, err := parseFlags(listed.Flags)
	if err != nil || flags&cluster.Handshake != 0 {
		return err
	}
	n := Node{Node: cluster.Node{ID: listed.ID, ShardID: listed.ID, Flags: flags}}
	if n.Is(cluster.Myself) && p.hasMyself {
		return errors.New("a second node has the flag myself")
	}
	n.setAddress(listed.Address, p.tls)
	if err := n.setRole(listed); err != nil {
		return err
	}
	if err := p.slots(&n, listed); err != nil {
		return err
	}
	p.Nodes, p.seen[n.ID], p.hasMyself = append(p.Nodes, n), true, p.hasMyself || n.Is(cluster.Myself)
	return nil
}

// parseFlags drops the flags of health, which a start judges afresh.
func parseFlags(words []string) (flags cluster.Flags, err error) {
	names := append(flagNames(), flagName{cluster.Master, "primary"}, flagName{cluster.Replica, "replica"}, flagName{0, "noflags"})
	for _, word := range words {
		i := slices.IndexFunc(names, func(f flagName) bool { return f.name == word })
		if i < 0 {
			return 0, fmt.Errorf("the flag %.24q is unknown", word)
		}
		flags |= names[i].flag
	}
	return flags &^ (cluster.Suspected | cluster.Failed), nil
}

func (n *Node) setAddress(a nodelist.Address, tls bool) {
	n.IP, n.BusPort, n.Hostname, n.Name = a.IP, a.BusPort, a.Hostname, a.Aux["nodename"]
	if bus.ValidID(a.Aux["shard-id"]) {
		n.ShardID = a.Aux["shard-id"]
	}
	plain, hasPlain := nodelist.ParsePort(a.Aux["tcp-port"])
	secure, hasSecure := nodelist.ParsePort(a.Aux["tls-port"])
	switch n.Port, n.TLSPort = plain, secure; {
	case hasPlain && hasSecure:
	case hasPlain || !hasSecure && tls:
		n.TLSPort = a.Port
	default:
		n.Port = a.Port
	}
}

func (n *Node) setRole(listed nodelist.Node) error {
	switch master := listed.Master; {
	case master == "" && n.Is(cluster.Myself) && !n.Is(cluster.Master):
		return errors.New("this node is neither a master nor the replica of one")
	case master == "":
		n.Flags, n.ConfigEpoch = n.Flags&^cluster.Replica, listed.Epoch
	case !bus.ValidID(master) || master == n.ID || n.Is(cluster.Master):
		return fmt.Errorf("%.48q cannot be this node's master", master)
	default:
		n.Flags, n.MasterID = n.Flags|cluster.Replica, master
	}
	return nil
}

func (p *parser) slots(n *Node, listed nodelist.Node) error {
	for _, move := range listed.Moves {
		if !bus.ValidID(move.Peer) {
			return fmt.Errorf("%.64q is not a migration", move)
		}
		p.Moves = append(p.Moves, cluster.Move(move))
	}
	if len(listed.Slots) == 0 {
		return nil
	}
	n.Slots = new(cluster.SlotSet)
	for _, r := range listed.Slots {
		n.Slots.AddRange(r.First, r.Last)
	}
	if p.owned.Overlaps(n.Slots) || n.Is(cluster.Replica) {
		return errors.New("a slot belongs to two nodes, or to a replica")
	}
	p.owned = *p.owned.Union(n.Slots)
	return nil
}

func (p *parser) variables(fields []string) error {
	if len(fields) < 4 || len(fields)%2 != 0 {
		return errors.New("the vars line is incomplete")
	}
	for pair := range slices.Chunk(fields, 2) {
		if err := p.variable(pair[0], pair[1]); err != nil {
			return err
		}
	}
	p.hasVars = true
	return nil
}

// variable skips a name that it does not know, as Redis does.
func (p *parser) variable(name, value string) (err error) {
	switch strings.ToLower(name) {
	case "currentepoch":
		p.CurrentEpoch, err = parseEpoch(name, value)
	case "lastvoteepoch":
		p.LastVoteEpoch, err = parseEpoch(name, value)
	case "servedhistory":
		p.ServedHistory = value
	case "format":
		p.hasFormat = true
	case "foreign":
		p.foreign[strings.ToLower(value)] = true
	case "votedtoreplace":
		master, candidate, _ := strings.Cut(strings.ToLower(value), ":")
		if p.votes[master] = candidate; !bus.ValidID(master) || !bus.ValidID(candidate) {
			return fmt.Errorf("%s is %.96q, not two node ids", name, value)
		}
	case "register":
		register, err := quorum.ParseText(value)
		if err != nil {
			return fmt.Errorf("the register %.48q is malformed: %w", value, err)
		}
		p.Registers = append(p.Registers, register)
	case "unclaimed":
		r, err := nodelist.ParseRange(value)
		if err != nil {
			return err
		}
		p.unclaimed.AddRange(r.First, r.Last)
	}
	return err
}

func parseEpoch(name, value string) (uint64, error) {
	epoch, err := strconv.ParseUint(value, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s is %.24q, not a number", name, value)
	}
	return epoch, nil
}

func (p *parser) applyVariables(n *Node) {
	if n.VotedFor = p.votes[n.ID]; n.Is(cluster.Myself) {
		return
	}
	if p.foreign[n.ID] || !p.hasFormat {
		n.Flags |= cluster.Foreign
	}
	if n.Slots != nil && n.Slots.Overlaps(&p.unclaimed) {
		n.Unclaimed = n.Slots.Intersect(&p.unclaimed)
	}
}
