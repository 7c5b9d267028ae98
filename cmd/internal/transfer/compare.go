package transfer

import (
	"context"
	"errors"
	"io"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/keyspace/rdb/digest"
)

// compareKeys bounds the keys of one batch, whose replies may be far larger than its commands.
const compareKeys = 1024

var errOtherValue = errors.New("the target has this key with another value; -overwrite replaces it")

// compareFile makes sure that each key of a file is either missing from the target, or has the same value there.
func (r *restore) compareFile(ctx context.Context, f file) error {
	router, b := r.target.newRouter(), new(batch)
	defer router.close()
	var wanted []digest.Sum
	size := 0
	compare := func() error {
		replies, err := router.exchange(ctx, b, repeatable)
		for i, answer := range replies {
			if err := r.compareKey(answer, wanted[i]); err != nil {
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
			b.request.Text("DUMP").Bytes(record.Key)
			b.add(slot, record.Database)
			before := snapshot.Offset()
			wanted = append(wanted, sumOf(record.Value, snapshot.Payload))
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

func (r *restore) compareKey(dumped reply, wanted digest.Sum) error {
	if dumped.kind != '$' {
		return dumped.err()
	}
	payload := []byte(dumped.text)
	value, err := rdb.OpenPayload(payload)
	if err != nil {
		return err
	}
	if sumOf(value, func() []byte { return payload }) != wanted {
		return errOtherValue
	}
	r.equal.Add(1)
	return nil
}

// sumOf goes by a value's content or, for a plugin's type, by its bytes.
func sumOf(value *rdb.Value, payload func() []byte) digest.Sum {
	sum, known := digest.Value(value)
	if !known {
		sum.Then(rdb.PayloadBody(payload()))
	}
	sum.Then([]byte(value.TypeName()))
	return sum
}
