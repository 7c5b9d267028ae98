package hashes

import (
	"bytes"
	"errors"
	"iter"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/batch"
	"github.com/troupekv/troupe/plugins/internal/dict"
	"github.com/troupekv/troupe/transport/resp"
)

func save(e *rdb.Encoder, v plugins.Value) {
	h := view(v, 0)
	if h.timed == nil {
		savePairs(e, h.len(), h.all)
		return
	}
	e.TimedLen(h.len(), h.timed.NextExpiry())
	for field, value := range h.all {
		e.TimedPair(field, value, h.timed.expiry(field))
	}
}

func savePairs(e *rdb.Encoder, count int, pairs func(func(field, value []byte) bool)) {
	e.Len(count)
	for field, value := range pairs {
		e.Bytes(field)
		e.Bytes(value)
	}
}

func freeze(v plugins.Value) plugins.Frozen {
	h := view(v, 0)
	count, pairs := h.len(), h.freeze()
	if h.timed == nil {
		return func(e *rdb.Encoder, inTurn func(func())) { savePairs(e, count, pairs(inTurn)) }
	}
	earliest, eachExpiry := h.timed.NextExpiry(), h.timed.expiries.Freeze()
	return func(e *rdb.Encoder, inTurn func(func())) {
		var expiries dict.Dict[int64]
		eachExpiry(inTurn, func(field []byte, at float64) {
			stored, _ := expiries.Upsert(field)
			*stored = int64(at)
		})
		e.TimedLen(count, earliest)
		for field, value := range pairs(inTurn) {
			at, _ := expiries.Get(field)
			e.TimedPair(field, value, at)
		}
	}
}

// freeze returns the fields and values as they are now.
func (h hash) freeze() func(inTurn func(func())) iter.Seq2[[]byte, []byte] {
	if h.table != nil {
		return h.table.Freeze().All
	}
	copied := hash{list: bytes.Clone(h.list)}
	return func(func(func())) iter.Seq2[[]byte, []byte] { return copied.all }
}

func rebuild(v *rdb.Value, key []byte, run func(*resp.Request)) error {
	hset := batch.New("HSET", key, run)
	var expire resp.Request
	v.TimedPairs(func(field, value []byte, at int64) bool {
		if hset.Add(field, value); at != 0 {
			hset.Flush()
			run(expire.Reset().Text("HPEXPIREAT").Bytes(key).Int(min(at, lastExpiry)).Text("FIELDS", "1").Bytes(field))
		}
		return true
	})
	hset.Flush()
	return nil
}

// load keeps expired fields too. Only a master removes them, and tells its replicas.
func (p *plugin) load(v *rdb.Value, entry plugins.Entry) error {
	t := new(timed)
	v.TimedPairs(func(field, value []byte, at int64) bool {
		if !p.putIn(&t.fields, field, value) {
			v.Fail(errors.New("a hash has the same field twice"))
		} else if at != 0 {
			t.setExpiry(field, at)
		}
		return true
	})
	if err := v.Err(); err != nil {
		return err
	}
	if t.NextExpiry() != 0 {
		entry.SetObject(t)
	} else {
		t.fields.StoreIn(entry)
	}
	return nil
}
