package engine

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
)

// importBatch is how many keys are imported between checks.
const importBatch = 256

// PauseSlots parks the Writes or all Clients of some slots, and the writes that may
// touch any slot, until resume is called. None is in flight when it returns. If
// allowed, which runs while no turn does, says no, nothing is paused and resume is nil.
func (e *Engine) PauseSlots(slots *cluster.SlotSet, what commitlog.Closure, allowed func() bool) (resume func()) {
	paused := make(chan struct{})
	e.Gate.Exclusively(func() {
		if !allowed() {
			return
		}
		for index := range slots.All() {
			x := e.slots[index].extras()
			x.paused, x.readsPaused = paused, what == commitlog.Clients
		}
		e.pauses = append(e.pauses, paused)
		resume = sync.OnceFunc(func() { e.resumeSlots(slots, paused) })
	})
	return resume
}

func (e *Engine) resumeSlots(slots *cluster.SlotSet, paused chan struct{}) {
	e.Gate.Exclusively(func() {
		for index := range slots.All() {
			e.slots[index].extra.paused = nil
			e.slots[index].tidy()
		}
		e.pauses = slices.DeleteFunc(e.pauses, func(other chan struct{}) bool { return other == paused })
	})
	close(paused)
}

// Concerns reports whether a command of the stream changes the given slots and
// no others. It is an error if it may change both.
func (r *Runner) Concerns(args [][]byte, slots *cluster.SlotSet) (bool, error) {
	req := Request{Args: args}
	switch r.resolve(&req); {
	case req.err != nil || req.Spec.Flags&plugins.PubSub != 0:
		return false, nil
	case req.slot >= 0:
		return slots.Has(req.slot), nil
	}
	inside := func(ref plugins.KeyRef) bool { return slots.Has(hashslot.Of(args[ref.Index])) }
	keyless := req.slot == noSlot && req.Spec.Flags&mayChange != 0 && req.Spec.Categories&plugins.CategoryScripting == 0
	if keyless || slices.ContainsFunc(r.keysOf(&req), inside) {
		return false, fmt.Errorf("the command %s may have changed these slots along with others", req.Spec.FullName)
	}
	return false, nil
}

// Import stores the keys of an RDB file, which must all be in slots, as writes
// of this master. pace is called now and then, and stops it by returning an error.
func (e *Engine) Import(ctx context.Context, in *bufio.Reader, slots *cluster.SlotSet, pace func() error) error {
	reader, err := rdb.NewReader(in)
	if err != nil {
		return err
	}
	im := &importer{runner: e.NewRunner(Client{}), slots: slots}
	im.runner.source, im.storeTurn = fromImport, im.store
	for err == nil {
		im.runner.Begin()
		for i := 0; i < importBatch && err == nil; i++ {
			err = im.next(ctx, reader)
		}
		if failure := errors.Join(im.runner.End(), pace()); failure != nil {
			return failure
		}
	}
	if errors.Is(err, errImported) {
		return nil
	}
	return err
}

var errImported = errors.New("the file has ended")

// HasRoom evicts keys as a client's write would, and reports whether memory is within its limit.
func (e *Engine) HasRoom() bool {
	return !slices.ContainsFunc(e.Hooks.Reclaim.List(), func(reclaim *func() bool) bool { return !(*reclaim)() })
}

// importer's turn is bound once and talks through fields, to spare an allocation for each key.
type importer struct {
	runner    *Runner
	slots     *cluster.SlotSet
	value     draft
	storeTurn func(Turn)
	stored    bool
}

func (im *importer) next(ctx context.Context, reader *rdb.Reader) error {
	record, err := reader.Next()
	if err == io.EOF { //nolint:errorlint // A wrapped one would be a file that is cut short.
		return errImported
	}
	if err != nil || record.Kind != rdb.KeyRecord {
		return err
	}
	e, slot := im.runner.engine, hashslot.Of(record.Key)
	if !im.slots.Has(slot) {
		return fmt.Errorf("key %.200q is in none of the slots", record.Key)
	}
	im.value.Delete()
	im.value.key = record.Key
	if _, err := e.Types.load(record.Value, &im.value); err != nil {
		return fmt.Errorf("key %.200q: %w", record.Key, err)
	}
	im.value.expiresAt = record.ExpireAt
	for im.runner.Visit(slot, im.storeTurn); !im.stored; im.runner.Visit(slot, im.storeTurn) {
		retryAfter(e.Gate.Reopened(commitlog.Writes)).Wait(ctx, nil)
		if e.IsReplica() {
			return errReadOnly
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

func (im *importer) store(t Turn) {
	r, value := im.runner, &im.value
	if im.stored = r.engine.Gate.Closed()&commitlog.Writes == 0 && !r.engine.IsReplica(); !im.stored {
		return
	}
	c, e := r.frame(nil, plugins.Write, nil), r.seek(t.index, value.key)
	_ = c.unseal(e, value.typ) // Only a client can be refused.
	if value.object != nil {
		e.SetObject(value.object)
		e.SetExpiry(value.expiresAt)
	} else {
		e.Put(value.packed, value.expiresAt)
	}
	r.settle()
	if r.recording() {
		c.Effect("RESTORE").Bytes(value.key).Int(value.expiresAt).Bytes(c.Dump(value)).Text("REPLACE", "ABSTTL")
		r.flushEffect()
	}
}
