package lists

import (
	"slices"

	"github.com/troupekv/troupe/plugins"
)

// Clone implements plugins.Cloner.
func (l *chain) Clone() plugins.Object {
	clone := &chain{count: l.count, bytes: l.bytes}
	for c := l.first; c != nil; c = c.next {
		added := clone.link(clone.last)
		added.buf, added.count = slices.Clone(c.buf[c.start:]), c.count
		clone.held += cap(added.buf)
	}
	return clone
}
