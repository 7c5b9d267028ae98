package engine

import (
	"reflect"
	"sync/atomic"

	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

// Memory is the node's limit, and what counts against it beside the data.
type Memory struct {
	// Limit is maxmemory.
	Limit atomic.Int64
	_     [64]byte
	// Clients is the bytes of clients' buffers.
	Clients atomic.Int64
	_       [64]byte
}

// Discarded counts the data that was flushed and has yet to be freed.
type Discarded struct {
	Keys  atomic.Int64
	bytes atomic.Int64
}

func (d *Discarded) add(table *keyspace.Table) {
	d.Keys.Add(int64(table.Len()))
	d.bytes.Add(table.Bytes())
}

func (d *Discarded) clear(table *keyspace.Table) {
	keys, bytes := table.Len(), table.Bytes()
	table.Clear()
	d.Keys.Add(-int64(keys))
	d.bytes.Add(-bytes)
}

// Overhead is the memory of the slots when they are empty.
func (e *Engine) Overhead() int64 {
	return int64(hashslot.Count * (reflect.TypeFor[keyspace.Table]().Size() + reflect.TypeFor[slot]().Size()))
}

// Used is the memory that maxmemory limits. It leaves out flushed data, so that
// no key is evicted and no write refused for memory that is about to be free.
func (e *Engine) Used() int64 {
	discarded := e.Discarded.bytes.Load() // read first, so that a race cannot overstate the result
	return e.Overhead() + e.Memory.Clients.Load() + max(e.Store.Used()-discarded, 0)
}
