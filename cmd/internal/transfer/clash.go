package transfer

import (
	"context"
	"fmt"
	"hash/maphash"
	"io"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/keyspace/rdb/digest"
)

// clashKeys is about how many keys one search for clashes remembers.
const clashKeys = 4 << 20

// slotUse is what the files have of one slot.
type slotUse struct {
	files int
	keys  int64
}

// version is what a file has for a key.
type version struct {
	sum  uint64
	file *string
}

// checkClashes refuses files that disagree on a key, since either might be stored last, and counts once a key on which they agree.
// Those of one backup share no slot, and are not read for it.
func (r *restore) checkClashes(ctx context.Context) error {
	var keys int64
	for _, use := range &r.uses {
		if use.files > 1 {
			keys += use.keys
		}
	}
	seed, rounds := maphash.MakeSeed(), uint64((keys+clashKeys-1)/clashKeys)
	for round := range rounds {
		versions := map[digest.Sum]version{}
		err := r.pass(ctx, "comparing the files with each other", func(ctx context.Context, f file) error {
			_, err := r.read(ctx, f, io.Discard, func(snapshot *rdb.Reader) visitor {
				snapshot.KeepPayloads()
				return visitor{key: func(record *rdb.Record, slot int) error {
					if r.uses[slot].files < 2 || maphash.Bytes(seed, record.Key)%rounds != round {
						return nil
					}
					sum := sumOf(record.Value, snapshot.Payload, r.now)
					sum.Then(digest.Number(uint64(record.ExpireAt)))
					return r.noteVersion(versions, record, version{maphash.Comparable(seed, sum), &f.Name})
				}}
			})
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *restore) noteVersion(versions map[digest.Sum]version, record *rdb.Record, found version) error {
	var name digest.Sum
	name.Also(digest.Number(uint64(record.Database)), record.Key)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch other, known := versions[name]; {
	case !known:
		versions[name] = found
	case other.sum == found.sum:
		r.totals.Keys--
	default:
		return fmt.Errorf("%s has the key %.128q with another value or expiry; restore them one after the other, the second with -overwrite", *other.file, record.Key)
	}
	return nil
}
