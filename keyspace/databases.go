package keyspace

import (
	"iter"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/troupekv/troupe/keyspace/hashslot"
)

// shelf holds a slot's tables of the databases other than 0, in order. It is replaced, never changed.
type shelf []shelved

type shelved struct {
	database int
	table    *Table
}

// shelves makes a table when a database first gets a key in a slot, so that unused databases cost nothing.
type shelves struct {
	bySlot atomic.Pointer[[hashslot.Count]atomic.Pointer[shelf]]
	tables atomic.Int64
	// blank stands in for the tables that have not been made. Nothing writes to it.
	blank Table
}

func (s *shelves) at(slot int) shelf {
	if all := s.bySlot.Load(); all != nil {
		if found := all[slot].Load(); found != nil {
			return *found
		}
	}
	return nil
}

func (s shelf) search(database int) (int, bool) {
	return slices.BinarySearchFunc(s, database, func(each shelved, wanted int) int { return each.database - wanted })
}

// Table returns a database's keys in a slot. It must not be written to unless it has keys, or came from Open.
func (s *Store) Table(database, slot int) *Table {
	if database == 0 {
		return &s.tables[slot]
	}
	return s.shelves.table(database, slot)
}

func (s *shelves) table(database, slot int) *Table {
	tables := s.at(slot)
	if i, found := tables.search(database); found {
		return tables[i].table
	}
	return &s.blank
}

// Open is Table for writing. It needs the slot's turn.
func (s *Store) Open(database, slot int) *Table {
	if t := s.Table(database, slot); t != &s.shelves.blank {
		return t
	}
	if s.shelves.bySlot.Load() == nil {
		s.shelves.bySlot.CompareAndSwap(nil, new([hashslot.Count]atomic.Pointer[shelf]))
	}
	t, tables := new(Table), s.shelves.at(slot)
	s.assign(t, slot)
	i, _ := tables.search(database)
	s.shelves.bySlot.Load()[slot].Store(new(slices.Concat(tables[:i], shelf{{database, t}}, tables[i:])))
	s.shelves.tables.Add(1)
	return t
}

// Tables yields a slot's tables, which may be empty, in the order of their databases.
func (s *Store) Tables(slot int) iter.Seq2[int, *Table] {
	return func(yield func(int, *Table) bool) {
		if !yield(0, &s.tables[slot]) {
			return
		}
		for _, each := range s.shelves.at(slot) {
			if !yield(each.database, each.table) {
				return
			}
		}
	}
}

// HasOtherDatabases reports whether a database other than 0 has ever been opened.
func (s *Store) HasOtherDatabases() bool { return s.shelves.tables.Load() > 0 }

// Overhead is the memory of the tables when they are empty.
func (s *Store) Overhead() int64 {
	return (hashslot.Count + s.shelves.tables.Load()) * int64(reflect.TypeFor[Table]().Size())
}

// Totals sums up a slot over all databases.
type Totals struct {
	Keys, Volatile int
	Bytes          int64
}

// Totals may be called outside the slot's turn.
func (s *Store) Totals(slot int) (sum Totals) {
	for _, t := range s.Tables(slot) {
		sum = Totals{sum.Keys + t.Len(), sum.Volatile + t.Volatile(), sum.Bytes + t.Bytes()}
	}
	return sum
}

// NextExpiry is the earliest NextExpiry of a slot's tables.
func (s *Store) NextExpiry(slot int) int64 {
	next := int64(never)
	for _, t := range s.Tables(slot) {
		next = min(next, t.NextExpiry())
	}
	return next
}
