package keyspace

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

type blob struct{ size int }

func (b *blob) Size() int { return b.size }

// fact is what the model knows of a key.
type fact struct {
	value      []byte
	object     *blob
	expiresAt  int64
	access     uint32
	typ, marks uint8
}

// machine runs each operation on a table and on a map. Its items stay open
// throughout, so they are tested against each other's changes.
type machine struct {
	store *Store
	table *Table
	hash  func([]byte) uint32
	items []Item
	model map[string]*fact
	bytes *rand.ChaCha8
}

func (m *machine) pick(t *rapid.T) (*Item, *fact) {
	it := &m.items[rapid.IntRange(0, len(m.items)-1).Draw(t, "item")]
	return it, m.model[string(it.Key())]
}

func (m *machine) pickOrAdd(t *rapid.T) (*Item, *fact) {
	it, f := m.pick(t)
	if f == nil {
		f = new(fact)
		m.model[string(it.Key())] = f
	}
	f.typ, f.expiresAt = rapid.Uint8Max(63).Draw(t, "type"), drawExpiry(t)
	return it, f
}

func (m *machine) drawBytes(t *rapid.T) []byte {
	size := rapid.OneOf(rapid.IntRange(0, 24), rapid.IntRange(0, 600), rapid.IntRange(16340, 16390), rapid.IntRange(0, 40_000))
	value := make([]byte, size.Draw(t, "size"))
	_, _ = m.bytes.Read(value)
	return value
}

func drawExpiry(t *rapid.T) int64 {
	return rapid.SampledFrom([]int64{0, 0, 10, 20, 30}).Draw(t, "expiry")
}

func (m *machine) Put(t *rapid.T) {
	it, f := m.pickOrAdd(t)
	f.value, f.object = m.drawBytes(t), nil
	it.Put(f.typ, f.value, f.expiresAt)
}

func (m *machine) PutOwnSuffix(t *rapid.T) {
	it, f := m.pickOrAdd(t)
	from := rapid.IntRange(0, len(f.value)).Draw(t, "from")
	f.value, f.object = f.value[from:], nil
	it.Put(f.typ, it.Bytes()[from:], f.expiresAt)
}

func (m *machine) PutObject(t *rapid.T) {
	it, f := m.pickOrAdd(t)
	f.value, f.object = nil, &blob{size: 100}
	it.PutObject(f.typ, f.object, f.expiresAt)
	before := it.Size()
	f.object.size += 50
	it.Remeasure()
	require.Equal(t, before+50, it.Size())
}

func (m *machine) Splice(t *rapid.T) {
	it, f := m.pick(t)
	if f == nil || f.object != nil {
		t.Skip("no packed value")
	}
	offset := rapid.IntRange(0, len(f.value)).Draw(t, "offset")
	remove := rapid.IntRange(0, len(f.value)-offset).Draw(t, "remove")
	insert := m.drawBytes(t)
	f.value = slices.Concat(f.value[:offset], insert, f.value[offset+remove:])
	gap := it.Splice(offset, remove, len(insert))[offset:][:len(insert)]
	require.Equal(t, len(gap), bytes.Count(gap, []byte{0}))
	copy(gap, insert)
}

func (m *machine) Annotate(t *rapid.T) {
	it, f := m.pick(t)
	if f == nil {
		f = new(fact)
	}
	f.expiresAt, f.marks, f.access = drawExpiry(t), rapid.Uint8Max(15).Draw(t, "marks"), rapid.Uint32Max(1<<24-1).Draw(t, "access")
	it.SetMarks(f.marks)
	it.SetAccess(f.access)
	it.SetExpiry(f.expiresAt)
}

func (m *machine) Delete(t *rapid.T) {
	it, _ := m.pick(t)
	it.Delete()
	delete(m.model, string(it.Key()))
}

