package debugging

import (
	"cmp"
	"encoding/hex"
	"math"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/keyspace/rdb/digest"
	"github.com/troupekv/troupe/plugins"
)

func (s *Service) digest(c plugins.Call) error {
	var all digest.Sum
	var failed error
	for _, database := range c.Keyspace().Databases() {
		failed = cmp.Or(failed, c.Select(database))
		c.Keyspace().Scan(0, math.MaxInt, func(v plugins.Value) {
			value, err := digestValue(c, v)
			parts := [][]byte{v.Key(), value[:], digest.Number(uint64(v.ExpiresAt()))}
			if database != 0 {
				parts = append(parts, digest.Number(uint64(database)))
			}
			all.Also(parts...)
			failed = cmp.Or(failed, err)
		})
	}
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
func digestValue(c plugins.Call, v plugins.Value) (sum digest.Sum, err error) {
	if !v.Exists() {
		return sum, nil
	}
	payload := c.Dump(v)
	in, err := rdb.OpenPayload(payload)
	if err != nil {
		return sum, err
	}
	sum, known := digest.Value(in)
	if !known {
		sum.Then(payload)
	}
	sum.Then([]byte(v.Type()))
	return sum, in.Err()
}
