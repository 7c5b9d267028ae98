package snapshot

import (
	"bytes"
	"fmt"

	"github.com/troupekv/troupe/actors/internal/data/datatype"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
)

// largeSize is the most that is saved of one value in a turn, if its type can do it in steps.
const largeSize = 32 << 10

// Scratch is what one writer needs to save keys without allocating. The zero value is ready.
type Scratch struct {
	out      *rdb.Encoder
	key      stored
	database int
}

// begin starts some records of one database. Records of many turns mingle in a file, so each run begins and ends in database 0.
func (s *Scratch) begin(version, database int) {
	if s.out == nil || s.out.Version() != version {
		s.out = rdb.NewEncoder(nil, version)
	}
	s.out.Reset(s.out.Buffered()[:0])
	if s.database = database; database != 0 {
		s.out.Select(database)
	}
}

func (s *Scratch) moveTo(records *spool) {
	if s.database != 0 {
		s.out.Select(0)
	}
	records.add(s.out.Buffered())
	if s.key = (stored{}); len(s.out.Buffered()) > sweepAhead*spoolChunk {
		s.out = nil
	}
}

// stored is a key of a table as its type's Save sees it. A file keeps no record of a key's use.
type stored struct {
	keyspace.Item
	typ *plugins.Type
}

func (v *stored) Type() string           { return v.typ.Name }
func (v *stored) Label() string          { return v.Type() }
func (v *stored) Encoding() string       { return datatype.EncodingOf(v.typ, v) }
func (v *stored) Idle() (int64, bool)    { return 0, false }
func (v *stored) Frequency() (int, bool) { return 0, false }

// largeValue is a key whose value is frozen, to be encoded by the sweep.
type largeValue struct {
	key                  []byte
	expiresAt            int64
	typ                  *plugins.Type
	kind                 rdb.Kind
	database, slot, size int
	save                 plugins.Frozen
}

// save encodes a key, or leaves that to the sweep if its value is large.
func (s *Snapshot) save(scratch *Scratch, slot int, item *keyspace.Item) {
	out, key, typ := scratch.out, &scratch.key, s.taker.Types.At(item.Type())
	key.Item, key.typ = *item, typ
	defer s.survivePanic(typ, key.Key())
	kind := datatype.KindOf(typ, key.Object())
	if err := s.format.Holds(kind); err != nil {
		s.records.fail(fmt.Errorf("key %.200q: %w", key.Key(), err))
		return
	}
	if size := key.Size(); size > largeSize {
		if frozen := freeze(key); frozen != nil {
			s.records.addLarge(largeValue{bytes.Clone(key.Key()), key.ExpiresAt(), typ, kind, scratch.database, slot, size, frozen})
			return
		}
	}
	out.Expiry(key.ExpiresAt())
	out.TypeVersion = typ.Version
	out.BeginKey(key.Key(), kind, typ.Name)
	typ.Save(out, key)
	out.EndValue()
}

// survivePanic fails the snapshot, not the node, if a plugin panics.
func (s *Snapshot) survivePanic(typ *plugins.Type, key []byte) {
	if recover() != nil {
		s.records.fail(fmt.Errorf("the plugin of type %s panicked while saving key %q", typ.Name, key))
	}
}

// freeze returns nil if the value can only be saved at once.
func freeze(key *stored) plugins.Frozen {
	switch typ, packed := key.typ, key.Object() == nil; {
	case !packed && typ.Freeze != nil:
		return typ.Freeze(key)
	case !packed || !typ.Verbatim:
		return nil
	}
	value := key.Freeze()
	size := value.Len()
	return func(out *rdb.Encoder, inTurn func(func())) {
		out.Len(size)
		for more := true; more; {
			inTurn(func() {
				value.Read(largeSize, out.Raw)
				more = value.Len() > 0
			})
		}
	}
}
