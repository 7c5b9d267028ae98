package streams

import (
	"iter"
	"slices"
)

const pageSize = 128

// index is a map ordered by id: sorted items in pages, none of them empty.
// Streams mostly add at the end and remove at the start, where nothing moves.
// A pointer to an item is valid until the next put or remove. Only put's is for writing.
type index[V any] struct {
	pages [][]item[V]
	len   int
	// shared holds the first item of each page that a snapshot may be reading.
	shared map[*item[V]]struct{}
}

type item[V any] struct {
	value V
	id    id
}

// search returns the place of the first item at or after key. The page is
// len(pages) if there is no such item.
func (x *index[V]) search(key id) (page, slot int) {
	for high := len(x.pages); page < high; {
		middle := (page + high) / 2
		if items := x.pages[middle]; items[len(items)-1].id.before(key) {
			page = middle + 1
		} else {
			high = middle
		}
	}
	if page == len(x.pages) {
		return page, 0
	}
	items := x.pages[page]
	for high := len(items); slot < high; {
		if middle := (slot + high) / 2; items[middle].id.before(key) {
			slot = middle + 1
		} else {
			high = middle
		}
	}
	return page, slot
}

func (x *index[V]) at(page, slot int) *item[V] {
	if page == len(x.pages) {
		return nil
	}
	return &x.pages[page][slot]
}

func (x *index[V]) preceding(page, slot int) *item[V] {
	switch {
	case slot > 0:
		return &x.pages[page][slot-1]
	case page > 0:
		return &x.pages[page-1][len(x.pages[page-1])-1]
	}
	return nil
}

func (x *index[V]) first() *item[V] { return x.at(0, 0) }

func (x *index[V]) last() *item[V] { return x.preceding(len(x.pages), 0) }

// ceiling returns the first item at or after key, or nil.
func (x *index[V]) ceiling(key id) *item[V] { return x.at(x.search(key)) }

// after returns the first item after key, or nil.
func (x *index[V]) after(key id) *item[V] {
	if next, ok := key.next(); ok {
		return x.ceiling(next)
	}
	return nil
}

// below returns the last item before key, or nil.
func (x *index[V]) below(key id) *item[V] { return x.preceding(x.search(key)) }

// floor returns the last item at or before key, or nil.
func (x *index[V]) floor(key id) *item[V] {
	if next, ok := key.next(); ok {
		return x.below(next)
	}
	return x.last()
}

func (x *index[V]) get(key id) *V {
	if found := x.ceiling(key); found != nil && found.id == key {
		return &found.value
	}
	return nil
}

// from yields the items at or after key. The index must not change meanwhile.
func (x *index[V]) from(key id) iter.Seq2[id, *V] {
	return func(yield func(id, *V) bool) {
		for page, slot := x.search(key); page < len(x.pages); page, slot = page+1, 0 {
			for items := x.pages[page]; slot < len(items); slot++ {
				if !yield(items[slot].id, &items[slot].value) {
					return
				}
			}
		}
	}
}

// put returns the value at key, which is zero if it is new.
func (x *index[V]) put(key id) *V {
	page, slot := x.search(key)
	if found := x.at(page, slot); found != nil && found.id == key {
		x.own(page)
		return &x.pages[page][slot].value
	}
	switch {
	case page == len(x.pages) && (page == 0 || len(x.pages[page-1]) == pageSize):
		x.pages = append(x.pages, nil)
	case page == len(x.pages):
		page, slot = page-1, len(x.pages[page-1])
	case len(x.pages[page]) == pageSize:
		x.split(page)
		page, slot = x.search(key)
	}
	x.own(page)
	x.pages[page] = slices.Insert(x.pages[page], slot, item[V]{id: key})
	x.len++
	return &x.pages[page][slot].value
}

func (x *index[V]) split(page int) {
	x.own(page)
	items := x.pages[page]
	x.pages = slices.Insert(x.pages, page+1, slices.Clone(items[pageSize/2:]))
	x.pages[page] = slices.Delete(items, pageSize/2, pageSize)
}

func (x *index[V]) remove(key id) {
	page, slot := x.search(key)
	if found := x.at(page, slot); found == nil || found.id != key {
		return
	}
	x.len--
	x.own(page)
	x.pages[page] = without(x.pages[page], slot)
	if len(x.pages[page]) == 0 {
		x.pages = without(x.pages, page)
	} else {
		x.merge(page + 1)
		x.merge(page)
	}
	if x.len == 0 {
		x.pages = nil
	}
}

// merge joins a page to the one before it, if both are sparse.
func (x *index[V]) merge(page int) {
	if page > 0 && page < len(x.pages) && len(x.pages[page-1])+len(x.pages[page]) <= pageSize/2 {
		x.own(page - 1)
		delete(x.shared, &x.pages[page][0])
		x.pages[page-1] = append(x.pages[page-1], x.pages[page]...)
		x.pages = without(x.pages, page)
	}
}

// without removes an element by moving the shorter side.
func without[E any](s []E, i int) []E {
	if i >= len(s)/2 {
		return slices.Delete(s, i, i+1)
	}
	copy(s[1:], s[:i])
	clear(s[:1])
	return s[1:]
}
