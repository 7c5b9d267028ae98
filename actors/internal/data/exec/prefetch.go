package exec

import (
	"slices"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/plugins"
)

// Hint says where a command's key lies.
type Hint struct {
	database, slot int
	hash           uint32
}

// Foresee begins to load what a command will read, and returns the hint with
// which Prefetch goes on. It reports false unless the command has just one key.
func (r *Runner) Foresee(args [][]byte) (Hint, bool) {
	req := Request{Args: args}
	if r.resolve(&req); req.err != nil || req.Spec.OnlyKey == 0 {
		return Hint{}, false
	}
	r.prefetchSlot(r.client.Database, req.slot, req.Spec.Flags)
	return Hint{r.client.Database, req.slot, req.hash}, true
}

// Prefetch is Prepare's loading for the commands of several runners. Any goroutine may call it.
func (e *Executor) Prefetch(hints []Hint) {
	for _, h := range hints {
		e.Slots.Store.PrefetchBucket(h.database, h.slot, h.hash)
	}
	for _, h := range hints {
		e.Slots.Store.PrefetchRecord(h.database, h.slot, h.hash)
	}
}

func (r *Runner) prefetchSlot(database, slot int, flags plugins.Flags) {
	keyspace.PrefetchAt(r.executor.Slots.At(slot))
	r.executor.Slots.Store.PrefetchTable(database, slot, flags&mayChange != 0)
}

// Prepare finds the command and slot of each request, and has the processor start
// loading the memory that they will read, so that their cache misses overlap.
func (r *Runner) Prepare(batch []Request) {
	r.releaseKept()
	r.gathered.allowed = len(batch) > 1 && r.source == fromClient && r.executor.Stream.Active()
	for i := range batch {
		r.resolve(&batch[i])
	}
	r.prefetch(batch)
}

// prefetch makes a pass over the batch for each pointer on the way to a key: the slot
// and its table, then the key's bucket, then the key's record.
func (r *Runner) prefetch(batch []Request) {
	store, database, deep := r.executor.Slots.Store, r.client.Database, 0
	for i := range batch {
		if req := &batch[i]; req.slot >= 0 {
			r.prefetchSlot(database, req.slot, req.Spec.Flags)
		}
	}
	for i := range batch {
		if req := &batch[i]; req.slot >= 0 {
			store.PrefetchBucket(database, req.slot, req.hash)
		}
	}
	if len(batch) == 1 {
		return
	}
	for i := range batch {
		if req := &batch[i]; req.slot >= 0 {
			store.PrefetchRecord(database, req.slot, req.hash)
			if req.Spec.Prefetch != nil {
				deep++
			}
		}
	}
	if deep > 1 {
		r.prefetchObjects(batch)
	}
}

// prefetchObjects lets commands prefetch inside large values. Those are Go
// objects, which only the holder of a slot's mailbox may read, so it borrows
// the mailboxes that are idle and waits for none.
func (r *Runner) prefetchObjects(batch []Request) {
	var (
		room    [BatchSize]int
		objects [BatchSize]plugins.Object
		item    keyspace.Item
	)
	e, borrowed := r.executor, room[:0]
	defer func() {
		for _, slot := range borrowed {
			e.Slots.At(slot).Mailbox.Release()
		}
	}()
	for i := range batch {
		req := &batch[i]
		if req.slot < 0 || req.Spec.Prefetch == nil || !e.Slots.At(req.slot).Mailbox.Started() {
			continue
		}
		if e.Slots.At(req.slot).Mailbox.TryClaim() {
			borrowed = append(borrowed, req.slot)
		} else if !slices.Contains(borrowed, req.slot) {
			continue
		}
		if e.Gate.Closed()&commitlog.Exclusive != 0 && !r.inLane {
			return
		}
		if table := e.Slots.Table(r.client.Database, req.slot); table.HasLargeValues() {
			table.Seek(&item, req.key, req.hash)
			objects[i] = item.Object()
		}
	}
	for step := range plugins.PrefetchSteps {
		for i := range batch {
			if objects[i] != nil {
				batch[i].Spec.Prefetch(objects[i], batch[i].Args, step)
			}
		}
	}
}
