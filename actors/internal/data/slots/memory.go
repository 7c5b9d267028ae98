package slots

import (
	"reflect"
	"sync/atomic"

	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

// clearInline is the most keys that are freed without a goroutine.
const clearInline = 50_000

// discarded counts the data that was flushed and has yet to be freed.
type discarded struct{ keys, bytes atomic.Int64 }

// Overhead is the memory of the slots when they are empty.
func (s *Set) Overhead() int64 {
	return s.Store.Overhead() + int64(hashslot.Count*reflect.TypeFor[Slot]().Size())
}

// DataBytes is the memory of the keys and their values. It leaves out flushed data, so
// that no key is evicted and no write refused for memory that is about to be free.
func (s *Set) DataBytes() int64 {
	discarded := s.discarded.bytes.Load() // read first, so that a race cannot overstate the result
	return max(s.Store.Used()-discarded, 0)
}

// FeedBytes is the part of DataBytes that the logs of change feeds take.
func (s *Set) FeedBytes() int64 { return s.feedBytes.Load() }

// AddFeedBytes follows a change of a feed's log.
func (s *Set) AddFeedBytes(bytes int) { s.feedBytes.Add(int64(bytes)) }

// DiscardedKeys is the number of flushed keys that have yet to be freed.
func (s *Set) DiscardedKeys() int64 { return s.discarded.keys.Load() }

// Discard frees tables that no slot has, in the background if they are large. It sets each to nil.
func (s *Set) Discard(tables []*keyspace.Table) {
	var full []*keyspace.Table
	keys := 0
	for i, table := range tables {
		if table != nil {
			full, keys, tables[i] = append(full, table), keys+table.Len(), nil
			s.discarded.keys.Add(int64(table.Len()))
			s.discarded.bytes.Add(table.Bytes())
		}
	}
	if keys <= clearInline {
		s.free(full)
	} else {
		s.workers.Go("flush", func() { s.free(full) })
	}
}

func (s *Set) free(tables []*keyspace.Table) {
	for _, table := range tables {
		keys, bytes := table.Len(), table.Bytes()
		table.Clear()
		s.discarded.keys.Add(-int64(keys))
		s.discarded.bytes.Add(-bytes)
	}
}
