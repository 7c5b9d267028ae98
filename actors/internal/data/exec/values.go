package exec

import (
	"errors"
	"fmt"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/datatype"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
)

// dump returns a payload that all of this node's replicas can read, since it may become an effect.
func (e *Executor) dump(value plugins.Value) []byte {
	version := rdb.Version10
	if value.Type() == rdb.Stream.String() && e.replicasReadVersion11() {
		version = rdb.Version11
	}
	return e.Types.Dump(value, version)
}

func (e *Executor) replicasReadVersion11() bool {
	view := e.View()
	return !slices.ContainsFunc(view.Replicas(view.Myself().ID), func(n *cluster.Node) bool { return !n.Is(cluster.Troupe) })
}

func (c *call) Dump(value plugins.Value) []byte { return c.runner.executor.dump(value) }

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
	if err == nil {
		_, err = c.runner.executor.Types.Load(value, loaded)
	}
	if err != nil {
		return nil, fmt.Errorf("Bad data format: %w", err)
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
