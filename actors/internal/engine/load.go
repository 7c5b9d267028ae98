package engine

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/keyspace/rdb"
)

const (
	// A load reports its progress after so many records, or so many bytes.
	progressEvery = 4096
	progressBytes = 1 << 20
	maxAuxFields  = 256
	// clearInline is the most keys that are freed without a goroutine.
	clearInline = 50_000
)

// Staged is a data set that has been read but is not served yet. Either Commit or Discard must follow.
type Staged struct {
	// Aux holds the file's named facts, such as repl-id.
	Aux  map[string]string
	Keys int64

	engine    *Engine
	tables    [hashslot.Count]*keyspace.Table
	latest    *keyspace.Table
	libraries [][]byte
}

// Load reads one RDB file beside the data being served. Expired keys are kept:
// a master deletes them later, and tells its replicas. progress, if set, is
// called now and then, and stops the load by returning an error.
func (e *Engine) Load(in *bufio.Reader, progress func(bytes, keys int64) error) (*Staged, error) {
	reader, err := rdb.NewReader(in)
	if err != nil {
		return nil, err
	}
	s := &Staged{engine: e, Aux: map[string]string{}}
	if err := s.read(reader, progress); !errors.Is(err, io.EOF) {
		s.Discard()
		return nil, err
	}
	return s, nil
}

func (s *Staged) read(reader *rdb.Reader, progress func(bytes, keys int64) error) error {
	var value draft
	now := s.engine.Now()
	for records, reported := 1, int64(0); ; records++ {
		record, err := reader.Next()
		if err != nil {
			return err
		}
		switch record.Kind {
		case rdb.KeyRecord:
			if err := s.add(record, &value, now); err != nil {
				return fmt.Errorf("key %q, before offset %d: %s", record.Key, reader.Offset(), err.Error())
			}
		case rdb.FunctionRecord:
			s.libraries = append(s.libraries, bytes.Clone(record.Data))
		case rdb.AuxRecord:
			if len(s.Aux) < maxAuxFields {
				s.Aux[string(record.Key)] = string(record.Data)
			}
		}
		if progress != nil && (records%progressEvery == 0 || reader.Offset()-reported >= progressBytes) {
			reported = reader.Offset()
			if err := progress(reported, s.Keys); err != nil {
				return err
			}
		}
	}
}

func (s *Staged) add(record *rdb.Record, value *draft, now int64) error {
	e := s.engine
	value.Delete()
	value.key = record.Key
	typ, err := e.Types.load(record.Value, value)
	if errors.Is(err, errEmptyValue) {
		return nil // Old versions of Redis saved such keys, and all skip them.
	} else if err != nil {
		return err
	}
	table := &s.tables[hashslot.Of(record.Key)]
	if *table == nil {
		// A cluster's file goes slot by slot, and slots are of much the same size.
		if *table = e.Store.Stage(); s.latest != nil {
			(*table).Reserve(s.latest.Len() * 7 / 8)
		}
		s.latest = *table
	}
	var item keyspace.Item
	(*table).Seek(&item, record.Key, e.Store.Hash(record.Key))
	switch {
	case item.Exists():
		return errors.New("the file holds it twice")
	case value.object != nil:
		item.PutObject(typ, value.object, record.ExpireAt)
	default:
		item.Put(typ, value.packed, record.ExpireAt)
	}
	switch byFrequency := e.Usage.ByFrequency.Load(); {
	case byFrequency && record.Frequency >= 0:
		item.SetAccess(withCount(now, record.Frequency))
	case !byFrequency && record.Idle > 0:
		item.SetAccess(withSecond(now - min(record.Idle, secondsMask/2)*1000))
	default:
		item.SetAccess(e.Usage.initial(now))
	}
	s.Keys++
	return nil
}

// Discard frees the staged data.
func (s *Staged) Discard() { s.engine.free(s.tables[:]) }

// Commit replaces all keys and functions with the staged ones, and calls then,
// which may be nil, before any command sees them. Nothing enters the stream.
// After an error the old data stands. It must not be called from a turn, but r
// may hold the gate exclusively.
func (s *Staged) Commit(r *Runner, then func()) (err error) {
	r.Exclusively(func() {
		if libraries := s.engine.Libraries; libraries != nil {
			err = libraries.Replace(s.libraries)
		} else if len(s.libraries) > 0 {
			err = errors.New("the data holds functions, and this node has no plugin for them")
		}
		if err != nil {
			s.Discard()
			return
		}
		r.freezeClock()
		r.replaceAll(&s.tables)
		if then != nil {
			then()
		}
		s.engine.resetLastWrites()
		r.conclude()
	})
	return err
}

// Empty returns a data set with nothing in it.
func (e *Engine) Empty() *Staged { return &Staged{engine: e} }

// replaceAll swaps every table for one of next, or for an empty one. The runner holds the gate exclusively.
func (r *Runner) replaceAll(next *[hashslot.Count]*keyspace.Table) {
	e := r.engine
	e.abortSnapshots()
	var old []*keyspace.Table
	for index := range hashslot.Count {
		table := e.Store.Table(index)
		var other *keyspace.Table
		if next != nil {
			other, next[index] = next[index], nil
		}
		if other == nil && table.Len() == 0 {
			continue
		}
		if other == nil {
			other = e.Store.Stage()
		}
		r.tally.changes += int64(table.Len())
		r.touchAll(index)
		table.Swap(other)
		r.touchAll(index)
		old = append(old, other)
	}
	for _, flushed := range e.Hooks.Flushed.List() {
		(*flushed)()
	}
	e.free(old)
}

// touchAll tells the slot's watchers and waiters of each key that it holds.
func (r *Runner) touchAll(slot int) {
	x := r.engine.slots[slot].extra
	if x == nil {
		return
	}
	for key := range x.watchers {
		if e := r.seek(slot, []byte(key)); e.Exists() {
			x.violateWatches([]byte(key), r.expired(e))
		}
		r.opened--
	}
	for _, queue := range x.waiters {
		r.markReady(slot, queue, false)
	}
}

func (e *Engine) free(tables []*keyspace.Table) {
	var full []*keyspace.Table
	keys := 0
	for i, table := range tables {
		if table != nil {
			full, keys, tables[i] = append(full, table), keys+table.Len(), nil
			e.Discarded.add(table)
		}
	}
	clearAll := func() {
		for _, table := range full {
			e.Discarded.clear(table)
		}
	}
	if keys <= clearInline {
		clearAll()
	} else {
		e.background.Go(clearAll)
	}
}
