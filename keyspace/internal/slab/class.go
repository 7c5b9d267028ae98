package slab

import (
	"encoding/binary"
	"sync"
)

// classSizes lists the block sizes, and classByWords finds the smallest that
// fits. Both are constant.
var classSizes, classByWords = makeSizeClasses()

// makeSizeClasses spaces sizes a word or about 6% apart, whichever is more, and
// stretches each to the largest that fits as many blocks in a page.
func makeSizeClasses() (sizes []int, byWords [MaxSize/wordSize + 1]uint8) {
	for words := 1; words < len(byWords); {
		top := min(words+words/20, MaxSize/wordSize)
		top = pageWords / (pageWords / top)
		for ; words <= top; words++ {
			byWords[words] = uint8(len(sizes))
		}
		sizes = append(sizes, top*wordSize)
	}
	return sizes, byWords
}

func classOf(size int) uint8 { return classByWords[(size+wordSize-1)/wordSize] }

// Round returns the size of the block that Alloc gives for size bytes.
func Round(size int) int { return classSizes[classOf(size)] }

// page describes one page. Its class's lock guards it while it holds blocks.
type page struct {
	class      *class
	prev, next *page
	first      Ref
	used       uint16
	carved     uint16 // blocks ever handed out; the rest of the page is untouched
	freed      uint16 // word offset of the last freed block, which links to the one before
}

// class holds one shard's pages of one block size. It fills a cache line.
type class struct {
	mu      sync.Mutex
	open    *page // pages with room, the one that was last full first
	size    int
	perPage int
	pages   int
	vacant  int
	_       [16]byte
}

func newClasses() []class {
	classes := make([]class, len(classSizes))
	for i, size := range classSizes {
		classes[i].size, classes[i].perPage = size, pageSize/size
	}
	return classes
}

func (c *class) adopt(p *page) {
	*p = page{class: c, first: p.first}
	c.pages++
	c.vacant += c.perPage
	c.link(p)
}

// take allocates from the first open page.
func (c *class) take(h *Heap) Ref {
	p := c.open
	var ref Ref
	if p.used < p.carved {
		ref = p.first + Ref(p.freed)
		p.freed = binary.LittleEndian.Uint16(h.At(ref))
	} else {
		ref = p.first + Ref(int(p.carved)*c.size/wordSize)
		p.carved++
	}
	p.used++
	c.vacant--
	if int(p.used) == c.perPage {
		c.unlink(p)
	}
	return ref
}

// give frees a block, and reports whether its page is empty and left the class.
func (c *class) give(h *Heap, p *page, ref Ref) bool {
	if int(p.used) == c.perPage {
		c.link(p)
	}
	binary.LittleEndian.PutUint16(h.At(ref), p.freed)
	p.freed = uint16(ref - p.first)
	p.used--
	c.vacant++
	if p.used > 0 {
		return false
	}
	c.unlink(p)
	c.pages--
	c.vacant -= c.perPage
	return true
}

// shouldLeave reports whether p is sparse and the other pages could take all its blocks.
func (c *class) shouldLeave(p *page) bool {
	return p != c.open && c.vacant >= c.perPage && int(p.used)*16 < c.perPage*15
}

func (c *class) link(p *page) {
	p.prev, p.next = nil, c.open
	if c.open != nil {
		c.open.prev = p
	}
	c.open = p
}

func (c *class) unlink(p *page) {
	if p.prev != nil {
		p.prev.next = p.next
	} else {
		c.open = p.next
	}
	if p.next != nil {
		p.next.prev = p.prev
	}
}
