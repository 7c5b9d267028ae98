package zset

import (
	"slices"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// effectSize is the most elements in one replicated ZADD.
const effectSize = 1024

// ReplicateStore replicates the result of a Store, for a command that a replica
// might not repeat. It comes first, since storing may overwrite the elements' members.
func ReplicateStore(c plugins.Call, key []byte, elements []Element) {
	if c.Overwrite(key, TypeName).Exists() {
		c.Effect("DEL").Bytes(key)
	}
	for chunk := range slices.Chunk(elements, effectSize) {
		AddToEffect(c.Effect("ZADD").Bytes(key), chunk)
	}
}

// AddToEffect appends elements to a ZADD.
func AddToEffect(zadd *resp.Request, elements []Element) {
	for _, e := range elements {
		zadd.Float(e.Score).Bytes(e.Member)
	}
}
