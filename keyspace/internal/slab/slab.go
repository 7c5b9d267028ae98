// Package slab hands out small blocks of memory that the garbage collector
// never sees. It is the only package that uses unsafe.
//
// Memory is mapped in arenas and cut into pages; each page holds blocks of one
// size class. A block is named by a Ref, belongs to whoever allocated it, and
// must never hold a Go pointer. Empty pages go back to the operating system,
// but their addresses stay mapped until Close, so reading through a stale Ref
// yields garbage and never a fault.
//
// All methods but Close are safe for concurrent use.
package slab

import (
	"sync/atomic"
	"unsafe"
)

const (
	// RefBits is the width of a Ref, which addresses 512 GB.
	RefBits = 36
	// MaxSize is the size of the largest block.
	MaxSize = 16 << 10

	wordSize      = 8
	pageSize      = 64 << 10
	arenaSize     = 64 << 20
	pageWords     = pageSize / wordSize
	arenaWords    = arenaSize / wordSize
	pagesPerArena = arenaSize / pageSize
	maxArenas     = 1 << RefBits / arenaWords
)

// Ref names a block by its offset in words. No block has the zero Ref.
type Ref uint64

// Heap is a set of blocks.
type Heap struct {
	arenas [maxArenas]atomic.Pointer[arena]
	shards [][]class
	pool   pagePool
}

// New returns an empty heap. Allocations in different shards share no lock.
func New(shards int) *Heap {
	h := &Heap{shards: make([][]class, shards)}
	for i := range h.shards {
		h.shards[i] = newClasses()
	}
	return h
}

// Close unmaps everything. Nothing may use the heap or its blocks afterwards.
func (h *Heap) Close() {
	for i := range h.arenas {
		if a := h.arenas[i].Swap(nil); a != nil {
			a.unmap()
		}
	}
}

// Alloc returns a block of Round(size) bytes with arbitrary contents. Like the
// Go runtime, it panics when the system has no memory left. The heap is then as it was.
func (h *Heap) Alloc(shard, size int) Ref {
	c := &h.shards[shard][classOf(size)]
	c.mu.Lock()
	if c.open == nil {
		c.mu.Unlock() // The panic may be recovered.
		p := h.takePage()
		c.mu.Lock()
		c.adopt(p)
	}
	ref := c.take(h)
	c.mu.Unlock()
	return ref
}

// Free takes a block back.
func (h *Heap) Free(ref Ref) {
	p := h.pageOf(ref)
	c := p.class
	c.mu.Lock()
	emptied := c.give(h, p, ref)
	c.mu.Unlock()
	if emptied {
		h.returnPage(p)
	}
}

// Relocate moves a block out of a sparse page, if that helps to empty the
// page, and returns where the block now is.
func (h *Heap) Relocate(ref Ref) Ref {
	p := h.pageOf(ref)
	c := p.class
	c.mu.Lock()
	if !c.shouldLeave(p) {
		c.mu.Unlock()
		return ref
	}
	moved := c.take(h)
	c.mu.Unlock()
	copy(h.At(moved)[:c.size], h.At(ref))
	h.Free(ref)
	return moved
}

// At returns memory that starts with the block. The caller knows where it ends.
func (h *Heap) At(ref Ref) []byte {
	return h.arenas[ref/arenaWords].Load().memory[ref%arenaWords*wordSize:]
}

// Words returns the first n words of a block.
func (h *Heap) Words(ref Ref, n int) []uint64 {
	block := h.At(ref)[:n*wordSize]
	return unsafe.Slice((*uint64)(unsafe.Pointer(unsafe.SliceData(block))), n)
}

// Address returns the address of any Ref, even a made-up one, for Prefetch.
func (h *Heap) Address(ref Ref) uintptr {
	a := h.arenas[ref/arenaWords%maxArenas].Load()
	if a == nil {
		return 0
	}
	return AddressOf(unsafe.SliceData(a.memory)) + uintptr(ref%arenaWords*wordSize)
}

// AddressOf returns the address of a variable, for Prefetch.
func AddressOf[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

// Resident returns the bytes of the pages that the heap holds on to.
func (h *Heap) Resident() int64 {
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	return int64(h.pool.inUse+len(h.pool.warm)) * pageSize
}

// Sparse reports whether relocating every block would free a good part of the
// heap. Once that is done it is false, so a caller cannot compact forever.
func (h *Heap) Sparse() bool {
	const minPages = 8
	pages, spare := 0, 0
	for _, classes := range h.shards {
		for i := range classes {
			c := &classes[i]
			c.mu.Lock()
			pages += c.pages
			spare += c.vacant / c.perPage
			c.mu.Unlock()
		}
	}
	return spare >= minPages && spare > pages/10
}

func (h *Heap) pageOf(ref Ref) *page {
	return &h.arenas[ref/arenaWords].Load().pages[ref%arenaWords/pageWords]
}
