// Package tracking is client-side caching: it remembers which clients have
// read which keys, or want which prefixes, and tells them when those change.
//
// A read is remembered in its slot's turn and an invalidation is pushed in the
// writer's, so no client keeps a value that changed just after it was read.
package tracking

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/setting"
)

const (
	stripes = 64
	// maxBroadcast is the most keys in one message to the clients of a prefix.
	maxBroadcast = 1024
	// fewReaders is how many ids a key may have before they are searched for clients that have gone.
	fewReaders = 8
)

// Table is a node's tracking state.
type Table struct {
	data     *data.Plane
	sessions clients.Directory
	maxKeys  *setting.Int

	// readers is striped by slot, so that reads of different slots share no lock.
	readers     [stripes]stripe
	keys, items atomic.Int64

	mu       sync.RWMutex
	trackers map[int64]*tracker
	prefixes map[string]*prefix
	// unhook is set while any client tracks.
	unhook []func()
}

type stripe struct {
	mu sync.Mutex
	// ids holds clients' ids, so an entry keeps no connection alive.
	ids map[string][]int64
}

// prefix gathers the keys that a turn changes, to send them as one message.
type prefix struct {
	trackers map[*tracker]struct{}

	mu      sync.Mutex
	changes []change
}

type change struct {
	key []byte
	by  int64
}

// NewTable returns a table in which nobody tracks.
func NewTable(e *data.Plane, sessions clients.Directory) *Table {
	return &Table{
		data: e, sessions: sessions, maxKeys: setting.NewInt(1_000_000, 0, math.MaxInt64),
		trackers: map[int64]*tracker{}, prefixes: map[string]*prefix{},
	}
}

// Manifest declares the subcommands of CLIENT, the key and the INFO fields.
func (t *Table) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name: "tracking", Commands: t.commands(),
		Settings: []setting.Key{{Name: "tracking-table-max-keys", Value: t.maxKeys, Apply: t.shrink,
			Doc: "The most keys whose readers are remembered. Beyond it, clients are told to drop some; 0 for no limit."}},
		Info: []plugins.InfoSection{{Name: "Clients", Fields: t.clientFields}, {Name: "Stats", Fields: t.statFields}},
	}
}

func (t *Table) clientFields(add func(name, value string)) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	add("tracking_clients", strconv.Itoa(len(t.trackers)))
}

func (t *Table) statFields(add func(name, value string)) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	add("tracking_total_keys", strconv.FormatInt(t.keys.Load(), 10))
	add("tracking_total_items", strconv.FormatInt(t.items.Load(), 10))
	add("tracking_total_prefixes", strconv.Itoa(len(t.prefixes)))
}

func (t *Table) stripeOf(key []byte) *stripe { return &t.readers[hashslot.Of(key)%stripes] }

func (t *Table) remember(key []byte, id int64) {
	slot := hashslot.Of(key)
	s := &t.readers[slot%stripes]
	s.mu.Lock()
	if s.ids == nil {
		s.ids = map[string][]int64{}
	}
	ids := s.ids[string(key)]
	at, known := slices.BinarySearch(ids, id)
	if !known {
		s.ids[string(key)] = slices.Insert(ids, at, id)
		t.items.Add(1)
	}
	s.mu.Unlock()
	switch {
	case ids == nil:
		t.keys.Add(1)
		_ = t.shrink()
	case !known && len(ids) >= fewReaders && len(ids) == cap(ids):
		t.forgetGone(s, key)
	}
	// A read that the old view let through can come after OnView has looked.
	if !seesWrites(t.data.View(), slot) {
		t.invalidate(key, 0)
	}
}

// forgetGone drops a key's readers that no longer track, or one that never changes would gather
// them for ever. It runs when their list has had to grow, which spreads its cost.
func (t *Table) forgetGone(s *stripe, key []byte) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if ids := s.ids[string(key)]; ids != nil {
		kept := slices.DeleteFunc(ids, func(id int64) bool { return t.trackers[id] == nil })
		s.ids[string(key)] = append(make([]int64, 0, 2*len(kept)), kept...)
		t.items.Add(int64(len(kept) - len(ids)))
	}
}

// shrink invalidates arbitrary keys until the table is within its limit. It never fails.
func (t *Table) shrink() error {
	for i := int(t.items.Load()); t.maxKeys.Get() > 0 && t.keys.Load() > t.maxKeys.Get(); i++ {
		s := &t.readers[i%stripes]
		var victim []byte
		s.mu.Lock()
		for key := range s.ids {
			victim = []byte(key)
			break
		}
		s.mu.Unlock()
		if victim != nil {
			t.invalidate(victim, 0)
		}
	}
	return nil
}

// invalidate tells a key's readers, and forgets them.
func (t *Table) invalidate(key []byte, by int64) {
	s := t.stripeOf(key)
	s.mu.Lock()
	ids := s.ids[string(key)]
	delete(s.ids, string(key))
	s.mu.Unlock()
	if ids == nil {
		return
	}
	t.keys.Add(-1)
	t.items.Add(-int64(len(ids)))
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, id := range ids {
		if k := t.trackers[id]; k != nil && !k.broadcast && (!k.noLoop || id != by) {
			k.tell([][]byte{key})
		}
	}
}

func (t *Table) keyChanged(key []byte, client plugins.Client) {
	var by int64
	if client != nil {
		by = client.ID()
	}
	t.invalidate(key, by)
	t.mu.RLock()
	defer t.mu.RUnlock()
	for text, p := range t.prefixes {
		if bytes.HasPrefix(key, []byte(text)) {
			p.add(change{bytes.Clone(key), by})
		}
	}
}

func (p *prefix) add(c change) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.changes = append(p.changes, c); len(p.changes) >= maxBroadcast {
		p.send()
	}
}

func (t *Table) broadcast() {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, p := range t.prefixes {
		p.mu.Lock()
		p.send()
		p.mu.Unlock()
	}
}

func (p *prefix) send() {
	if len(p.changes) == 0 {
		return
	}
	for k := range p.trackers {
		var keys [][]byte
		for _, c := range p.changes {
			if !k.noLoop || c.by != k.session.ID() {
				keys = append(keys, c.key)
			}
		}
		if slices.SortFunc(keys, bytes.Compare); len(keys) > 0 {
			k.tell(slices.CompactFunc(keys, bytes.Equal))
		}
	}
	p.changes = nil
}

func (t *Table) flushed() {
	t.forgetAll()
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, k := range t.trackers {
		k.tell(nil)
	}
}

func (t *Table) forgetAll() {
	for i := range t.readers {
		s := &t.readers[i]
		s.mu.Lock()
		for _, ids := range s.ids {
			t.keys.Add(-1)
			t.items.Add(-int64(len(ids)))
		}
		s.ids = nil
		s.mu.Unlock()
	}
}

// rehook has commands report changes only while some client tracks. The caller holds the lock.
func (t *Table) rehook() {
	hooks := &t.data.Exec.Hooks
	switch {
	case len(t.trackers) > 0 && t.unhook == nil:
		t.unhook = []func(){hooks.KeyChanged.Add(t.keyChanged), hooks.Concluded.Add(t.broadcast), hooks.Flushed.Add(t.flushed)}
	case len(t.trackers) == 0 && t.unhook != nil:
		for _, remove := range t.unhook {
			remove()
		}
		t.unhook = nil
		t.forgetAll()
	}
}
