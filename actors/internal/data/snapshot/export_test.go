package snapshot

import (
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/plugins"
)

const Lanes = lanes

func Freeze(item keyspace.Item, typ *plugins.Type) plugins.Frozen { return freeze(&stored{item, typ}) }
