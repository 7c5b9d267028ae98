package bus

import (
	"strings"
	"unicode"
)

// Profile is what a Troupe node tells of itself so that the cluster can run itself.
type Profile struct {
	Shape Shape
	Place Place
	State State
	// Shared is a digest of the settings, users and libraries that the node has for the whole cluster.
	Shared uint64
	// Layout is a digest of all that the node's planner decides by.
	Layout uint32
}

// Shape is the values of the settings that decide how nodes arrange themselves. It is zero
// on a node that leaves that to an operator. A standalone shard has no Shards.
type Shape struct{ Shards, Replicas, Databases uint32 }

// Place is where a node runs, and how fit it is to be a master.
type Place struct {
	// Host is the node's IP as it knows it, which is the same for every peer.
	Zone, Host string
	// Priority is replica-priority on a node that has a Shape, and 0 once that is stopping.
	Priority uint32
}

// State is a set of facts about a node.
type State uint16

// The facts.
const (
	HasKeys   State = 1 << iota // a master without slots that holds keys all the same
	Leaving                     // it is to give up its copy
	Moving                      // a master whose slots may be changing hands
	InSync                      // it has all that its shard has acknowledged, as far as it has heard
	NamesDead                   // a master whose shard's record still depends on a dead node
)

func (w *writer) profile(p *Profile) {
	w.u32(p.Shape.Shards)
	w.u32(p.Shape.Replicas)
	w.u32(p.Shape.Databases)
	w.u32(p.Place.Priority)
	w.u32(p.Layout)
	w.u64(p.Shared)
	w.u16(uint16(p.State))
	for _, name := range []string{p.Place.Zone, p.Place.Host} {
		w.u16(uint16(len(name)))
		w.text(name, len(name))
	}
}

func (r *reader) profile() *Profile {
	p := &Profile{Shape: Shape{Shards: r.u32(), Replicas: r.u32(), Databases: r.u32()}}
	p.Place.Priority, p.Layout, p.Shared, p.State = r.u32(), r.u32(), r.u64(), State(r.u16())
	if zone := r.cString(uint32(r.u16())); len(zone) <= MaxZoneLen && !strings.ContainsFunc(zone, unicode.IsControl) {
		p.Place.Zone = zone
	}
	p.Place.Host = r.word(uint32(r.u16()))
	return p
}

// MaxZoneLen bounds the name of a zone.
const MaxZoneLen = maxNameLen
