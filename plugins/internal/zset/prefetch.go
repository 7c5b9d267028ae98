package zset

import "github.com/troupekv/troupe/keyspace"

// Prefetch is like [dict.Dict.Prefetch].
func (l *large) Prefetch(member []byte, step int) { l.scores.Prefetch(member, step) }

// Prefetch is like [dict.Dict.Prefetch].
func (x *Index) Prefetch(member []byte, step int) { x.large.Prefetch(member, step) }

// PrefetchMove is Prefetch for a member that is to get the highest score. It also loads the top of the order.
func (x *Index) PrefetchMove(member []byte, step int) {
	score, root := x.large.scores.Foresee(member, step), &x.large.order.root
	switch {
	case step == 0:
		keyspace.PrefetchAll(root.keys.slots)
		keyspace.PrefetchAll(root.children)
	case !root.isLeaf():
		keyspace.PrefetchAt(root.children[len(root.children)-1].node)
		if score != nil {
			keyspace.PrefetchAt(root.children[root.keys.search(Element{member, *score}, true)].node)
		}
	}
}
