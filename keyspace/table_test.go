package keyspace

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/hashslot"
)

func newStore(t testing.TB) *Store {
	store := NewStore()
	t.Cleanup(store.Close)
	return store
}

// keyOf returns a key of 16 bytes.
func keyOf(i int) []byte { return strconv.AppendInt(make([]byte, 0, 16), 1e15+int64(i), 10) }

func numberOf(it *Item) int {
	n, _ := strconv.ParseInt(string(it.Key()), 10, 64)
	return int(n - 1e15)
}

func seek(store *Store, slot, i int) *Item {
	it, key := new(Item), keyOf(i)
	store.Table(0, slot).Seek(it, key, store.Hash(key))
	return it
}

func put(store *Store, slot, i int, expiresAt int64) {
	it := seek(store, slot, i)
	it.Put(0, it.Key(), expiresAt)
}

func TestScanVisitsLastingKeysOnceThroughResizes(t *testing.T) {
	const lasting, passing = 1000, 5000
	store := newStore(t)
	for i := range lasting {
		put(store, 0, i, 0)
	}
	visits := make([]int, lasting+passing)
	for round, cursor := 0, uint32(0); round == 0 || cursor != 0; round++ {
		cursor = store.Table(0, 0).Scan(cursor, 150, func(it *Item) { visits[numberOf(it)]++ })
		for i := lasting; i < lasting+passing; i++ {
			if round%2 == 0 {
				put(store, 0, i, 0)
			} else {
				seek(store, 0, i).Delete()
			}
		}
		for i := range lasting {
			passed := cursor == 0 || store.Hash(keyOf(i)) < cursor
			require.True(t, visits[i] <= 1 && passed == (visits[i] == 1), "key %d", i)
		}
	}
}

func TestScanMayDeleteEverything(t *testing.T) {
	store := newStore(t)
	for i := range 5000 {
		put(store, 0, i, 0)
	}
	deleted := map[int]bool{}
	next := store.Table(0, 0).Scan(0, 5000, func(it *Item) { it.Delete(); deleted[numberOf(it)] = true })
	assert.Zero(t, next)
	assert.Len(t, deleted, 5000)
	assert.Zero(t, store.Used())
}

func TestExpireGetsPastKeysThatStay(t *testing.T) {
	store := newStore(t)
	table := store.Table(0, 0)
	for i := range 4000 {
		put(store, 0, i, int64(i%4)*100)
	}
	for more := true; more; {
		visits := 0
		more = table.Expire(200, 20, func(it *Item) {
			if visits++; it.ExpiresAt() == 100 {
				it.Delete()
			}
		})
		require.Less(t, visits, 25)
	}
	assert.Equal(t, 3000, table.Len())
	assert.Equal(t, 2000, table.Volatile())
	assert.EqualValues(t, 200, table.NextExpiry())
}

func TestTheStoreTellsOfEachEarlierExpiryOnce(t *testing.T) {
	store := newStore(t)
	put(store, 1, 0, 0)
	assert.EqualValues(t, never, store.TakeNextExpiry())

	put(store, 1, 1, 300)
	put(store, 2, 2, 200)
	assert.EqualValues(t, 200, store.TakeNextExpiry())
	assert.EqualValues(t, never, store.TakeNextExpiry())

	seek(store, 1, 1).SetExpiry(100)
	assert.EqualValues(t, 100, store.TakeNextExpiry())

	staged := store.Stage()
	staged.Swap(store.Table(0, 2))
	store.TakeNextExpiry()
	store.Table(0, 3).Swap(staged)
	assert.EqualValues(t, 200, store.TakeNextExpiry(), "keys that arrive as a whole table")
}

func TestSampleReachesEveryCandidate(t *testing.T) {
	store := newStore(t)
	table, random := store.Table(0, 0), rand.New(rand.NewPCG(1, 2))
	var it Item
	assert.False(t, table.Sample(1, false, &it))
	for i := range 800 {
		put(store, 0, i, 0)
	}
	assert.False(t, table.Sample(1, true, &it))
	put(store, 0, 7, 100)
	seen := map[int]bool{}
	for range 25_000 {
		require.True(t, table.Sample(random.Uint64(), false, &it))
		seen[numberOf(&it)] = true
	}
	assert.Len(t, seen, 800)
	for range 20 {
		require.True(t, table.Sample(random.Uint64(), true, &it))
		require.Equal(t, 7, numberOf(&it))
	}

	items := make([]Item, 100)
	assert.Len(t, table.SampleSeveral(1, true, items), 1)
	clear(seen)
	for i := range table.SampleSeveral(1, false, items) {
		seen[numberOf(&items[i])] = true
	}
	assert.Len(t, seen, 64)
}

