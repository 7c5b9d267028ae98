package control

import (
	"encoding/binary"
	"maps"
	"sync"
	"time"

	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/bus"
)

// tallyModuleID marks a module message as a tally. Nodes that do not know it ignore it.
const tallyModuleID = 0x54726f7570650002

// reach is whom a published message is for.
type reach int

const (
	wholeCluster reach = iota
	oneShard
	reaches
)

func reachOf(kind bus.Type) reach {
	if kind == bus.PublishShard {
		return oneShard
	}
	return wholeCluster
}

// tally counts the messages that one node has published for another, sent or
// not. It goes ahead of them on each link, and again after one is left out.
// That numbers every message without adding to it, so the receiver sees any gap.
type tally struct {
	// Series is new whenever the counts start from zero.
	Series uint64
	Counts [reaches]uint64
	// Ages is how long ago the last message was published.
	Ages [reaches]time.Duration
}

func (t tally) encode() []byte {
	encoded, _ := binary.Append(nil, binary.BigEndian, t) // Its size is fixed.
	return encoded
}

// Gap tells that messages from another node were lost on the way.
type Gap struct {
	From    string
	Sharded bool
	// Until is a time by which all of them had been published.
	Until time.Time
}

// OnGap sets, before Spawn, who is told of lost messages. It runs before any later message is received.
func (p *Plane) OnGap(tell func(Gap)) { p.onGap = tell }

// audit compares what other nodes have published with what has arrived.
type audit struct {
	plane *Plane

	mu sync.Mutex
	// byLink is where each link's messages have got to, and bySender the furthest of those.
	byLink   map[transport.Link]*tally
	bySender map[string]*tally
}

// takeTally applies a tally that came on l.
func (a *audit) takeTally(l transport.Link, m *bus.Message) {
	told := new(tally)
	if _, err := binary.Decode(m.Payload, binary.BigEndian, told); err != nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.byLink[l] = told
	view := a.plane.View()
	maps.DeleteFunc(a.bySender, func(id string, _ *tally) bool { return view.Node(id) == nil })
	if view.Node(m.Sender) != nil {
		for r := range reaches {
			a.catchUp(m.Sender, told, r, told.Ages[r])
		}
	}
}

// admit counts a published message, and reports whether to deliver it. One from
// a stranger is left out, as is one that a newer link has overtaken.
func (a *audit) admit(l transport.Link, m *bus.Message) bool {
	known, r := a.plane.View().Node(m.Sender) != nil, reachOf(m.Type)
	a.mu.Lock()
	defer a.mu.Unlock()
	link := a.byLink[l]
	if link == nil {
		return known
	}
	var next bool
	if known {
		arrived := a.catchUp(m.Sender, link, r, 0)
		if next = arrived.Counts[r] == link.Counts[r]; next {
			arrived.Counts[r]++
		}
	}
	link.Counts[r]++
	return next
}

// catchUp reports a gap if a link is past messages that have not arrived, and returns the sender's tally.
func (a *audit) catchUp(sender string, link *tally, r reach, age time.Duration) *tally {
	arrived := a.bySender[sender]
	if arrived == nil || arrived.Series != link.Series {
		arrived = &tally{Series: link.Series}
		a.bySender[sender] = arrived
	}
	if arrived.Counts[r] < link.Counts[r] {
		arrived.Counts[r] = link.Counts[r]
		a.plane.onGap(Gap{From: sender, Sharded: r == oneShard, Until: time.Now().Add(-age)})
	}
	return arrived
}

func (a *audit) forget(l transport.Link) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.byLink, l)
}
