// Package digest sums up values by their content, whatever their encoding. The sums are not Redis's.
package digest

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/troupekv/troupe/keyspace/rdb"
)

// Sum is all zeros for no data.
type Sum [sha1.Size]byte

// Then adds parts whose order matters.
func (sum *Sum) Then(parts ...[]byte) {
	for _, part := range parts {
		inner := sha1.Sum(part)
		*sum = sha1.Sum(append(sum[:len(sum):len(sum)], inner[:]...))
	}
}

// Also adds one member of an unordered collection.
func (sum *Sum) Also(parts ...[]byte) {
	var member Sum
	member.Then(parts...)
	subtle.XORBytes(sum[:], sum[:], member[:])
}

// Number makes a part of n.
func Number(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// Value reads a value. It does not know the types of plugins, and leaves those unread.
func Value(in *rdb.Value) (sum Sum, known bool) {
	switch in.Kind() {
	case rdb.String:
		sum.Then(in.Bytes())
	case rdb.List:
		for element := range in.Elements() {
			sum.Then(element)
		}
	case rdb.Set:
		for member := range in.Elements() {
			sum.Also(member)
		}
	case rdb.Hash:
		in.TimedPairs(func(field, value []byte, at int64) bool {
			if at == 0 {
				sum.Also(field, value)
			} else {
				sum.Also(field, value, Number(uint64(at)))
			}
			return true
		})
	case rdb.SortedSet:
		for member, score := range in.Scores() {
			sum.Also(member, Number(math.Float64bits(cmp.Or(score, 0)))) // Some forms store -0 as 0.
		}
	case rdb.Stream:
		sum.stream(in)
	default:
		return sum, false
	}
	return sum, true
}

// File reads the functions of a file, and the keys that are alive at now, in Unix milliseconds.
// A HyperLogLog, whose bytes depend on who wrote it, and a plugin's value count by their keys alone.
func File(file *rdb.Reader, now int64) (all Sum, err error) {
	for {
		record, err := file.Next()
		switch {
		case errors.Is(err, io.EOF):
			return all, nil
		case err != nil:
			return all, err
		case record.Kind == rdb.FunctionRecord:
			all.Also(record.Data)
		case record.Kind == rdb.KeyRecord && (record.ExpireAt == 0 || record.ExpireAt > now):
			var value Sum
			if record.Value.Kind() != rdb.String {
				value, _ = Value(record.Value)
			} else if text := record.Value.Bytes(); !bytes.HasPrefix(text, []byte("HYLL")) {
				value.Then(text)
			}
			all.Also(record.Key, value[:], Number(uint64(record.ExpireAt)), Number(uint64(record.Database)))
		}
	}
}
