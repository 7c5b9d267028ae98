package transfer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/keyspace/rdb/digest"
)

// compareKeys bounds the keys of one batch, whose replies may be far larger than its commands.
const compareKeys = 1024

var (
	errOtherValue  = errors.New("the target has this key with another value; -overwrite replaces it")
	errOtherExpiry = errors.New("the target has this key with another expiry; -overwrite replaces it")
)

// wantedKey is what a file has for a key.
type wantedKey struct {
	sum      digest.Sum
	expireAt int64
	// hash is a hash's payload. Its sum depends on the time, so it waits for the target's answer.
	hash []byte
}

// compareFile makes sure that each key of a file is either missing from the target, or has the same value and expiry there.
func (r *restore) compareFile(ctx context.Context, f file) error {
	router, b := r.target.newRouter(), new(batch)
	defer router.close()
	var wanted []wantedKey
	size := 0
	compare := func() error {
		replies, err := router.exchange(ctx, b, repeatable)
		for i := 0; i < len(replies); i += 2 {
			if err := r.compareKey(state{replies[i], replies[i+1]}, wanted[i/2]); err != nil {
				return b.blame(i, err)
			}
		}
		b.reset()
		wanted, size = wanted[:0], 0
		return err
	}
	_, err := r.read(ctx, f, io.Discard, func(snapshot *rdb.Reader) visitor {
		snapshot.KeepPayloads()
		return visitor{key: func(record *rdb.Record, slot int) error {
			b.addState(record.Key, slot, record.Database)
			before := snapshot.Offset()
			key := wantedKey{expireAt: record.ExpireAt}
			if record.Value.Kind() == rdb.Hash {
				key.hash = bytes.Clone(snapshot.Payload())
			} else {
				key.sum = sumOf(record.Value, snapshot.Payload, 0)
			}
			wanted = append(wanted, key)
			if size += int(snapshot.Offset() - before); len(wanted) == compareKeys || size >= batchSize {
				return compare()
			}
			return nil
		}}
	})
	if err != nil {
		return err
	}
	return compare()
}

func (r *restore) compareKey(found state, wanted wantedKey) error {
	// A key may expire between the two replies.
	if err := cmp.Or(found.payload.err(), found.expiry.err()); err != nil || found.payload.kind != '$' || found.expiry.text == "-2" {
		return err
	}
	now := time.Now().UnixMilli()
	sum, err := sumOfPayload([]byte(found.payload.text), now)
	if err == nil && wanted.hash != nil {
		wanted.sum, err = sumOfPayload(wanted.hash, now)
	}
	if err != nil {
		return err
	}
	if sum != wanted.sum {
		return errOtherValue
	}
	if found.expiry.text != strconv.FormatInt(cmp.Or(wanted.expireAt, -1), 10) {
		return errOtherExpiry
	}
	r.equal.Add(1)
	return nil
}

func sumOfPayload(payload []byte, now int64) (digest.Sum, error) {
	value, err := rdb.OpenPayload(payload)
	if err != nil {
		return digest.Sum{}, err
	}
	return sumOf(value, func() []byte { return payload }, now), nil
}

// sumOf goes by a value's content or, for a plugin's type, by its bytes. Fields that have expired by now do not count.
func sumOf(value *rdb.Value, payload func() []byte, now int64) (sum digest.Sum) {
	if value.Kind() == rdb.Hash {
		value.TimedPairs(func(field, text []byte, at int64) bool {
			if at == 0 || at > now {
				sum.Also(field, text, digest.Number(uint64(at)))
			}
			return true
		})
		return sum
	}
	sum, known := digest.Value(value)
	if !known {
		sum.Then(rdb.PayloadBody(payload()))
	}
	sum.Then([]byte(value.TypeName()))
	return sum
}
