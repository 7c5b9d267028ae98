package exec

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/troupekv/troupe/actors/internal/data/slots"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
)

const (
	slotBits = 14
	// scanStep bounds the keys that one turn of a scan visits.
	scanStep = 512
)

// wholeKeyspace implements plugins.Keyspace.
type wholeKeyspace call

func (k *wholeKeyspace) Len() int64 {
	for _, count := range k.count() {
		if count.Database == k.database {
			return count.Keys
		}
	}
	return 0
}

func (k *wholeKeyspace) count() []slots.DatabaseCount {
	counts, midTurn := k.runner.executor.Slots.CountShown()
	if midTurn {
		k.runner.noteMidTurnRead()
	}
	return counts
}

// Scan's cursor has the slot in its low bits, and the next hash above them.
func (k *wholeKeyspace) Scan(cursor uint64, count int, visit func(plugins.Value)) uint64 {
	hash := cursor >> slotBits
	count = max(count, 1)
	for slot := int(cursor % hashslot.Count); slot < hashslot.Count; slot, hash = slot+1, 0 {
		if k.runner.executor.Slots.Shown(k.database, slot) == 0 {
			if !k.runner.executor.Slots.At(slot).Mailbox.Idle() {
				k.runner.noteMidTurnRead()
			}
			continue
		}
		if count > 0 {
			if hash = k.scan(slot, hash, &count, visit); hash == 0 {
				continue
			}
		}
		return hash<<slotBits | uint64(slot)
	}
	return 0
}

func (k *wholeKeyspace) ScanSlot(slot int, cursor uint64, count int, visit func(plugins.Value)) uint64 {
	count = max(count, 1)
	return k.scan(slot, cursor, &count, visit)
}

func (k *wholeKeyspace) scan(slot int, cursor uint64, budget *int, visit func(plugins.Value)) uint64 {
	r := k.runner
	if cursor >= keyspace.HashSpace {
		return 0
	}
	for {
		r.Visit(slot, func(t Turn) {
			t = t.In(k.database)
			var expired [][]byte
			cursor = uint64(t.Table().Scan(uint32(cursor), min(*budget, scanStep), func(item *keyspace.Item) {
				*budget--
				if e := t.entry(item); !r.expired(e) {
					visit(e)
				} else {
					expired = append(expired, slices.Clone(item.Key()))
				}
			}))
			for _, key := range expired {
				r.expire(r.seek(k.database, slot, key))
				r.opened--
			}
		})
		if cursor == 0 || *budget <= 0 {
			return cursor
		}
	}
}

func (k *wholeKeyspace) Hold(slot int, fn func(keys int)) {
	k.runner.hold(slot, func(t Turn) { fn(t.In(k.database).Table().Len()) })
}

func (k *wholeKeyspace) Inspect(slot int, fn func(peek func(key []byte) plugins.Value)) {
	r := k.runner
	r.Visit(slot, func(Turn) {
		if r.executor.View().IsForeign(slot) {
			return
		}
		fn(func(key []byte) plugins.Value {
			e := r.seek(k.database, slot, key)
			if r.opened--; r.expired(e) {
				return e.orMissing()
			}
			return e
		})
	})
}

func (r *Runner) hold(slot int, fn func(Turn)) {
	// The caller may bring the slot back, and old keys must not come with it.
	r.Purge(slot, func() bool { return true })
	r.Visit(slot, fn)
}

func (k *wholeKeyspace) Random() []byte {
	r := k.runner
	var key []byte
	// A replica may hold nothing but expired keys, so the search is bounded.
	for tries := 100; key == nil && tries > 0; tries-- {
		slot, ok := r.executor.Slots.RandomSlot(k.database)
		if !ok {
			r.noteMidTurnRead()
			return nil
		}
		r.Visit(slot, func(t Turn) {
			var item keyspace.Item
			if t = t.In(k.database); t.Table().Sample(rand.Uint64(), false, &item) {
				if e := t.entry(&item); !r.expired(e) || !r.expire(e) {
					key = append([]byte{}, item.Key()...)
				}
			}
		})
	}
	return key
}

func (k *wholeKeyspace) Flush() {
	k.beginFlush(0, k.runner.executor.KeyEffects.FlushAll())
	k.runner.replaceAll(nil)
}

func (k *wholeKeyspace) HasType(name string) bool {
	types := k.runner.executor.Types
	return types.HasLabel(name) || types.HasLabel(strings.ToLower(name))
}
