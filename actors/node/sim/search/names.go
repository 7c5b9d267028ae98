package search

import (
	"fmt"
	"slices"
	"strings"

	"github.com/troupekv/troupe/transport/bus"
)

// id names a node. The first three hold the shard's data.
type id uint8

const (
	nodeA id = iota
	nodeB
	nodeM
	nodeV
	nodeW
	nodeX
	everyone
	holders = nodeV
	names   = "abmvwx"
)

func (i id) String() string { return names[i : i+1] }

func idOf(name string) id { return id(strings.Index(names, name)) }

// copies is a set of copies: each holder's copy id, or zero.
type copies [holders]uint8

func copiesOf(members []bus.Member) (c copies) {
	for _, each := range members {
		c[idOf(each.Node)] = uint8(each.Copy)
	}
	return c
}

func (c copies) with(node id, copyID uint8) copies {
	c[node] = copyID
	return c
}

func (c copies) members() (members []bus.Member) {
	for node, copyID := range c {
		if copyID != 0 {
			members = append(members, bus.Member{Node: id(node).String(), Copy: uint64(copyID)})
		}
	}
	return members
}

type voters [everyone]bool

func votersOf(names []string) (v voters) {
	for _, name := range names {
		v[idOf(name)] = true
	}
	return v
}

func (v voters) names() (names []string) {
	for node := range everyone {
		if v[node] {
			names = append(names, node.String())
		}
	}
	return names
}

// log holds the numbers of some writes, and then zeros. Each write is one byte of the stream.
type log [4]uint8

func (l log) end() int8 {
	if i := slices.Index(l[:], 0); i >= 0 {
		return int8(i)
	}
	return int8(len(l))
}

func (l log) upTo(end int8) log {
	clear(l[end:])
	return l
}

func (l log) contains(part log) bool { return l.upTo(part.end()) == part }

func (l log) String() string { return fmt.Sprintf("%d", l[:l.end()]) }

// describe writes a register as in "promised 1a, record 0m.2 of m {a1 m1} voters mvw".
func describe(g bus.Register) string {
	r := g.Record
	if r == nil {
		return "no record"
	}
	var members []string
	for _, each := range r.Members {
		members = append(members, fmt.Sprint(each.Node, each.Copy))
	}
	return fmt.Sprintf("promised %d%s, record %d%s.%d of %s {%s} voters %s", g.Promised.Term, g.Promised.Node,
		r.Ballot.Term, r.Ballot.Node, r.Version, r.Master, strings.Join(members, " "), strings.Join(r.Voters, ""))
}
