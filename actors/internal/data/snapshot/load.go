package snapshot

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/troupekv/troupe/actors/internal/data/datatype"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/keyspace/rdb"
)

const (
	// A load reports its progress after so many records, or so many bytes.
	progressEvery = 4096
	progressBytes = 1 << 20
	maxAuxFields  = 256
)

// Tables holds the tables of each database that has keys, with nil for a slot that has none.
type Tables map[int]*[hashslot.Count]*keyspace.Table

// Staged is a data set that has been read but is not served yet. Either exec.Runner.Install or Discard must follow.
type Staged struct {
	// Aux holds the file's named facts, such as repl-id.
	Aux       map[string]string
	Keys      int64
	Tables    Tables
	Libraries [][]byte

	taker  *Taker
	latest *keyspace.Table
}

// Load reads one RDB file beside the data being served. Expired keys are kept:
// a master deletes them later, and tells its replicas. progress, if set, is
// called now and then, and stops the load by returning an error.
func (t *Taker) Load(in *bufio.Reader, progress func(bytes, keys int64) error) (*Staged, error) {
	reader, err := rdb.NewReader(in)
	if err != nil {
		return nil, err
	}
	s := &Staged{taker: t, Aux: map[string]string{}, Tables: Tables{}}
	if err := s.read(reader, progress); !errors.Is(err, io.EOF) {
		s.Discard()
		return nil, err
	}
	return s, nil
}

func (s *Staged) read(reader *rdb.Reader, progress func(bytes, keys int64) error) error {
	var value datatype.Draft
	now := s.taker.Now()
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
			s.Libraries = append(s.Libraries, bytes.Clone(record.Data))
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

func (s *Staged) add(record *rdb.Record, value *datatype.Draft, now int64) error {
	t := s.taker
	value.Reset(record.Key)
	typ, err := t.Types.Load(record.Value, value)
	if errors.Is(err, datatype.ErrEmptyValue) {
		return nil // Old versions of Redis saved such keys, and all skip them.
	} else if err != nil {
		return err
	}
	if s.Tables[record.Database] == nil {
		if err := t.Slots.CheckDatabase(record.Database); err != nil {
			return err
		}
		s.Tables[record.Database] = new([hashslot.Count]*keyspace.Table)
	}
	table := &s.Tables[record.Database][hashslot.Of(record.Key)]
	if *table == nil {
		// A cluster's file goes slot by slot, and slots are of much the same size.
		if *table = t.Slots.Store.Stage(); s.latest != nil {
			(*table).Reserve(s.latest.Len() * 7 / 8)
		}
		s.latest = *table
	}
	var item keyspace.Item
	(*table).Seek(&item, record.Key, t.Slots.Store.Hash(record.Key))
	if item.Exists() {
		return errors.New("the file holds it twice")
	}
	value.SetExpiry(record.ExpireAt)
	value.PutInto(&item, typ)
	item.SetAccess(t.Usage.Loaded(record.Idle, record.Frequency, now))
	s.Keys++
	return nil
}

// Discard frees the staged data.
func (s *Staged) Discard() {
	for _, tables := range s.Tables {
		s.taker.Slots.Discard(tables[:])
	}
}

// StreamDatabase reads from a file's aux fields in which database the stream goes on.
func StreamDatabase(aux map[string]string) int {
	database, _ := strconv.ParseUint(aux[streamDatabaseField], 10, 31) // Without one it is 0.
	return int(database)
}

// Empty returns a data set with nothing in it.
func (t *Taker) Empty() *Staged { return &Staged{taker: t} }
