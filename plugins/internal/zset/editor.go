package zset

import (
	"encoding/binary"
	"math"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/change"
)

// ErrNaN refuses the sum of two opposite infinities.
const ErrNaN plugins.Error = "ERR resulting score is not a number (NaN)"

// Editor changes the sorted set at a key. Call Commit after any change.
type Editor struct {
	Set
	entry plugins.Entry
}

// Edit opens the set at key, which is empty if the key does not exist.
func Edit(c plugins.Call, key []byte) (Editor, error) {
	entry, err := c.Write(key, TypeName)
	if err != nil {
		return Editor{}, err
	}
	return Editor{Of(entry), entry}, nil
}

// Commit reports the changes as a keyspace event, and deletes the key if they
// left the set empty.
func (ed *Editor) Commit(event string) {
	ed.entry.Changed(plugins.EventSortedSet, event)
	if ed.Len() == 0 {
		change.Delete(ed.entry)
	}
}

// Outcome is what Add did.
type Outcome uint8

// Refused means that the Mode ruled the element out, and Unchanged that the
// member had its score already.
const (
	Refused Outcome = iota
	Unchanged
	Updated
	Added
)

// Add stores an element if mode allows, and returns the member's new score.
func (ed *Editor) Add(e Element, mode Mode, limits Limits) (float64, Outcome, error) {
	var old place
	var found bool
	if ed.large != nil {
		old.score, found = ed.large.scores.Get(e.Member)
	} else {
		old, found = ed.packed.find(e.Member)
	}
	switch {
	case found && mode&OnlyNew != 0, !found && mode&OnlyExisting != 0:
		return 0, Refused, nil
	case !found:
		ed.insert(e, limits)
		return e.Score, Added, nil
	case mode&Increment != 0:
		e.Score += old.score
	}
	switch {
	case math.IsNaN(e.Score):
		return 0, Refused, ErrNaN
	case mode&OnlyGreater != 0 && e.Score <= old.score, mode&OnlyLess != 0 && e.Score >= old.score:
		return 0, Refused, nil
	case e.Score == old.score:
		return e.Score, Unchanged, nil
	case ed.large != nil:
		ed.large.put(e)
	default:
		ed.movePacked(e, old)
	}
	return e.Score, Updated, nil
}

// AddAll is ZADD after its parsing, without Increment. It adds elements to the
// command's first key, writes the reply, and reports whether anything changed.
func AddAll(c plugins.Call, elements []Element, mode Mode, countUpdates bool, limits Limits) (bool, error) {
	ed, err := Edit(c, c.Args()[1])
	if err != nil {
		return false, err
	}
	var counts [Added + 1]int64
	for _, e := range elements {
		_, outcome, _ := ed.Add(e, mode, limits) // Only Increment can fail.
		counts[outcome]++
	}
	changed := counts[Added] + counts[Updated]
	if changed > 0 {
		ed.Commit("zadd")
	}
	if countUpdates {
		c.Reply().Int(changed)
	} else {
		c.Reply().Int(counts[Added])
	}
	return changed > 0, nil
}

func (ed *Editor) insert(e Element, limits Limits) {
	if ed.large == nil && !limits.allow(ed.Len()+1, len(e.Member)) {
		grown := &large{}
		for member, score := range ed.All() {
			grown.put(Element{member, score})
		}
		ed.Set = Set{large: grown}
		ed.entry.SetObject(grown)
	}
	if ed.large != nil {
		ed.large.put(e)
		return
	}
	count := ed.Len()
	_, offset := ed.packed.search(e, false)
	if len(ed.packed) == 0 {
		ed.packed = ed.entry.Splice(0, 0, headerSize+packedSize(e))
	} else {
		ed.packed = ed.entry.Splice(offset, 0, packedSize(e))
	}
	appendElement(ed.packed[:offset], e)
	ed.packed.setLen(count + 1)
}

// movePacked resizes the element where it is, which mostly costs nothing, and
// then shifts only the elements that it passes.
func (ed *Editor) movePacked(e Element, old place) {
	size, oldSize := packedSize(e), old.end-old.start
	_, offset := ed.packed.search(e, false)
	p := ed.entry.Splice(old.start, oldSize, size)
	if offset <= old.start {
		copy(p[offset+size:], p[offset:old.start])
	} else {
		offset -= oldSize
		copy(p[old.start:], p[old.start+size:offset+size])
	}
	appendElement(p[:offset], e)
	ed.packed = p
}

func packedSize(e Element) int {
	var scratch [binary.MaxVarintLen64]byte
	return binary.PutUvarint(scratch[:], uint64(len(e.Member))) + len(e.Member) + len(appendScore(scratch[:0], e.Score))
}

// Remove deletes a member, and reports whether it was there.
func (ed *Editor) Remove(member []byte) bool {
	if ed.large != nil {
		return ed.large.remove(member)
	}
	at, found := ed.packed.find(member)
	if found {
		ed.cutPacked(at.start, at.end, 1)
	}
	return found
}

// RemoveSpan deletes a span within the set.
func (ed *Editor) RemoveSpan(span Span) {
	switch {
	case span.Len() == 0:
	case ed.large != nil:
		ed.large.removeSpan(span)
	default:
		start := ed.packed.skip(headerSize, span.From)
		ed.cutPacked(start, ed.packed.skip(start, span.Len()), span.Len())
	}
}

func (ed *Editor) cutPacked(start, end, count int) {
	ed.packed = ed.entry.Splice(start, end-start, 0)
	ed.packed.setLen(ed.packed.len() - count)
}

// Store replaces whatever key holds, and its expiry, with elements that are in
// order and distinct. They may belong to the old value. If there are none, it
// deletes the key.
func Store(c plugins.Call, key []byte, elements []Element, limits Limits, event string) {
	entry := c.Overwrite(key, TypeName)
	if len(elements) == 0 {
		if entry.Exists() {
			change.Delete(entry)
		}
		return
	}
	size, longest := headerSize, 0
	for _, e := range elements {
		size, longest = size+packedSize(e), max(longest, len(e.Member))
	}
	if limits.allow(len(elements), longest) {
		p := packed(c.Scratch(size)[:headerSize])
		p.setLen(len(elements))
		for _, e := range elements {
			p = appendElement(p, e)
		}
		entry.Put(p, 0)
	} else {
		l := &large{}
		for _, e := range elements {
			l.put(e)
		}
		entry.SetObject(l)
		entry.SetExpiry(0)
	}
	entry.Changed(plugins.EventSortedSet, event)
}
