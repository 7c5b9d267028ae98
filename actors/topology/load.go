package topology

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/transport/bus"
)

// loader reads a nodes.conf of Troupe, Redis or Valkey.
type loader struct {
	*Machine
	owned, unclaimed cluster.SlotSet
	// votes holds the candidate that this node voted for, by the master to be replaced.
	votes map[string]string
	// foreign holds the nodes that keep no records. A file without a format may have any such.
	foreign            map[string]bool
	hasFormat, hasVars bool
}

func (m *Machine) load(conf string) error {
	conf = strings.TrimPrefix(conf, "\ufeff")
	if strings.TrimSpace(conf) == "" {
		return nil
	}
	l := loader{Machine: m, votes: map[string]string{}, foreign: map[string]bool{}}
	for i, line := range strings.Split(conf, "\n") {
		if err := l.line(strings.Fields(line)); err != nil {
			return fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	switch {
	case m.me == nil:
		return errors.New("no node has the flag myself")
	case !l.hasVars:
		return errors.New("the vars line is missing, so the file is cut short")
	}
	for _, p := range m.members {
		m.currentEpoch = max(m.currentEpoch, p.ConfigEpoch)
		// What was promised before the restart is unknown.
		p.promised = m.now.Add(m.timeout())
		if p.ID == m.me.MasterID {
			p.promised = m.now.Add(m.timeout() / 2)
		}
		if p != m.me && (l.foreign[p.ID] || !l.hasFormat) {
			m.setForeign(p, true)
		} else if quorum.HasVoter(m.record(m.me.ShardID), p.ID) || quorum.Names(m.record(m.me.ShardID), p.ID) {
			// The first ping can then ask for what a restart waits for.
			p.Flags, p.readsExtensions = p.Flags|cluster.Troupe, true
		}
		if p.votedFor = l.votes[p.ID]; p.votedFor != "" {
			p.votedAt = m.now
		}
		if p != m.me && p.slots.Overlaps(&l.unclaimed) {
			p.claimed = p.slots.Minus(&l.unclaimed)
		}
	}
	m.inheritShards()
	m.tidyMoves()
	return nil
}

func (l *loader) line(fields []string) error {
	switch {
	case len(fields) == 0 || strings.HasPrefix(fields[0], "#"):
		return nil
	case strings.EqualFold(fields[0], "vars"):
		return l.vars(fields[1:])
	case len(fields) < 8:
		return fmt.Errorf("a node needs 8 fields, not %d", len(fields))
	}
	id := strings.ToLower(fields[0])
	if !bus.ValidID(id) || l.byID[id] != nil {
		return fmt.Errorf("the node id %.48q is malformed or repeated", fields[0])
	}
	flags, err := parseFlags(fields[2])
	if err != nil || flags&cluster.Handshake != 0 {
		return err
	}
	p := l.add(id, flags)
	if p.Is(cluster.Myself) {
		if l.me != nil {
			return errors.New("a second node has the flag myself")
		}
		l.me = p
	}
	if err := l.address(p, fields[1]); err != nil {
		return err
	}
	if err := l.role(p, strings.ToLower(fields[3]), fields[6]); err != nil {
		return err
	}
	return l.slots(p, fields[8:])
}

func (l *loader) vars(fields []string) (err error) {
	if len(fields) < 4 || len(fields)%2 != 0 {
		return errors.New("the vars line is incomplete")
	}
	for pair := range slices.Chunk(fields, 2) {
		switch strings.ToLower(pair[0]) {
		case "currentepoch":
			l.currentEpoch, err = strconv.ParseUint(pair[1], 10, 64)
		case "lastvoteepoch":
			l.lastVoteEpoch, err = strconv.ParseUint(pair[1], 10, 64)
		case "servedhistory":
			l.servedHistory = pair[1]
		case "votedtoreplace":
			master, candidate, _ := strings.Cut(strings.ToLower(pair[1]), ":")
			if l.votes[master] = candidate; !bus.ValidID(master) || !bus.ValidID(candidate) {
				return fmt.Errorf("%s is %.96q, not two node ids", pair[0], pair[1])
			}
		case "format":
			l.hasFormat = true
		case "foreign":
			l.foreign[strings.ToLower(pair[1])] = true
		case "register":
			g, err := quorum.ParseText(pair[1])
			if err != nil {
				return fmt.Errorf("the register %.48q is malformed: %w", pair[1], err)
			}
			l.registers[g.Shard] = &register{Register: g, kept: true, heard: l.now}
		case "unclaimed":
			if err := addRange(&l.unclaimed, pair[1]); err != nil {
				return err
			}
		}
		if err != nil {
			return fmt.Errorf("%s is %.24q, not a number", pair[0], pair[1])
		}
	}
	l.hasVars = true
	return nil
}

// parseFlags drops the flags of health, which a start judges afresh.
func parseFlags(text string) (flags cluster.Flags, err error) {
	names := append(flagNames(), flagName{cluster.Master, "primary"}, flagName{cluster.Replica, "replica"}, flagName{0, "noflags"})
	for name := range strings.SplitSeq(strings.ToLower(text), ",") {
		i := slices.IndexFunc(names, func(f flagName) bool { return f.name == name })
		if i < 0 {
			return 0, fmt.Errorf("the flag %.24q is unknown", name)
		}
		flags |= names[i].flag
	}
	return flags &^ (cluster.Suspected | cluster.Failed), nil
}

// address reads ip:port[@bus-port][,hostname[,name=value ...]].
func (l *loader) address(p *member, text string) error {
	bad := fmt.Errorf("the address %.80q is malformed", text)
	parts := strings.Split(text, ",")
	hostPort, busPort, hasBusPort := strings.Cut(parts[0], "@")
	colon := strings.LastIndexByte(hostPort, ':')
	port, ok := parsePort(hostPort[colon+1:])
	if colon < 0 || !ok {
		return bad
	}
	if p.IP, p.BusPort = hostPort[:colon], (port+10000)&0xffff; hasBusPort {
		if p.BusPort, ok = parsePort(busPort); !ok {
			return bad
		}
	}
	if len(parts) > 1 {
		p.Hostname = parts[1]
	}
	aux := map[string]string{}
	for _, part := range parts[min(2, len(parts)):] {
		name, value, found := strings.Cut(part, "=")
		if aux[name] = value; !found {
			return bad
		}
	}
	if p.Name = aux["nodename"]; bus.ValidID(aux["shard-id"]) {
		p.ShardID = aux["shard-id"]
	}
	plain, hasPlain := parsePort(aux["tcp-port"])
	secure, hasSecure := parsePort(aux["tls-port"])
	switch p.Port, p.TLSPort = plain, secure; {
	case hasPlain && hasSecure:
	case hasPlain || !hasSecure && l.env.Config.TLS:
		p.TLSPort = port
	default:
		p.Port = port
	}
	return nil
}

func parsePort(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 16)
	return int(n), err == nil
}

func (l *loader) role(p *member, master, epoch string) (err error) {
	if p.ConfigEpoch, err = strconv.ParseUint(epoch, 10, 64); err != nil {
		return fmt.Errorf("the epoch %.24q is not a number", epoch)
	}
	switch {
	case master == "-" && p == l.me && !p.Is(cluster.Master):
		return errors.New("this node is neither a master nor the replica of one")
	case master == "-":
		p.Flags &^= cluster.Replica
	case !bus.ValidID(master) || master == p.ID || p.Is(cluster.Master):
		return fmt.Errorf("%.48q cannot be this node's master", master)
	default:
		// A replica's line shows its master's epoch.
		p.MasterID, p.ConfigEpoch = master, 0
		p.Flags |= cluster.Replica
	}
	return nil
}

func (l *loader) slots(p *member, fields []string) error {
	if len(fields) == 0 {
		return nil
	}
	slots := new(cluster.SlotSet)
	for _, field := range fields {
		if strings.HasPrefix(field, "[") {
			if err := l.move(field); err != nil {
				return err
			}
			continue
		}
		if err := addRange(slots, field); err != nil {
			return err
		}
	}
	if l.owned.Overlaps(slots) || p.Is(cluster.Replica) && slots.Len() > 0 {
		return errors.New("a slot belongs to two nodes, or to a replica")
	}
	l.owned = *l.owned.Union(slots)
	l.setSlots(p, slots)
	p.claimed = p.slots
	return nil
}

func addRange(slots *cluster.SlotSet, field string) error {
	from, to, isRange := strings.Cut(field, "-")
	if !isRange {
		to = from
	}
	first, firstOK := parseSlot(from)
	last, lastOK := parseSlot(to)
	if !firstOK || !lastOK || first > last {
		return fmt.Errorf("%.24q is not a slot or a range of slots", field)
	}
	slots.AddRange(first, last)
	return nil
}

func (l *loader) move(field string) error {
	body := strings.TrimSuffix(field[1:], "]")
	number, peer, importing := strings.Cut(body, "-<-")
	if !importing {
		number, peer, _ = strings.Cut(body, "->-")
	}
	slot, ok := parseSlot(number)
	if !ok || !bus.ValidID(peer) {
		return fmt.Errorf("%.64q is not a migration", field)
	}
	l.moves[slot] = cluster.Move{Slot: slot, Importing: importing, Peer: peer}
	return nil
}

func parseSlot(text string) (int, bool) {
	n, ok := parsePort(text)
	return n, ok && n < hashslot.Count
}
