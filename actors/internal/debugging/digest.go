package debugging

import (
	"cmp"
	"crypto/sha1"
	"crypto/subtle"
	"encoding/binary"
	"encoding/hex"
	"math"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
)

// checksum is all zeros for no data. It compares Troupe nodes, and is not Redis's.
type checksum [sha1.Size]byte

// then adds parts whose order matters.
func (sum *checksum) then(parts ...[]byte) {
	for _, part := range parts {
		inner := sha1.Sum(part)
		*sum = sha1.Sum(append(sum[:len(sum):len(sum)], inner[:]...))
	}
}

// also adds one member of an unordered collection.
func (sum *checksum) also(parts ...[]byte) {
	var member checksum
	member.then(parts...)
	subtle.XORBytes(sum[:], sum[:], member[:])
}

func number(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func (s *Service) digest(c plugins.Call) error {
	var all checksum
	var failed error
	c.Keyspace().Scan(0, math.MaxInt, func(v plugins.Value) {
		value, err := digestValue(c, v)
		all.also(v.Key(), value[:], number(uint64(v.ExpiresAt())))
		failed = cmp.Or(failed, err)
	})
	c.Reply().Status(hex.EncodeToString(all[:]))
	return failed
}

func (s *Service) digestValues(c plugins.Call) error {
	keys := c.Args()[2:]
	c.Reply().Array(len(keys))
	for _, key := range keys {
		err := inspect(c, key, func(v plugins.Value) error {
			sum, err := digestValue(c, v)
			c.Reply().Status(hex.EncodeToString(sum[:]))
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// digestValue reads a value back from its DUMP, the one form that all types share.
func digestValue(c plugins.Call, v plugins.Value) (sum checksum, err error) {
	if !v.Exists() {
		return sum, nil
	}
	payload := c.Dump(v)
	in, err := rdb.OpenPayload(payload)
	if err != nil {
		return sum, err
	}
	switch in.Kind() {
	case rdb.String:
		sum.then(in.Bytes())
	case rdb.List:
		for element := range in.Elements() {
			sum.then(element)
		}
	case rdb.Set:
		for member := range in.Elements() {
			sum.also(member)
		}
	case rdb.Hash:
		for field, value := range in.Pairs() {
			sum.also(field, value)
		}
	case rdb.SortedSet:
		for member, score := range in.Scores() {
			sum.also(member, number(math.Float64bits(cmp.Or(score, 0)))) // Some forms store -0 as 0.
		}
	case rdb.Stream:
		sum.stream(in)
	default:
		sum.then(payload)
	}
	sum.then([]byte(v.Type()))
	return sum, in.Err()
}
