package slab

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestRoundFitsAndWastesLittle(t *testing.T) {
	for size := 1; size <= MaxSize; size++ {
		block := Round(size)
		require.True(t, block >= size && block%wordSize == 0 && Round(block) == block, "size %d", size)
		if size <= 2048 {
			require.LessOrEqual(t, block, size+size/12+wordSize)
		}
	}
}

func TestBlocksKeepTheirContents(t *testing.T) {
	type block struct {
		ref  Ref
		size int
		fill byte
	}
	h := New(2)
	defer h.Close()
	rapid.Check(t, func(t *rapid.T) {
		var blocks []block
		sweep := func(t *rapid.T, keepEvery int) {
			var kept []block
			for i, b := range blocks {
				require.True(t, bytes.Count(h.At(b.ref)[:b.size], []byte{b.fill}) == b.size)
				if (i+1)%keepEvery == 0 {
					kept = append(kept, b)
				} else {
					h.Free(b.ref)
				}
			}
			blocks = kept
		}
		t.Repeat(map[string]func(*rapid.T){
			"alloc": func(t *rapid.T) {
				size := Round(rapid.SampledFrom([]int{1, 40, 2000, 5000, MaxSize}).Draw(t, "size"))
				shard := rapid.IntRange(0, 1).Draw(t, "shard")
				for range rapid.IntRange(1, 40).Draw(t, "count") {
					b := block{h.Alloc(shard, size), size, byte(len(blocks))}
					copy(h.At(b.ref), bytes.Repeat([]byte{b.fill}, size))
					blocks = append(blocks, b)
				}
			},
			"free": func(t *rapid.T) { sweep(t, rapid.IntRange(1, 5).Draw(t, "keep every")) },
			"compact": func(t *rapid.T) {
				for i := range blocks {
					blocks[i].ref = h.Relocate(blocks[i].ref)
				}
				require.False(t, h.Sparse())
			},
		})
		sweep(t, len(blocks)+1)
		require.Zero(t, h.pool.inUse)
	})
}

func TestEmptyPagesAreReleasedButStayReadable(t *testing.T) {
	h := New(1)
	defer h.Close()
	assert.Zero(t, h.Resident())
	refs := make([]Ref, arenaSize/MaxSize+8)
	for i := range refs {
		refs[i] = h.Alloc(0, MaxSize)
	}
	assert.Greater(t, h.Resident(), int64(arenaSize))
	for _, ref := range refs {
		h.Free(ref)
	}
	assert.Less(t, h.Resident(), int64(1<<20))
	assert.Zero(t, h.Words(refs[len(refs)/2], 2)[1])
	assert.Zero(t, h.Address(1<<RefBits-1))
}

func TestAHeapThatCannotGrowGoesOn(t *testing.T) {
	h := New(1)
	defer h.Close()
	for range pageSize/MaxSize - 1 {
		h.Alloc(0, MaxSize)
	}
	last := h.Alloc(0, MaxSize)
	h.pool.fresh = maxArenas*pagesPerArena - 1
	require.Panics(t, func() { h.Alloc(0, MaxSize) })
	assert.EqualValues(t, pageSize, h.Resident())
	class := h.pageOf(last).class
	require.True(t, class.mu.TryLock())
	class.mu.Unlock()
	h.Free(last)
	assert.Equal(t, last, h.Alloc(0, MaxSize))
}
