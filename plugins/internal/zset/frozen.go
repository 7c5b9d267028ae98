package zset

import (
	"slices"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/dict"
)

// A step of saving takes at most so many elements, and stops at so many bytes.
const (
	stepElements = 512
	stepBytes    = 32 << 10
)

// frozen is a large set as it was at one moment, while the set goes on changing.
// It walks the set from the top, and is told of each change below where it stands.
type frozen struct {
	set *large
	// reached is the lowest element that the walk has passed, once it has begun.
	reached     Element
	begun, done bool
	// added holds the members whose present element is newer, and removed the elements that have gone.
	added   dict.Dict[struct{}]
	removed dict.Dict[float64]
}

// Walk visits the elements of a frozen set. It looks at the set only in the steps that it passes to inTurn.
type Walk func(inTurn func(step func()), visit func(member []byte, score float64))

func freeze(v plugins.Value) plugins.Frozen {
	count, walk := Of(v).Len(), Of(v).large.freeze()
	return func(out *rdb.Encoder, inTurn func(func())) {
		out.Len(count)
		walk(inTurn, func(member []byte, score float64) { saveElement(out, member, score) })
	}
}

func (l *large) freeze() Walk {
	f := &frozen{set: l}
	l.frozen = append(l.frozen, f)
	return func(inTurn func(func()), visit func([]byte, float64)) {
		for step := func() { f.step(visit) }; !f.done; {
			inTurn(step)
		}
		for member, score := range f.removed.All() {
			visit(member, score)
		}
	}
}

func (f *frozen) step(visit func(member []byte, score float64)) {
	left := f.set.order.count
	if f.begun {
		left = f.set.order.rank(f.reached, false)
	}
	var last Element
	size := 0
	for member, score := range (Set{large: f.set}).Range(Span{max(left-stepElements, 0), left}, true) {
		if _, newer := f.added.Delete(member); !newer {
			visit(member, score)
		}
		last, left = Element{member, score}, left-1
		if size += len(member); size >= stepBytes {
			break
		}
	}
	f.reached, f.begun = Element{append(f.reached.Member[:0], last.Member...), last.Score}, true
	if f.done = left == 0; f.done {
		f.set.frozen = slices.DeleteFunc(f.set.frozen, func(other *frozen) bool { return other == f })
	}
}

func (f *frozen) passed(e Element) bool { return f.begun && Compare(e, f.reached) >= 0 }

// inserting tells the frozen copies of a new element.
func (l *large) inserting(e Element) {
	for _, f := range l.frozen {
		if !f.passed(e) {
			f.added.Upsert(e.Member)
		}
	}
}

// removing tells the frozen copies that an element goes.
func (l *large) removing(e Element) {
	for _, f := range l.frozen {
		if f.passed(e) {
			continue
		}
		if _, newer := f.added.Delete(e.Member); !newer {
			score, _ := f.removed.Upsert(e.Member)
			*score = e.Score
		}
	}
}

// clear empties the set, and leaves its elements to the frozen copies.
func (l *large) clear() {
	former := *l
	for _, f := range l.frozen {
		f.set = &former
	}
	*l = large{}
}
