package hashes

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/dict"
	"github.com/troupekv/troupe/plugins/internal/packed"
	"github.com/troupekv/troupe/plugins/internal/zset"
)

// lastExpiry is the latest that a Redis replica takes, so a later one is cut to it. It falls in the year 4199.
const lastExpiry = 1<<46 - 1

// timed is a hash for as long as any of its fields has an expiry.
type timed struct {
	// fields is the hash in either of its usual forms.
	fields packed.Draft
	// expiries has the Unix milliseconds of those fields as its scores.
	expiries zset.Index
	// earliest is the least of them, or 0. Every command asks for it.
	earliest int64
}

func (t *timed) Size() int {
	size := t.expiries.Size() + cap(t.fields.Bytes())
	if table := t.fields.Object(); table != nil {
		size += table.Size()
	}
	return size
}

// NextExpiry implements plugins.Timed.
func (t *timed) NextExpiry() int64 { return t.earliest }

// Clone implements plugins.Cloner.
func (t *timed) Clone() plugins.Object {
	clone := &timed{expiries: t.expiries.Copy(), earliest: t.earliest}
	if table, ok := t.fields.Object().(*dict.Strings); ok {
		clone.fields.SetObject(table.Clone())
	} else {
		clone.fields.SetBytes(t.fields.Bytes())
	}
	return clone
}

// Prefetch is like [dict.Dict.Prefetch].
func (t *timed) Prefetch(field []byte, step int) {
	t.expiries.Prefetch(field, step)
	t.prefetchValue(field, step)
}

func (t *timed) prefetchValue(field []byte, step int) {
	if table, ok := t.fields.Object().(*dict.Strings); ok {
		table.Prefetch(field, step)
	}
}

// expiry returns when a field expires, or 0. t may be nil.
func (t *timed) expiry(field []byte) int64 {
	if t == nil {
		return 0
	}
	at, _ := t.expiries.Set().Score(field)
	return int64(at)
}

func (t *timed) setExpiry(field []byte, at int64) {
	at = min(at, lastExpiry)
	if old := t.expiries.Put(zset.Element{Member: field, Score: float64(at)}); int64(old) == t.earliest || at < t.earliest {
		t.findEarliest()
	}
}

// persist takes a field's expiry away, and reports whether it had one. t may be nil.
func (t *timed) persist(field []byte) bool {
	old := t.expiry(field)
	if old != 0 && t.expiries.Remove(field) && old == t.earliest {
		t.findEarliest()
	}
	return old != 0
}

func (t *timed) findEarliest() {
	if t.earliest = 0; t.expiries.Set().Len() > 0 {
		t.earliest = int64(t.expiries.Set().At(0).Score)
	}
}

// countBefore counts the fields that have expired by now.
func (t *timed) countBefore(now int64) int { return t.expiries.Set().CountByScore(float64(now), false) }
