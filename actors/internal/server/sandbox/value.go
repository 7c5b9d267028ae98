package sandbox

import (
	"bytes"
	"errors"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/wasm/abi"
)

// typeName is the one type that holds the values of all modules: the name of the module's
// type, a space, and what its Save wrote. So a node keeps, copies and moves them without the module.
const typeName = "sandboxed"

var space = []byte{' '}

func (s *Service) valueType() plugins.Type {
	return plugins.Type{
		Name: typeName, Kind: rdb.Module, HasLabel: s.hasType,
		Label: labelOf,
		Save:  func(out *rdb.Encoder, v plugins.Value) { out.Bytes(v.Bytes()) },
		Load: func(in *rdb.Value, entry plugins.Entry) error {
			packed := in.Bytes()
			if name, _, found := bytes.Cut(packed, space); !found || !validName.Match(name) || string(name) == abi.StringType {
				return errors.New("the value of a sandboxed plugin names no type")
			}
			entry.SetBytes(packed)
			return nil
		},
	}
}

// labelOf returns the name of a value's type in its module.
func labelOf(v plugins.Value) string {
	name, _, _ := bytes.Cut(v.Bytes(), space)
	return string(name)
}

// show returns a key as the module gets to see it.
func (m *module) show(v plugins.Value) abi.Stored {
	stored := abi.Stored{Type: abi.Other, ExpiresAt: v.ExpiresAt()}
	switch typ := v.Type(); typ {
	case "":
		stored.Type = abi.None
	case abi.StringType:
		stored.Type, stored.Value = abi.String, v.Bytes()
	case typeName:
		packed := v.Bytes()
		for own, name := range m.Types {
			if end := len(name); end < len(packed) && packed[end] == ' ' && string(packed[:end]) == name {
				stored.Type, stored.Value = abi.FirstOwn+abi.Type(own), packed[end+1:]
				return stored
			}
		}
		stored.Value, _, _ = bytes.Cut(packed, space)
	default:
		stored.Value = []byte(typ)
	}
	return stored
}

func (m *module) store(c plugins.Call, entry plugins.Entry, change *abi.Change) {
	switch {
	case change.KeepsValue:
		entry.SetExpiry(change.ExpiresAt)
	case change.Type == abi.None:
		entry.Delete()
	case change.Type == abi.String:
		entry.Put(change.Value, change.ExpiresAt)
	default:
		name := m.Types[change.Type-abi.FirstOwn]
		entry.Put(append(append(append(c.Scratch(len(name)+1+len(change.Value)), name...), ' '), change.Value...), change.ExpiresAt)
	}
	for _, event := range change.Events {
		class := plugins.EventPlugin
		if event.Class == plugins.EventGeneric || event.Class == plugins.EventString {
			class = event.Class
		}
		entry.Changed(class, event.Name)
	}
}