func TestReadsAndOverwritesAllocateNothing(t *testing.T) {
	store := newStore(t)
	it, key := new(Item), keyOf(1)
	for _, size := range []int{16, 100_000} {
		value := make([]byte, size)
		assert.Zero(t, testing.AllocsPerRun(10, func() {
			store.Table(0, 0).Seek(it, key, store.Hash(key))
			it.Put(0, value, 5)
			value = it.Bytes()
		}))
	}
}

func TestGrowingALargeValueRarelyCopiesIt(t *testing.T) {
	it := seek(newStore(t), 0, 0)
	it.Put(0, make([]byte, 100_000), 0)
	allocations := testing.AllocsPerRun(1, func() {
		for range 10_000 {
			it.Splice(len(it.Bytes()), 0, 10)
		}
	})
	assert.Less(t, allocations, 10.0)
}

func TestMemoryFollowsTheData(t *testing.T) {
	const keys, slots = 300_000, 4096
	store := newStore(t)
	random := rand.New(rand.NewPCG(1, 2))
	slotOf := make([]int, keys)
	for i := range keys {
		slotOf[i] = random.IntN(slots)
		put(store, slotOf[i], i, 0)
	}
	// Each shard has a partly filled page in each size class that it uses.
	slack := int64(len(store.shards)+1) << 20
	assert.Less(t, store.Mapped(), 53*keys+slack)

	for i := range keys {
		if i%10 != 0 {
			seek(store, slotOf[i], i).Delete()
		}
	}
	require.True(t, store.Sparse())
	for slot := range slots {
		for store.Table(0, slot).Compact(100) {
		}
	}
	assert.False(t, store.Sparse())
	assert.Less(t, store.Mapped(), store.Used()*11/10+slack)
	for i := 0; i < keys; i += 10 {
		require.Equal(t, keyOf(i), seek(store, slotOf[i], i).Bytes())
	}
}

func TestSlotsShareMemoryWhileOthersPrefetch(t *testing.T) {
	const writers, keys = 3, 3000
	store := newStore(t)
	var all sync.WaitGroup
	for w := range writers {
		slot := w * len(store.shards)
		all.Go(func() {
			for range 3 {
				for i := range keys {
					put(store, slot, i, 0)
				}
				store.Table(0, slot).Compact(keys)
				for i := range keys {
					it := seek(store, slot, i)
					assert.True(t, string(it.Key()) == string(it.Bytes()))
					it.Delete()
				}
			}
		})
		all.Go(func() {
			for range 100_000 {
				hash := rand.Uint32N(HashSpace)
				store.PrefetchTable(0, slot, true)
				store.PrefetchBucket(0, slot, hash)
				store.PrefetchRecord(0, slot, hash)
			}
		})
	}
	all.Wait()
	assert.Zero(t, store.Used())
}

func BenchmarkLoad(b *testing.B) {
	for _, shape := range []struct{ keys, slots int }{{1e6, hashslot.Count}, {2e6, hashslot.Count}, {5e6, 1}} {
		b.Run(fmt.Sprintf("keys=%d/slots=%d", shape.keys, shape.slots), func(b *testing.B) {
			var it Item
			var key []byte
			for b.Loop() {
				store := NewStore()
				for i := range int64(shape.keys) {
					key = strconv.AppendInt(key[:0], 1e15+i, 10)
					store.Table(0, hashslot.Of(key)%shape.slots).Seek(&it, key, store.Hash(key))
					it.Put(0, key, 0)
				}
				b.ReportMetric(float64(store.Used())/float64(shape.keys), "used-B/key")
				b.ReportMetric(float64(store.Mapped())/float64(shape.keys), "mapped-B/key")
				store.Close()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*shape.keys), "ns/key")
		})
	}
}

func TestTableFillsTwoCacheLines(t *testing.T) {
	assert.EqualValues(t, 2*cacheLine, reflect.TypeFor[Table]().Size())
}

func TestReserveKeepsKeysAndSparesResizes(t *testing.T) {
	store := newStore(t)
	table := store.Stage()
	var it Item
	for i := range 100 {
		table.Seek(&it, keyOf(i), store.Hash(keyOf(i)))
		if i == 1 {
			table.Reserve(100)
		}
		it.Put(0, nil, 0)
		require.Equal(t, cellsFor([]int{1, 100}[min(i, 1)]), table.root.place().capacity())
	}
	for i := range 100 {
		table.Seek(&it, keyOf(i), store.Hash(keyOf(i)))
		require.True(t, it.Exists())
	}
	table.Clear()
	assert.Zero(t, store.Used())
}
