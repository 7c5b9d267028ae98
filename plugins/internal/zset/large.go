package zset

import "github.com/troupekv/troupe/plugins/internal/dict"

// large is a sorted set that has outgrown the packed form. The tree keeps its
// own copy of each member, so that comparing and listing them chase no pointers.
type large struct {
	scores      dict.Dict[float64]
	order       tree
	memberBytes int
	frozen      []*frozen
}

// Size assumes that leaves are two thirds full, as random insertions leave them.
func (l *large) Size() int {
	const header, slotSize = 256, 16
	return header + l.scores.Size() + (l.order.count*slotSize+l.memberBytes)*3/2
}

// link puts an element into the order, and its score into the member's cell of the table.
func (l *large) link(e Element, score *float64) {
	if e.Score == 0 {
		e.Score = 0 // Not -0, which the packed form cannot hold.
	}
	l.inserting(e)
	*score = e.Score
	l.order.insert(e)
	l.memberBytes += len(e.Member)
}

// unlink takes an element out of the order.
func (l *large) unlink(e Element) {
	l.removing(e)
	l.order.remove(e)
	l.memberBytes -= len(e.Member)
}

// put adds a member or changes its score, and returns the old score or 0.
func (l *large) put(e Element) (old float64) {
	score, added := l.scores.Upsert(e.Member)
	if old = *score; !added {
		l.unlink(Element{e.Member, old})
	}
	l.link(e, score)
	return old
}

func (l *large) remove(member []byte) bool {
	score, found := l.scores.Delete(member)
	if found {
		l.unlink(Element{member, score})
	}
	return found
}

func (l *large) removeSpan(span Span) {
	if span.Len() == l.order.count {
		l.clear()
		return
	}
	l.order.root.ascend(span.From, span.To, func(member []byte, score float64) bool {
		l.removing(Element{member, score})
		l.scores.Delete(member)
		l.memberBytes -= len(member)
		return true
	})
	l.order.removeRange(span.From, span.To)
}
