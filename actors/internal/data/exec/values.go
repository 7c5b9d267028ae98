package exec

import (
	"errors"
	"fmt"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/datatype"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// dump returns a payload that all of this node's replicas can read, since it may become an
// effect. There is no such payload for a hash with expiring fields: see EffectStore.
func (e *Executor) dump(value plugins.Value) []byte {
	format := rdb.Own()
	if value.Type() == rdb.Stream.String() && !e.replicasReadVersion11() {
		format.Usual = rdb.Version10
	}
	return e.Types.Dump(value, format)
}

func (e *Executor) replicasReadVersion11() bool {
	view := e.View()
	// A replica can be linked before the view shows it.
	return e.Refusal(OldReplica) == nil && !slices.ContainsFunc(view.Replicas(view.Myself().ID), func(n *cluster.Node) bool { return !n.Is(cluster.Troupe) })
}

func (c *call) Dump(value plugins.Value) []byte { return c.runner.executor.dump(value) }

func (c *call) Replicable(key []byte, kind rdb.Kind) error {
	e, lacking := c.runner.executor, OldReplica
	switch kind {
	case rdb.ExtendedStream:
		lacking = PlainStreamReplica
		e.ExtendedStreams.Store(true)
	case rdb.TimedHash:
	default:
		return nil
	}
	if err, source := e.Refusal(lacking), c.runner.source; err != nil && source != fromMaster && source != fromFile {
		return fmt.Errorf("key %.200q: %w", key, err)
	}
	return nil
}

func (c *call) EffectStore(value plugins.Value) {
	r := c.runner
	switch {
	case c.guard != "":
		c.storesValues = true
	case r.recording():
		r.flushEffect()
		r.recordValue(c.database, value)
	}
	c.hasEffects = true
}

// recordValue adds the effects that give a key its present value and expiry.
func (r *Runner) recordValue(database int, value plugins.Value) {
	e, key := r.executor, value.Key()
	add := func(command *resp.Request) { r.effects.add(database, command) }
	if !value.Exists() {
		r.recordDeletion(database, key)
		return
	}
	id, _ := e.Types.Named(value.Type())
	typ := e.Types.At(id)
	if datatype.KindOf(typ, value.Object()) != rdb.TimedHash || typ.Rebuild == nil {
		add(e.KeyEffects.Restore(key, e.dump(value), value.ExpiresAt()))
		return
	}
	r.recordDeletion(database, key)
	saved, err := e.Types.Reopen(value)
	if err == nil {
		err = typ.Rebuild(saved, key, add)
	}
	if err != nil {
		panic(fmt.Errorf("type %s cannot read what it has saved: %w", typ.Name, err))
	}
	if value.ExpiresAt() != 0 {
		add(e.KeyEffects.Expire(key, value.ExpiresAt()))
	}
}

func (c *call) Move(to, from plugins.Entry) {
	target, source := to.(*entry), from.(*entry)
	existed := target.Exists()
	target.modify()
	source.modify()
	target.item.Take(&source.item)
	target.noteStrayValue()
	if !existed {
		target.created()
	}
}

func (c *call) Copy(to plugins.Entry, from plugins.Value) error {
	clone := from // Storing copies the bytes of a packed value.
	if from.Object() != nil {
		var err error
		if clone, err = c.runner.executor.Types.Clone(from); err != nil {
			return err
		}
	}
	typ, packed, object, expiresAt := clone.Type(), clone.Bytes(), clone.Object(), clone.ExpiresAt()
	to.Delete()
	to.(*entry).typ = typ
	store(to, packed, object, expiresAt)
	return nil
}

func (c *call) Restore(key, payload []byte) (plugins.Entry, error) {
	value, err := rdb.OpenPayload(payload)
	if errors.Is(err, rdb.ErrPayload) {
		return nil, rdb.ErrPayload
	}
	loaded := datatype.Missing(key)
	var id uint8
	if err == nil {
		id, err = c.runner.executor.Types.Load(value, loaded)
	}
	if err != nil {
		return nil, fmt.Errorf("Bad data format: %w", err)
	}
	if err := c.Replicable(key, datatype.KindOf(c.runner.executor.Types.At(id), loaded.Object())); err != nil {
		return nil, err
	}
	e := c.Overwrite(key, loaded.Type())
	store(e, loaded.Bytes(), loaded.Object(), 0)
	return e, nil
}

// store gives an entry an object or, without one, a packed value.
func store(e plugins.Entry, packed []byte, object plugins.Object, expiresAt int64) {
	if object != nil {
		e.SetObject(object)
		e.SetExpiry(expiresAt)
	} else {
		e.Put(packed, expiresAt)
	}
}
