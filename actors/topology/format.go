package topology

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/actors/msg"
)

type flagName struct {
	flag cluster.Flags
	name string
}

func flagNames() []flagName {
	return []flagName{
		{cluster.Myself, "myself"}, {cluster.Master, "master"}, {cluster.Replica, "slave"},
		{cluster.Suspected, "fail?"}, {cluster.Failed, "fail"}, {cluster.Handshake, "handshake"},
		{cluster.NoAddress, "noaddr"}, {cluster.NoFailover, "nofailover"},
	}
}

// listNodes returns the lines of CLUSTER NODES or CLUSTER REPLICAS.
func (m *Machine) listNodes(c msg.ListNodes) (string, error) {
	members := m.members
	if c.Master != "" {
		master := m.known(c.Master)
		if master == nil {
			return "", unknownNode(c.Master)
		}
		if master.Is(cluster.Replica) {
			return "", errors.New("ERR The specified node is not a master")
		}
		members = m.replicasOf(master)
	}
	var text []byte
	for _, p := range members {
		ip := p.IP
		if p == m.me {
			ip = cmp.Or(ip, c.OwnIP)
		}
		text = appendAddress(text, p, ip, p.ClientPort(c.TLS))
		if p.Hostname != "" {
			text = append(append(text, ','), p.Hostname...)
		}
		text = m.appendState(text, p, m.openMoves)
	}
	return string(text), nil
}

// encode returns the contents of nodes.conf, in the format of Redis 7.2. That
// skips the variables that are Troupe's own.
func (m *Machine) encode() []byte {
	text := make([]byte, 0, 256*len(m.members)+512*min(len(m.registers)+1, 8))
	for _, p := range m.members {
		if p.Is(cluster.Handshake) {
			continue
		}
		port, otherName, other := p.Port, ",tls-port=", p.TLSPort
		if m.env.Config.TLS {
			port, otherName, other = p.TLSPort, ",tcp-port=", p.Port
		}
		text = append(append(appendAddress(text, p, p.IP, port), ','), p.Hostname...)
		text = appendInt(text, otherName, int64(other))
		if p.Name != "" {
			text = append(append(text, ",nodename="...), p.Name...)
		}
		text = m.appendState(append(append(text, ",shard-id="...), p.ShardID...), p, m.sortedMoves)
	}
	text = fmt.Appendf(text, "vars currentEpoch %d lastVoteEpoch %d", m.currentEpoch, m.lastVoteEpoch)
	text = append(text, " format 2"...)
	for _, g := range m.keptRegisters() {
		text = quorum.AppendText(append(text, " register "...), g)
	}
	if m.servedHistory != "" {
		text = append(append(text, " servedHistory "...), m.servedHistory...)
	}
	for _, p := range m.members {
		text = m.appendCaveats(text, p)
	}
	return append(text, '\n')
}

// appendCaveats writes the variables that keep a restarted node from backing a
// master further than it did before.
func (m *Machine) appendCaveats(text []byte, p *member) []byte {
	if m.votedAgainst(p) {
		text = fmt.Appendf(text, " votedToReplace %s:%s", p.ID, p.votedFor)
	}
	if p.Is(cluster.Foreign) {
		text = append(append(text, " foreign "...), p.ID...)
	}
	if !sameSlots(p.slots, p.claimed) {
		for first, last := range p.slots.Minus(p.claimed).Runs() {
			text = fmt.Appendf(text, " unclaimed %d-%d", first, last)
		}
	}
	return text
}

func appendInt(text []byte, prefix string, n int64) []byte {
	return strconv.AppendInt(append(text, prefix...), n, 10)
}

func appendAddress(text []byte, p *member, ip string, port int) []byte {
	text = append(append(append(text, p.ID...), ' '), ip...)
	return appendInt(appendInt(text, ":", int64(port)), "@", int64(p.BusPort))
}

// appendState writes the rest of a member's line, from its flags on.
func (m *Machine) appendState(text []byte, p *member, moves func() []cluster.Move) []byte {
	text = append(append(appendFlags(text, p.Flags), ' '), cmp.Or(p.MasterID, "-")...)
	text = appendInt(appendInt(text, " ", unixMilli(p.pingSent)), " ", unixMilli(p.pongReceived))
	text = strconv.AppendUint(append(text, ' '), m.shardMaster(p).ConfigEpoch, 10)
	if p == m.me || p.connected() {
		text = append(text, " connected"...)
	} else {
		text = append(text, " disconnected"...)
	}
	if p.Votes() {
		for first, last := range p.slots.Runs() {
			if text = appendInt(text, " ", int64(first)); last > first {
				text = appendInt(text, "-", int64(last))
			}
		}
	}
	if p == m.me {
		for _, move := range moves() {
			arrow := "->-"
			if move.Importing {
				arrow = "-<-"
			}
			text = fmt.Appendf(text, " [%d%s%s]", move.Slot, arrow, move.Peer)
		}
	}
	return append(text, '\n')
}

func appendFlags(text []byte, flags cluster.Flags) []byte {
	if flags&cluster.Failed != 0 {
		flags &^= cluster.Suspected
	}
	separator := byte(' ')
	for _, f := range flagNames() {
		if flags&f.flag != 0 {
			text, separator = append(append(text, separator), f.name...), ','
		}
	}
	if separator == ' ' {
		text = append(text, " noflags"...)
	}
	return text
}