func (m *machine) Expire(t *rapid.T) {
	now := drawExpiry(t)
	for m.table.Expire(now, 1, func(it *Item) {
		require.LessOrEqual(t, it.ExpiresAt(), now)
		it.Delete()
		require.NotZero(t, m.model[string(it.Key())].expiresAt)
		delete(m.model, string(it.Key()))
	}) {
	}
	require.Greater(t, m.table.NextExpiry(), now)
}

func (m *machine) CompactElsewhere(*rapid.T) {
	staged := m.store.Stage()
	m.table.Swap(staged)
	for staged.Compact(1) {
	}
	staged.Swap(m.table)
}

func (m *machine) Check(t *rapid.T) {
	volatile, size := 0, 0
	for i := range m.items {
		it := &m.items[i]
		f := m.model[string(it.Key())]
		require.True(t, it.Exists() == (f != nil))
		if f == nil {
			continue
		}
		object, _ := it.Object().(*blob)
		require.True(t, bytes.Equal(f.value, it.Bytes()) && object == f.object, "value")
		require.True(t, it.Type() == f.typ && it.ExpiresAt() == f.expiresAt && it.Marks() == f.marks && it.Access() == f.access, "header")
	}
	m.table.Scan(0, 100, func(it *Item) {
		size += it.Size() - entrySize
		if at := m.model[string(it.Key())].expiresAt; at != 0 {
			volatile++
			require.LessOrEqual(t, m.table.NextExpiry(), at)
		}
	})
	size += m.table.root.place().capacity() * entrySize
	require.Equal(t, [4]int{len(m.model), volatile, size, size},
		[4]int{m.table.Len(), m.table.Volatile(), int(m.table.Bytes()), int(m.store.Used())})
}

func TestItemsAgreeWithAMap(t *testing.T) {
	store := newStore(t)
	keys := [][]byte{{}, []byte("a"), []byte("a"), []byte("b"), []byte("a longer key"), make([]byte, maxInlineKey), make([]byte, maxInlineKey+1)}
	rapid.Check(t, func(t *rapid.T) {
		m := &machine{store: store, table: store.Table(0, 0), hash: store.Hash, model: map[string]*fact{}, bytes: rand.NewChaCha8([32]byte{})}
		defer m.table.Clear()
		if rapid.Bool().Draw(t, "collide") {
			m.hash = func(key []byte) uint32 { return uint32(len(key)%2) * (HashSpace - 1) }
		}
		m.items = make([]Item, len(keys))
		for i, key := range keys {
			m.table.Seek(&m.items[i], key, m.hash(key))
		}
		t.Repeat(rapid.StateMachineActions(m))
	})
	require.Zero(t, store.Used())
}

func TestIndexAgreesWithAMapThroughSplitsAndMerges(t *testing.T) {
	store := newStore(t)
	table := store.Table(0, 0)
	keys := make([][]byte, 1600)
	for i := range keys {
		keys[i] = []byte(strconv.Itoa(i))
	}
	rapid.Check(t, func(t *rapid.T) {
		defer table.Clear()
		// Masks make hashes collide, and crowd them into a few segments.
		mask := rapid.SampledFrom([]uint32{HashSpace - 1, 0x7fc0000, 0x0ffffff}).Draw(t, "mask")
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		present := make([]bool, len(keys))
		var it Item
		for range 3 {
			keep := rapid.SampledFrom([]int{100, 50, 5, 0}).Draw(t, "percent kept")
			count := 0
			for i, key := range keys {
				table.Seek(&it, key, store.Hash(key)&mask)
				if it.Exists() != present[i] {
					t.Fatalf("key %d: present is %v", i, present[i])
				}
				if present[i] = random.IntN(100) < keep; present[i] {
					it.Put(0, key, 0)
					count++
				} else {
					it.Delete()
				}
			}
			var hashes []uint32
			table.Scan(0, len(keys), func(it *Item) { hashes = append(hashes, it.Hash()) })
			require.True(t, slices.IsSorted(hashes))
			require.Equal(t, [2]int{count, count}, [2]int{table.Len(), len(hashes)})
			require.Equal(t, count == 0, table.Bytes() == 0)
		}
	})
}
