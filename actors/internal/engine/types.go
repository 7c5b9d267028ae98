package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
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
		taken := slices.IndexFunc(t.all, func(other plugins.Type) bool {
			return other.Name == typ.Name || other.Kind == typ.Kind && typ.Kind != rdb.Module
		})
		switch {
		case typ.Name == "" || typ.Save == nil || typ.Load == nil:
			return fmt.Errorf("plugin %s: type %q needs a name, Save and Load", plugin, typ.Name)
		case taken >= 0:
			return fmt.Errorf("plugin %s: type %s has the name or the kind of type %s of plugin %s",
				plugin, typ.Name, t.all[taken].Name, t.owners[taken])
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
	id, known := t.of(value)
	if !known {
		return 0, MissingTypeError{value.TypeName()}
	}
	d.typ = t.all[id].Name
	value.Fail(t.all[id].Load(value, d))
	if err = value.Close(); err == nil && !d.exists {
		err = errEmptyValue
	}
	return id, err
}

// of returns the type of a stored value.
func (t *Types) of(value *rdb.Value) (id uint8, known bool) {
	for id := range t.all {
		if typ := &t.all[id]; typ.Kind == value.Kind() && (typ.Kind != rdb.Module || typ.Name == value.TypeName()) {
			return uint8(id), true
		}
	}
	return 0, false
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

// dump returns a payload that all of this node's replicas can read, since it may become an effect.
func (e *Engine) dump(value plugins.Value) []byte {
	version := rdb.Version10
	if value.Type() == rdb.Stream.String() && e.replicasReadVersion11() {
		version = rdb.Version11
	}
	return e.Types.Dump(value, version)
}

func (e *Engine) replicasReadVersion11() bool {
	view := e.View()
	return !slices.ContainsFunc(view.Replicas(view.Myself().ID), func(n *cluster.Node) bool { return !n.Is(cluster.Troupe) })
}

func (c *call) Dump(value plugins.Value) []byte { return c.runner.engine.dump(value) }

func (c *call) Move(to, from plugins.Entry) {
	target, source := to.(*entry), from.(*entry)
	existed := target.Exists()
	target.modify()
	source.modify()
	target.item.Take(&source.item)
	if c.runner.exclusive {
		c.runner.noteStrayValue(target)
	}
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
