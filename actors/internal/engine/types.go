package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
)

const maxTypes = 64

var errEmptyValue = errors.New("the value is empty")

// Types holds the data types of a node's plugins. Add belongs to the node's start.
type Types struct {
	all    []plugins.Type
	owners []string
}

// Add registers a plugin's types. It fails if a name or one of Redis's kinds is taken.
func (t *Types) Add(plugin string, types ...plugins.Type) error {
	for _, typ := range types {
		rival := slices.IndexFunc(t.all, func(other plugins.Type) bool {
			return other.Name == typ.Name || other.Kind == typ.Kind && typ.Kind != rdb.Module
		})
		switch {
		case typ.Name == "" || typ.Save == nil || typ.Load == nil:
			return fmt.Errorf("plugin %s: type %q needs a name, Save and Load", plugin, typ.Name)
		case rival >= 0:
			return fmt.Errorf("plugin %s: type %s has the name or the kind of type %s of plugin %s",
				plugin, typ.Name, t.all[rival].Name, t.owners[rival])
		case len(t.all) == maxTypes:
			return fmt.Errorf("plugin %s: type %s is one more than the %d that a node can hold", plugin, typ.Name, maxTypes)
		}
		t.all, t.owners = append(t.all, typ), append(t.owners, plugin)
	}
	return nil
}

func (t *Types) named(name string) (uint8, bool) {
	for id := range t.all {
		if t.all[id].Name == name {
			return uint8(id), true
		}
	}
	return 0, false
}

// MissingTypeError is data that none of the node's plugins can hold.
type MissingTypeError struct{ Name string }

func (e MissingTypeError) Error() string {
	return fmt.Sprintf("this node has no plugin for the type %q", e.Name)
}

// load reads a stored value into d, and returns its type.
func (t *Types) load(value *rdb.Value, d *draft) (id uint8, err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("its plugin panicked while loading it: %v", reason)
		}
	}()
	kind := value.Kind()
	for i := range t.all {
		typ := &t.all[i]
		if typ.Kind != kind || kind == rdb.Module && typ.Name != value.TypeName() {
			continue
		}
		d.typ = typ.Name
		value.Fail(typ.Load(value, d))
		if err = value.Close(); err == nil && !d.exists {
			err = errEmptyValue
		}
		return uint8(i), err
	}
	return 0, MissingTypeError{value.TypeName()}
}

// Dump serializes a value of one of these types as DUMP does, in at most the given version.
func (t *Types) Dump(value plugins.Value, version int) []byte {
	id, _ := t.named(value.Type())
	if t.all[id].Kind != rdb.Stream {
		version = rdb.Version10 // Only streams gain by a later one.
	}
	typ, out := &t.all[id], rdb.NewEncoder(nil, version)
	out.BeginPayload(typ.Kind, typ.Name)
	typ.Save(out, value)
	out.EndValue()
	_ = out.Seal() // It has no writer that could fail.
	return out.Buffered()
}

// clone makes d a copy of value, with its expiry, that shares nothing with it.
func (t *Types) clone(value plugins.Value, d *draft) (err error) {
	d.typ = value.Type()
	switch object := value.Object().(type) {
	case nil:
		d.SetBytes(value.Bytes())
	case plugins.Cloner:
		d.SetObject(object.Clone())
	default:
		var saved *rdb.Value
		if saved, err = rdb.OpenPayload(t.Dump(value, rdb.Version11)); err == nil {
			_, err = t.load(saved, d)
		}
	}
	d.expiresAt = value.ExpiresAt()
	return err
}

// Dump writes version 11 only for streams, the one type that needs it, so that
// Redis 7.0 can restore all others.
// Dump returns a payload that all of this node's replicas can read, since it may become an effect.
func (c *call) Dump(value plugins.Value) []byte {
	e, version := c.runner.engine, rdb.Version10
	if view := e.View(); value.Type() == rdb.Stream.String() &&
		!slices.ContainsFunc(view.Replicas(view.Myself().ID), func(n *cluster.Node) bool { return !n.Is(cluster.Troupe) }) {
		version = rdb.Version11
	}
	return e.Types.Dump(value, version)
}

func (c *call) Move(to, from plugins.Entry) {
	target, source := to.(*entry), from.(*entry)
	existed := target.Exists()
	target.modify()
	source.modify()
	target.item.Take(&source.item)
	if !existed {
		target.created()
	}
}

func (c *call) Copy(to plugins.Entry, from plugins.Value) error {
	clone := draft{packed: from.Bytes(), expiresAt: from.ExpiresAt()} // Storing copies the bytes.
	if from.Object() != nil {
		if err := c.runner.engine.Types.clone(from, &clone); err != nil {
			return err
		}
	}
	to.Delete()
	to.(*entry).typ = from.Type()
	clone.storeIn(to)
	return nil
}

func (c *call) Restore(key, payload []byte) (plugins.Entry, error) {
	value, err := rdb.OpenPayload(payload)
	if errors.Is(err, rdb.ErrPayload) {
		return nil, rdb.ErrPayload
	}
	loaded := &draft{key: key}
	if err == nil {
		_, err = c.runner.engine.Types.load(value, loaded)
	}
	if err != nil {
		return nil, fmt.Errorf("Bad data format: %w", err)
	}
	e := c.Overwrite(key, loaded.typ)
	loaded.storeIn(e)
	return e, nil
}
