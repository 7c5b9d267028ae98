package digest

import (
	"encoding/binary"

	"github.com/troupekv/troupe/keyspace/listpack"
	"github.com/troupekv/troupe/keyspace/rdb"
)

// stream adds a stream's entries, last id and groups. It leaves out what may
// differ on a replica: how entries are cut into nodes, counters and clock readings.
func (sum *Sum) stream(in *rdb.Value) {
	for range in.Len() {
		base := in.Bytes()
		sum.streamNode(base, in.Bytes())
	}
	in.Uint() // The length.
	sum.Then(Number(in.Uint()), Number(in.Uint()))
	if in.StreamVersion() >= 2 {
		for range 5 {
			in.Uint() // The first id, the greatest deleted id, and the entries added.
		}
	}
	for range in.Len() {
		sum.streamGroup(in)
		in.SkipReleased()
	}
	in.SkipProducers()
}

func (sum *Sum) streamGroup(in *rdb.Value) {
	sum.Then(in.Bytes(), Number(in.Uint()), Number(in.Uint()))
	if in.StreamVersion() >= 2 {
		in.Uint() // The entries read.
	}
	id := make([]byte, 16)
	for range in.Len() {
		in.Raw(id)
		in.Millis()
		in.Uint()
	}
	// Each pending entry is listed again under its consumer.
	for range in.Len() {
		sum.Then(in.Bytes())
		if in.Millis(); in.StreamVersion() >= 3 {
			in.Millis()
		}
		for range in.Len() {
			in.Raw(id)
			sum.Then(id)
		}
	}
}

// streamNode adds the live entries of a node whose ids count from base.
func (sum *Sum) streamNode(base []byte, node listpack.Listpack) {
	const deleted, usualFields = 1, 2
	at := listpack.First
	next := func() (item listpack.Entry) {
		item, at = node.Read(at)
		return item
	}
	entries := next().Int + next().Int
	usual := make([][]byte, next().Int)
	for i := range usual {
		usual[i] = next().Text(nil)
	}
	next()
	for range entries {
		flags := next().Int
		parts := [][]byte{
			Number(binary.BigEndian.Uint64(base) + uint64(next().Int)),
			Number(binary.BigEndian.Uint64(base[8:]) + uint64(next().Int)),
		}
		if flags&usualFields != 0 {
			for _, field := range usual {
				parts = append(parts, field, next().Text(nil))
			}
		} else {
			for range 2 * next().Int {
				parts = append(parts, next().Text(nil))
			}
		}
		if next(); flags&deleted == 0 {
			sum.Then(parts...)
		}
	}
}
