package nodesconf

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/nodelist"
)

// Encode returns the file's text. tls puts TLS ports first.
func (f *File) Encode(tls bool) []byte {
	text := make([]byte, 0, 256*len(f.Nodes)+512*len(f.Registers))
	for i := range f.Nodes {
		n := &f.Nodes[i]
		port, otherName, other := n.Port, ",tls-port=", n.TLSPort
		if tls {
			port, otherName, other = n.TLSPort, ",tcp-port=", n.Port
		}
		text = append(append(n.appendAddress(text, port), ','), n.Hostname...)
		text = appendInt(text, otherName, int64(other))
		if n.Name != "" {
			text = append(append(text, ",nodename="...), n.Name...)
		}
		text = n.appendState(append(append(text, ",shard-id="...), n.ShardID...), f.Moves)
	}
	text = fmt.Appendf(text, "vars currentEpoch %d lastVoteEpoch %d format 2", f.CurrentEpoch, f.LastVoteEpoch)
	for _, register := range f.Registers {
		text = quorum.AppendText(append(text, " register "...), register)
	}
	if f.ServedHistory != "" {
		text = append(append(text, " servedHistory "...), f.ServedHistory...)
	}
	for i := range f.Nodes {
		text = f.Nodes[i].appendVariables(text)
	}
	return append(text, '\n')
}

// List returns the reply to CLUSTER NODES, whose lines are the file's without their named values.
func List(nodes []Node, moves []cluster.Move, tls bool) string {
	var text []byte
	for i := range nodes {
		n := &nodes[i]
		if text = n.appendAddress(text, n.ClientPort(tls)); n.Hostname != "" {
			text = append(append(text, ','), n.Hostname...)
		}
		text = n.appendState(text, moves)
	}
	return string(text)
}

// appendVariables writes what keeps a restarted node from backing a master further than it did before.
func (n *Node) appendVariables(text []byte) []byte {
	if n.VotedFor != "" {
		text = fmt.Appendf(text, " votedToReplace %s:%s", n.ID, n.VotedFor)
	}
	if n.Is(cluster.Foreign) {
		text = append(append(text, " foreign "...), n.ID...)
	}
	if n.Unclaimed != nil {
		for first, last := range n.Unclaimed.Runs() {
			text = fmt.Appendf(text, " unclaimed %d-%d", first, last)
		}
	}
	return text
}

func (n *Node) appendAddress(text []byte, port int) []byte {
	text = append(append(append(text, n.ID...), ' '), n.IP...)
	return appendInt(appendInt(text, ":", int64(port)), "@", int64(n.BusPort))
}

// appendState writes the rest of a line, from its flags on.
func (n *Node) appendState(text []byte, moves []cluster.Move) []byte {
	text = append(append(appendFlags(text, n.Flags), ' '), cmp.Or(n.MasterID, "-")...)
	text = appendTime(appendTime(text, n.PingSent), n.PongReceived)
	text = strconv.AppendUint(append(text, ' '), n.ConfigEpoch, 10)
	if n.Connected {
		text = append(text, " connected"...)
	} else {
		text = append(text, " disconnected"...)
	}
	if n.Slots != nil {
		for first, last := range n.Slots.Runs() {
			if text = appendInt(text, " ", int64(first)); last > first {
				text = appendInt(text, "-", int64(last))
			}
		}
	}
	if n.Is(cluster.Myself) {
		for _, move := range moves {
			text = append(append(text, ' '), nodelist.Move(move).String()...)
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

func appendTime(text []byte, t time.Time) []byte {
	if t.IsZero() {
		return append(text, " 0"...)
	}
	return appendInt(text, " ", t.UnixMilli())
}

func appendInt(text []byte, prefix string, n int64) []byte {
	return strconv.AppendInt(append(text, prefix...), n, 10)
}
