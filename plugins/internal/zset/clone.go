package zset

import (
	"slices"

	"github.com/troupekv/troupe/plugins"
)

// Clone implements plugins.Cloner.
func (l *large) Clone() plugins.Object { return new(l.copy()) }

func (l *large) copy() large {
	return large{scores: l.scores.Copy(), order: tree{root: l.order.root.clone(), count: l.order.count}, memberBytes: l.memberBytes}
}

func (n *node) clone() node {
	clone := node{keys: run{slices.Clone(n.keys.slots), slices.Clone(n.keys.members)}, children: slices.Clone(n.children)}
	for i, c := range n.children {
		clone.children[i].node = new(c.clone())
	}
	return clone
}
