package slab

import (
	"fmt"
	"sync"
)

// smallHeap is how far a heap grows on ordinary pages. Beyond it, huge pages
// save more in TLB misses than they cost in rounding.
const smallHeap = 8 << 20

// arena is one mapping. It takes up address space only, until it is written.
type arena struct {
	memory   []byte
	hugeable []byte // the part of memory that may use huge pages
	released int    // pages given back to the system
	pages    [pagesPerArena]page
}

// pagePool holds the pages that belong to no class.
type pagePool struct {
	mu      sync.Mutex
	warm    []*page // still resident, so that a page that empties and refills costs no system call
	cold    []*page
	fresh   int // pages numbered above this one were never used; page 0 would hold the zero Ref
	trimmed int // the value of fresh at the last trimFresh
	inUse   int
}

func (h *Heap) takePage() *page {
	pool := &h.pool
	pool.mu.Lock()
	defer pool.mu.Unlock()
	var p *page
	switch {
	case len(pool.warm) > 0:
		p = pop(&pool.warm)
	case len(pool.cold) > 0:
		p = pop(&pool.cold)
		h.arenas[p.first/arenaWords].Load().reclaim()
	default:
		p = h.freshPage()
	}
	pool.inUse++
	return p
}

func (h *Heap) freshPage() *page {
	pool := &h.pool
	index := (pool.fresh + 1) / pagesPerArena
	if index == maxArenas {
		panic("slab: out of memory: a node holds at most 512 GB of small values")
	}
	if h.arenas[index].Load() == nil {
		h.arenas[index].Store(mapArena(index))
	}
	pool.fresh++
	p := &h.arenas[index].Load().pages[pool.fresh%pagesPerArena]
	p.first = Ref(pool.fresh) * pageWords
	return p
}

func (h *Heap) returnPage(p *page) {
	pool := &h.pool
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.inUse--
	pool.warm = append(pool.warm, p)
	for len(pool.warm) > 8+pool.inUse/64 {
		p := pop(&pool.warm)
		h.arenas[p.first/arenaWords].Load().release(h.At(p.first)[:pageSize])
		pool.cold = append(pool.cold, p)
		h.trimFresh()
	}
}

// trimFresh releases the unused pages that came with the last huge page.
func (h *Heap) trimFresh() {
	const hugePage = 2 << 20
	pool := &h.pool
	if pool.trimmed != pool.fresh {
		pool.trimmed = pool.fresh
		unused := h.At(Ref(pool.fresh) * pageWords)[pageSize:]
		discard(unused[:min(len(unused), hugePage)])
	}
}

func pop(pages *[]*page) *page {
	last := len(*pages) - 1
	p := (*pages)[last]
	*pages = (*pages)[:last]
	return p
}

func mapArena(index int) *arena {
	memory, err := mapMemory(arenaSize)
	if err != nil {
		panic(fmt.Sprintf("slab: out of memory: mapping %d bytes: %v", arenaSize, err))
	}
	a := &arena{memory: memory, hugeable: memory}
	if index == 0 {
		allowHugePages(memory[:smallHeap], false)
		a.hugeable = memory[smallHeap:]
	}
	allowHugePages(a.hugeable, true)
	return a
}

// release gives a page's memory back. While an arena has such holes it does
// without new huge pages, or the kernel would fill the holes in again.
func (a *arena) release(memory []byte) {
	if a.released++; a.released == 1 {
		allowHugePages(a.hugeable, false)
	}
	discard(memory)
}

func (a *arena) reclaim() {
	if a.released--; a.released == 0 {
		allowHugePages(a.hugeable, true)
	}
}

func (a *arena) unmap() { unmapMemory(a.memory) }
