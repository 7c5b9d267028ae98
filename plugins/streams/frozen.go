package streams

import (
	"slices"

	"github.com/troupekv/troupe/keyspace/listpack"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
)

// freeze makes a stream that is good only for saving. It shares the nodes'
// entries and the pages of pending ones, which the original copies before it next writes in them.
func freeze(v plugins.Value) plugins.Frozen {
	s := v.Object().(*stream)
	frozen := *s
	frozen.nodes, frozen.groups, frozen.producers = s.nodes.share(), nil, s.producers.freeze()
	for _, n := range s.nodes.from(id{}) {
		(*n).shared = true
	}
	for _, g := range s.groups {
		frozen.groups = append(frozen.groups, g.freeze())
	}
	return func(out *rdb.Encoder, _ func(func())) { frozen.save(out) }
}

func (g *group) freeze() *group {
	frozen := &group{named: g.named, last: g.last, read: g.read, pending: g.pending.share()}
	if g.released != nil {
		frozen.released = &released{queue: g.released.queue.share()}
	}
	for _, c := range g.consumers {
		frozen.consumers = append(frozen.consumers, &consumer{named: c.named, seen: c.seen, active: c.active, pending: c.pending.share()})
	}
	return frozen
}

// share returns a copy, for reading, that no change of x affects.
func (x *index[V]) share() index[V] {
	if x.len == 0 {
		return index[V]{}
	}
	x.shared = make(map[*item[V]]struct{}, len(x.pages))
	for _, items := range x.pages {
		x.shared[&items[0]] = struct{}{}
	}
	return index[V]{pages: slices.Clone(x.pages), len: x.len}
}

// own must precede any write in a page.
func (x *index[V]) own(page int) {
	if len(x.shared) == 0 || len(x.pages[page]) == 0 {
		return
	}
	first := &x.pages[page][0]
	if _, shared := x.shared[first]; shared {
		delete(x.shared, first)
		x.pages[page] = slices.Clone(x.pages[page])
	}
}

// own returns the node to change in the place of n.
func (s *stream) own(n *node) *node {
	if !n.shared {
		return n
	}
	owned := *n
	owned.lp, owned.shared = append(make(listpack.Listpack, 0, cap(n.lp)), n.lp...), false
	*s.nodes.put(n.base) = &owned
	return &owned
}
