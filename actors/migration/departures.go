package migration

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/migration/protocol"
	"github.com/troupekv/troupe/plugins"
)

const errInDoubt plugins.Error = "TRYAGAIN The slot waits until its replicas and its target have been heard; see the node's log"

// departure is a slot that this master is moving away key by key.
type departure struct {
	slot int
	// ctx ends when the slot is no longer migrating from this node.
	ctx    context.Context
	cancel context.CancelFunc
	// busy is full during a transfer or a doubt. They take turns, since each voids the other's token.
	busy    chan struct{}
	inDoubt atomic.Bool
	// login is that of the last MIGRATE that had one.
	login atomic.Pointer[[]string]
}

// departures is asked from slots' turns, so it has a lock of its own.
type departures struct {
	mu      sync.Mutex
	bySlot  map[int]*departure
	changed chan struct{}
	// calls has a place for each doubt that may be calling its target at once.
	calls chan struct{}
}

func newDepartures() departures {
	return departures{bySlot: map[int]*departure{}, changed: make(chan struct{}), calls: make(chan struct{}, maxIdleTargets)}
}

func (ds *departures) update(change func()) {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	change()
	close(ds.changed)
	ds.changed = make(chan struct{})
}

func (ds *departures) find(slot int) (d *departure, changed <-chan struct{}) {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	return ds.bySlot[slot], ds.changed
}

// InDoubt returns nil if a migrating slot may take writes and answer ASK.
// Otherwise the channel closes when it is worth asking again.
func (m *Migration) InDoubt(slot int) <-chan struct{} {
	// The view shows a migration a moment before OnView does.
	if d, changed := m.departures.find(slot); d == nil || d.inDoubt.Load() {
		return changed
	}
	return nil
}

// reviewDepartures follows the view's open migrations. Each begins in doubt.
func (m *Migration) reviewDepartures(view *cluster.View, cause protocol.Cause) {
	ds := &m.departures
	departing := func(slot int) bool { return view.Serves(slot) && view.MigratingTo(slot) != nil }
	ds.update(func() {
		for slot, d := range ds.bySlot {
			if !departing(slot) {
				d.cancel()
				delete(ds.bySlot, slot)
			}
		}
		for _, open := range view.Moves() {
			if !departing(open.Slot) || ds.bySlot[open.Slot] != nil {
				continue
			}
			d := &departure{slot: open.Slot, busy: make(chan struct{}, 1)}
			d.ctx, d.cancel = context.WithCancel(m.life)
			d.busy <- struct{}{}
			ds.bySlot[d.slot] = d
			m.doubt(d, cause, m.keysOf(d.slot))
		}
	})
}

// awaitDeparture takes a MIGRATE's turn at a slot. It returns nil if the slot is not migrating.
func (m *Migration) awaitDeparture(ctx context.Context, slot int, o order) (*departure, error) {
	for {
		d, changed := m.departures.find(slot)
		if view := m.Data.View(); view.MigratingTo(slot) == nil || !view.Serves(slot) {
			return nil, nil
		}
		var turn chan struct{}
		if d != nil {
			if turn = d.busy; o.login != nil {
				d.login.Store(&o.login)
			}
		}
		select {
		case turn <- struct{}{}:
			return d, nil
		case <-changed:
		case <-time.After(o.timeout):
			if m.InDoubt(slot) != nil {
				return nil, errInDoubt
			}
		case <-ctx.Done():
			return nil, errInDoubt
		}
	}
}

func (d *departure) release() { <-d.busy }
