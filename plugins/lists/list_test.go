package lists

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/troupekv/troupe/plugins"
)

// cell is as much of an Entry as an editor needs. Every Splice moves the value
// and spoils the old bytes, to expose a slice that was kept too long.
type cell struct {
	plugins.Entry
	data   []byte
	object plugins.Object
}

func (c *cell) Bytes() []byte                      { return c.data }
func (c *cell) Object() plugins.Object             { return c.object }
func (c *cell) SetBytes(data []byte)               { *c = cell{data: bytes.Clone(data)} }
func (c *cell) SetObject(object plugins.Object)    { *c = cell{object: object} }
func (c *cell) Delete()                            { *c = cell{} }
func (c *cell) Changed(plugins.EventClass, string) {}

func (c *cell) Splice(offset, remove, insert int) []byte {
	old := c.data
	c.data = slices.Concat(old[:offset], make([]byte, insert), old[offset+remove:])
	clear(old)
	return c.data
}

func TestListMatchesASlice(t *testing.T) {
	elements := rapid.Custom(func(t *rapid.T) []byte {
		length := rapid.SampledFrom([]int{1, 1, 1, 0, 5, 127, 128, 300, 1 << 14}).Draw(t, "length")
		return bytes.Repeat([]byte{rapid.ByteRange(0xFE, 0xFF).Draw(t, "byte")}, length)
	})
	rapid.Check(t, func(t *rapid.T) {
		lim := rapid.SampledFrom([]limit{limitOf(0), limitOf(3), limitOf(8), limitOf(-1), {100, 400}}).Draw(t, "limit")
		stored, model := &cell{}, [][]byte{}
		for range 80 {
			l := editor{list: view(stored), entry: stored, limit: lim}
			element, from := elements.Draw(t, "element"), end(rapid.Bool().Draw(t, "end"))
			index := rapid.IntRange(0, len(model)).Draw(t, "index")
			switch action := rapid.IntRange(0, 9).Draw(t, "action"); {
			case action < 7 || index == len(model):
				l.insert(index, element)
				model = slices.Insert(model, index, element)
			case action == 7:
				n := rapid.IntRange(0, len(model)-index).Draw(t, "n")
				l.remove(index, n)
				model = slices.Delete(model, index, index+n)
			case action == 8:
				l.replace(index, element)
				model[index] = element
			default:
				before := len(model)
				model = withoutCopies(model, element, index+1, from)
				require.Equal(t, before-len(model), l.removeCopies(element, index+1, from))
			}
			l.settle("")
			requireHolds(t, stored, model, lim)
		}
	})
}

func withoutCopies(model [][]byte, element []byte, most int, from end) (kept [][]byte) {
	if from == tail {
		slices.Reverse(model)
		defer func() { slices.Reverse(kept) }()
	}
	for _, candidate := range model {
		if most > 0 && bytes.Equal(candidate, element) {
			most--
		} else {
			kept = append(kept, candidate)
		}
	}
	return kept
}

func requireHolds(t *rapid.T, stored *cell, model [][]byte, lim limit) {
	require.True(t, slices.EqualFunc(model, slices.Collect(Elements(stored)), bytes.Equal))
	l := view(stored)
	backward := l.seek(0, tail)
	for i, want := range slices.Backward(model) {
		require.True(t, bytes.Equal(want, backward.next()) && bytes.Equal(want, l.at(i, head)))
	}
	if l.chain == nil {
		return
	}
	var size, held int
	for c := l.chain.first; c != nil; c = c.next {
		require.True(t, c.count == 1 || c.count > 1 && lim.admits(c.count, c.size()))
		size, held = size+c.size(), held+chunkOverhead+cap(c.buf)
	}
	require.Equal(t, [2]int{size, held}, [2]int{l.chain.bytes, l.chain.held})
}

func TestRemovingMostElementsFreesTheirChunks(t *testing.T) {
	for _, from := range []end{head, tail} {
		l, lim := &chain{}, limitOf(defaultLimit)
		for i := range 100_000 {
			l.insert(0, []byte{byte(min(i%100, 1))}, lim)
		}
		require.Less(t, l.Size(), l.bytes*11/10)
		l.removeCopies([]byte{1}, l.count, from, lim)
		require.Equal(t, 1000, l.count)
		require.Less(t, l.Size(), 2*lim.bytes)
	}
}
