package streams

import (
	"slices"

	"github.com/troupekv/troupe/plugins"
)

// Clone implements plugins.Cloner.
func (s *stream) Clone() plugins.Object {
	clone := &stream{length: s.length, added: s.added, first: s.first, last: s.last, maxDeleted: s.maxDeleted, producers: s.producers.clone()}
	for _, original := range s.nodes.from(id{}) {
		n := **original
		n.lp = slices.Clone(n.lp)
		clone.addNode(&n)
	}
	for _, g := range s.groups {
		clone.addGroupLike(g)
	}
	return clone
}

func (s *stream) addGroupLike(original *group) {
	g := &group{named: original.named, last: original.last, read: original.read}
	s.addGroup(g)
	owners := map[*consumer]*consumer{}
	for _, member := range original.consumers {
		owners[member] = &consumer{named: member.named, seen: member.seen, active: member.active}
		s.addConsumer(g, owners[member])
	}
	for held, d := range original.pending.from(id{}) {
		if !original.isReleased(d) {
			s.assign(g, held, delivery{owner: owners[d.owner], time: d.time, count: d.count})
		}
	}
	for held := range original.released.inOrder {
		s.disown(g, held, original.pending.get(held).count)
	}
}
