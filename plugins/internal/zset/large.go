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

// Prefetch is like [dict.Dict.Prefetch].
func (l *large) Prefetch(member []byte, step int) { l.scores.Prefetch(member, step) }

// insert adds a member that is not in the set.
func (l *large) insert(e Element) {
	if e.Score == 0 {
		e.Score = 0 // Not -0, which the packed form cannot hold.
	}
	l.inserting(e)
	score, _ := l.scores.Upsert(e.Member)
	*score = e.Score
	l.order.insert(e)
	l.memberBytes += len(e.Member)
}

func (l *large) update(e Element, oldScore float64) {
	l.removing(Element{e.Member, oldScore})
	l.order.remove(Element{e.Member, oldScore})
	l.memberBytes -= len(e.Member)
	l.insert(e)
}

func (l *large) remove(member []byte) bool {
	score, found := l.scores.Delete(member)
	if found {
		l.removing(Element{member, score})
		l.order.remove(Element{member, score})
		l.memberBytes -= len(member)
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
