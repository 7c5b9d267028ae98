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

var (
	space      = []byte{' '}
	stringType = []byte(abi.StringType)
)

func (s *Service) valueType() plugins.Type {
	return plugins.Type{
		Name: typeName, Kind: rdb.Module, HasLabel: s.hasType,
		Label: func(v plugins.Value) string { return string(storedOf(v).Type) },
		Save:  func(out *rdb.Encoder, v plugins.Value) { out.Bytes(v.Bytes()) },
		Load: func(in *rdb.Value, entry plugins.Entry) error {
			packed := in.Bytes()
			if name, _, found := bytes.Cut(packed, space); !found || !validName.Match(name) || bytes.Equal(name, stringType) {
				return errors.New("the value of a sandboxed plugin names no type")
			}
			entry.SetBytes(packed)
			return nil
		},
	}
}

func storedOf(v plugins.Value) abi.Stored {
	stored := abi.Stored{ExpiresAt: v.ExpiresAt()}
	switch typ := v.Type(); typ {
	case typeName:
		stored.Type, stored.Value, _ = bytes.Cut(v.Bytes(), space)
	case abi.StringType:
		stored.Type, stored.Value = stringType, v.Bytes()
	default:
		stored.Type = []byte(typ)
	}
	return stored
}

func store(c plugins.Call, entry plugins.Entry, change abi.Change) {
	switch {
	case change.KeepsValue:
		entry.SetExpiry(change.ExpiresAt)
	case len(change.Type) == 0:
		entry.Delete()
	case bytes.Equal(change.Type, stringType):
		entry.Put(change.Value, change.ExpiresAt)
	default:
		entry.Put(append(append(append(c.Scratch(len(change.Type)+1+len(change.Value)), change.Type...), space...), change.Value...), change.ExpiresAt)
	}
	for _, event := range change.Events {
		class := plugins.EventPlugin
		if event.Class == plugins.EventGeneric || event.Class == plugins.EventString {
			class = event.Class
		}
		entry.Changed(class, event.Name)
	}
}
