package exec

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/datatype"
	"github.com/troupekv/troupe/actors/internal/data/snapshot"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// An import checks its pace after importBatch keys, or importBytes of a huge value's commands.
const (
	importBatch = 256
	importBytes = 64 << 10
)

var errImported = errors.New("the file has ended")

// Import stores the keys of an RDB file, which must all be in slots, as writes
// of this master. pace is called now and then, and stops it by returning an error.
func (e *Executor) Import(ctx context.Context, in *bufio.Reader, slots *cluster.SlotSet, pace func() error) error {
	reader, err := rdb.NewReader(in)
	if err != nil {
		return err
	}
	im := &importer{runner: e.NewRunner(Client{}), applier: e.NewApplier(fromImport), slots: slots, pace: pace}
	im.runner.source, im.storeTurn = fromImport, im.store
	for err == nil {
		im.runner.Begin()
		start := reader.Offset()
		for i := 0; i < importBatch && reader.Offset()-start < snapshot.HugeSize && err == nil; i++ {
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

// HasRoom evicts keys as a client's write would, and reports whether memory is within its limit.
func (e *Executor) HasRoom() bool {
	return !slices.ContainsFunc(e.Hooks.Reclaim.List(), func(r *Reclaimer) bool { return r.OverLimit() && !r.Evict() })
}

// importer's turn is bound once and talks through fields, to spare an allocation for each key.
type importer struct {
	runner  *Runner
	applier *Applier
	slots   *cluster.SlotSet
	pace    func() error
	// huge tells that the source has marked the next key.
	huge bool

	value datatype.Draft
	// request stands for the command that stores the value, and has its database.
	request Request
	// payload is the value as DUMP gives it, once the stream needs it.
	payload   []byte
	storeTurn func(Turn)
	stored    bool
}

func (im *importer) next(ctx context.Context, reader *rdb.Reader) error {
	record, err := reader.Next()
	if err == io.EOF { //nolint:errorlint // A wrapped one would be a file that is cut short.
		return errImported
	} else if err != nil {
		return err
	}
	huge := im.huge
	if im.huge = record.Kind == rdb.AuxRecord && string(record.Key) == snapshot.HugeMark; record.Kind != rdb.KeyRecord {
		return nil
	}
	slot, types := hashslot.Of(record.Key), im.runner.executor.Types
	if !im.slots.Has(slot) {
		return fmt.Errorf("key %.200q is in none of the slots", record.Key)
	}
	if err := im.runner.mayTakeIn(record.Database); err != nil {
		return fmt.Errorf("key %.200q: %w", record.Key, err)
	}
	im.request.database = record.Database
	im.applier.Select(record.Database)
	if id, known := types.Of(record.Value); known && (huge || record.Value.IsTimed()) && im.canRebuild(types.At(id)) {
		return im.rebuild(ctx, types.At(id), record)
	}
	return im.restore(ctx, slot, record)
}

// canRebuild knows that a stream's commands hold a payload of version 11.
func (im *importer) canRebuild(typ *plugins.Type) bool {
	return typ.Rebuild != nil && (typ.Kind != rdb.Stream || im.runner.executor.replicasReadVersion11())
}

// rebuild makes a value by many small commands. As one, it would hold up the
// stream, and with it the replies of all slots, until every replica had loaded it.
// A hash with expiring fields is also made so, since no payload of one suits all replicas.
// No client sees the half of it, since the slot is not yet served here.
func (im *importer) rebuild(ctx context.Context, typ *plugins.Type, record *rdb.Record) error {
	var commands []byte
	apply := func() {
		if record.Value.Err() == nil {
			_, err := im.applier.Apply(ctx, commands)
			record.Value.Fail(errors.Join(err, im.pace()))
		}
		commands = commands[:0]
	}
	run := func(command *resp.Request) {
		if commands = command.AppendTo(commands); len(commands) >= importBytes {
			apply()
		}
	}
	record.Value.Fail(typ.Rebuild(record.Value, record.Key, run))
	if record.ExpireAt != 0 {
		run(im.runner.executor.KeyEffects.Expire(record.Key, record.ExpireAt))
	}
	apply()
	if err := record.Value.Close(); err != nil {
		return fmt.Errorf("key %.200q: %w", record.Key, err)
	}
	return nil
}

func (im *importer) restore(ctx context.Context, slot int, record *rdb.Record) error {
	e := im.runner.executor
	im.value.Reset(record.Key)
	if _, err := e.Types.Load(record.Value, &im.value); err != nil {
		return fmt.Errorf("key %.200q: %w", record.Key, err)
	}
	im.value.SetExpiry(record.ExpireAt)
	im.payload = nil
	if im.runner.recording() {
		im.dump() // Outside the turn, since the value may be large.
	}
	for im.runner.Visit(slot, im.storeTurn); !im.stored; im.runner.Visit(slot, im.storeTurn) {
		e.Stream.Notify() // The gate may stay closed until the replicas have the keys so far.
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

func (im *importer) dump() []byte {
	if im.payload == nil {
		im.payload = im.runner.executor.dump(&im.value)
	}
	return im.payload
}

func (im *importer) store(t Turn) {
	r, value := im.runner, &im.value
	if im.stored = r.executor.Gate.Closed()&commitlog.Writes == 0 && !r.executor.IsReplica(); !im.stored {
		return
	}
	c, e := r.frame(&im.request, plugins.Write, nil), r.seek(im.request.database, t.index, value.Key())
	_ = c.unseal(e, value.Type()) // Only a client can be refused.
	store(e, value.Bytes(), value.Object(), value.ExpiresAt())
	r.settle(plugins.ByImport)
	if r.recording() {
		r.effects.add(im.request.database, r.executor.KeyEffects.Restore(value.Key(), im.dump(), value.ExpiresAt()))
	}
}
