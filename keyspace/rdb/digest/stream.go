package digest

import (
	"encoding/binary"
	"errors"
	"iter"

	"github.com/troupekv/troupe/keyspace/listpack"
	"github.com/troupekv/troupe/keyspace/rdb"
)

const idSize = 16

var errDamagedNode = errors.New("damaged node of a stream")

// counted yields n times, or until the value has an error: a count in a damaged value may be huge.
func counted(in *rdb.Value, n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < n && in.Err() == nil && yield(i); i++ {
		}
	}
}

// stream adds a stream's entries, last id and groups. It leaves out what may
// differ on a replica: how entries are cut into nodes, counters and clock readings.
func (sum *Sum) stream(in *rdb.Value) {
	for range counted(in, in.Len()) {
		sum.streamNode(in)
	}
	in.Uint() // The length.
	sum.Then(Number(in.Uint()), Number(in.Uint()))
	if in.StreamVersion() >= 2 {
		for range 5 {
			in.Uint() // The first id, the greatest deleted id, and the entries added.
		}
	}
	for range counted(in, in.Len()) {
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
	id := make([]byte, idSize)
	for range counted(in, in.Len()) {
		in.Raw(id)
		in.Millis()
		in.Uint()
	}
	// Each pending entry is listed again under its consumer.
	for range counted(in, in.Len()) {
		sum.Then(in.Bytes())
		if in.Millis(); in.StreamVersion() >= 3 {
			in.Millis()
		}
		for range counted(in, in.Len()) {
			in.Raw(id)
			sum.Then(id)
		}
	}
}

// streamNode reads a node, whose ids count from a base that precedes it, and adds its live entries.
func (sum *Sum) streamNode(in *rdb.Value) {
	const deleted, usualFields = 1, 2
	base := in.Bytes()
	node, err := listpack.Validate(in.Bytes())
	if err != nil || len(base) != idSize {
		in.Fail(errDamagedNode)
		return
	}
	at := listpack.First
	next := func() (item listpack.Entry) {
		if at < node.End() {
			item, at = node.Read(at)
		} else {
			in.Fail(errDamagedNode)
		}
		return item
	}
	entries := next().Int + next().Int
	var usual [][]byte
	for range counted(in, int(next().Int)) {
		usual = append(usual, next().Text(nil))
	}
	next()
	for range counted(in, int(entries)) {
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
			for range counted(in, 2*int(next().Int)) {
				parts = append(parts, next().Text(nil))
			}
		}
		if next(); flags&deleted == 0 {
			sum.Then(parts...)
		}
	}
}
