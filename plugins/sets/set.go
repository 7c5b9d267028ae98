package sets

import (
	"bytes"
	"math/rand/v2"
	"strconv"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/change"
	"github.com/troupekv/troupe/plugins/internal/dict"
	"github.com/troupekv/troupe/plugins/internal/packed"
	"github.com/troupekv/troupe/transport/resp"
)

type table = dict.Dict[struct{}]

// listTag is the first byte of a packed set of strings, which follow it oldest
// first. Any other first byte starts a set of integers.
const listTag = 0

// set is a view of a value, which is valid until the value changes. A missing
// key is an empty set.
type set struct {
	packed []byte
	table  *table
}

func view(v interface {
	Bytes() []byte
	Object() plugins.Object
}) set {
	if packed := v.Bytes(); len(packed) > 0 {
		return set{packed: packed}
	}
	t, _ := v.Object().(*table)
	return set{table: t}
}

func read(c plugins.Call, key []byte) (set, error) {
	v, err := c.Read(key, TypeName)
	if err != nil {
		return set{}, err
	}
	return view(v), nil
}

func (s set) isIntegers() bool { return len(s.packed) > 0 && s.packed[0] != listTag }

func (s set) empty() bool { return len(s.packed) <= 1 && (s.table == nil || s.table.Len() == 0) }

func (s set) len() int {
	switch {
	case s.empty():
		return 0
	case s.table != nil:
		return s.table.Len()
	case s.isIntegers():
		return integers(s.packed).len()
	}
	return packed.Count(s.packed[1:])
}

func (s set) has(member []byte) bool {
	if s.table != nil {
		_, found := s.table.Get(member)
		return found
	}
	_, size := s.locate(member)
	return size > 0
}

// locate returns where a member of a packed set is. The size is 0 if it is missing.
func (s set) locate(member []byte) (offset, size int) {
	if s.isIntegers() {
		ints := integers(s.packed)
		if n, ok := resp.ParseInt(member); ok {
			if i, found := ints.search(n); found {
				return ints.offset(i), ints.width()
			}
		}
		return 0, 0
	}
	if at, _ := find(s.packed, member); at > 0 {
		return at, packed.Size(member)
	}
	return 0, 0
}

// find returns a member's offset in a set of strings, or else -1 and the number of members.
func find(list, member []byte) (at, members int) {
	for at = 1; at < len(list); members++ {
		text, next := packed.Next(list, at)
		if packed.Equal(text, member) {
			return at, 0
		}
		at = next
	}
	return -1, members
}

// all yields the members, each valid until the next.
func (s set) all(yield func(member []byte) bool) {
	switch {
	case s.table != nil:
		for member := range s.table.All() {
			if !yield(member) {
				return
			}
		}
	case s.isIntegers():
		ints, digits := integers(s.packed), make([]byte, 0, 20)
		for i := range ints.len() {
			if !yield(strconv.AppendInt(digits, ints.at(i), 10)) {
				return
			}
		}
	default:
		for at := 1; at < len(s.packed); {
			var member []byte
			if member, at = packed.Next(s.packed, at); !yield(member) {
				return
			}
		}
	}
}

// random returns any member of a set that is not empty. Unless the set is a
// table, whose members last, it is a copy appended to buffer.
func (s set) random(buffer []byte) []byte {
	switch {
	case s.table != nil:
		member, _ := s.table.Random()
		return member
	case s.isIntegers():
		return strconv.AppendInt(buffer, integers(s.packed).at(rand.IntN(s.len())), 10)
	}
	member, at := packed.Next(s.packed, 1)
	for range rand.IntN(s.len()) {
		member, at = packed.Next(s.packed, at)
	}
	return append(buffer, member...)
}

// sample returns count different members chosen at random, or all if there are
// fewer. They stay valid when the set changes.
func (s set) sample(count int) [][]byte {
	left := s.len()
	members := make([][]byte, 0, min(count, left))
	if s.table != nil {
		s.table.Sample(count, func(member []byte, _ struct{}) { members = append(members, member) })
		return members
	}
	for member := range s.all {
		if rand.IntN(left) < count-len(members) {
			members = append(members, bytes.Clone(member))
		}
		left--
	}
	return members
}

// scan visits all of a small set at once, since its order means nothing to a cursor.
func (s set) scan(cursor uint64, count int, visit func(member []byte)) uint64 {
	if s.table != nil {
		return s.table.Scan(cursor, count, func(member []byte, _ struct{}) { visit(member) })
	}
	for member := range s.all {
		visit(member)
	}
	return 0
}

// add reports whether the member is new. It changes the set's form as needed.
func (p *plugin) add(holder packed.Holder, member []byte) (added bool) {
	s := view(holder)
	if s.table != nil {
		_, added = s.table.Upsert(member)
		return added
	}
	n, isInteger := resp.ParseInt(member)
	if len(s.packed) == 0 {
		s.packed = holder.Splice(0, 0, 1)
		s.packed[0] = listTag
		if isInteger {
			s.packed[0] = byte(widthOf(n))
		}
	}
	switch {
	case !s.isIntegers():
		at, members := find(s.packed, member)
		if at > 0 {
			return false
		}
		if p.fitsList(members, member) {
			grown := holder.Splice(len(s.packed), 0, packed.Size(member))
			packed.Append(grown[:len(s.packed)], member)
			return true
		}
	case isInteger:
		i, found := integers(s.packed).search(n)
		if found {
			return false
		}
		if int64(s.len()) < p.maxIntegers.Get() {
			insertInteger(holder, i, n)
			return true
		}
	default:
		if list, fits := p.asList(s, member); fits {
			holder.SetBytes(list)
			return true
		}
	}
	holder.SetObject(asTable(s, member))
	return true
}

// fitsList reports whether a list of so many members can take one more.
func (p *plugin) fitsList(members int, member []byte) bool {
	return int64(members) < p.maxEntries.Get() && int64(len(member)) <= p.maxValue.Get()
}

// asList returns a set of integers and one more member as a set of strings.
func (p *plugin) asList(s set, extra []byte) (list []byte, fits bool) {
	if !p.fitsList(s.len(), extra) {
		return nil, false
	}
	list = []byte{listTag}
	for member := range s.all {
		if !p.fitsList(0, member) {
			return nil, false
		}
		list = packed.Append(list, member)
	}
	return packed.Append(list, extra), true
}

func asTable(s set, extra []byte) *table {
	t := new(table)
	for member := range s.all {
		t.Upsert(member)
	}
	t.Upsert(extra)
	return t
}

// remove reports whether the member was there. Call reportRemoval afterwards.
func remove(entry plugins.Entry, member []byte) (removed bool) {
	s := view(entry)
	if s.table != nil {
		_, removed = s.table.Delete(member)
		return removed
	}
	offset, size := s.locate(member)
	if size > 0 {
		entry.Splice(offset, size, 0)
	}
	return size > 0
}

// reportRemoval publishes the event, and deletes the key if the set is empty.
func reportRemoval(entry plugins.Entry, event string) {
	entry.Changed(plugins.EventSet, event)
	if view(entry).empty() {
		change.Delete(entry)
	}
}
