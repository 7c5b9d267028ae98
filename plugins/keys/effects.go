package keys

import (
	"slices"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// Effects spells what a node does to keys by itself, such as expiring or importing
// them, as commands for its replicas and its append-only file. Every node uses it.
type Effects struct{}

// AppendDelete appends the command that deletes a key.
func (Effects) AppendDelete(stream, key []byte) []byte {
	return resp.AppendCommand(stream, []byte("DEL"), key)
}

// Delete makes the deletion of a key an effect of the call.
func (Effects) Delete(c plugins.Call, key []byte) { c.Effect("DEL").Bytes(key) }

// Expire returns the command that sets a key's expiry.
func (Effects) Expire(key []byte, at int64) *resp.Request {
	return new(resp.Request).Text("PEXPIREAT").Bytes(key).Int(at)
}

// Restore returns the command that stores a dumped value.
func (Effects) Restore(key, payload []byte, expiresAt int64) *resp.Request {
	return new(resp.Request).Text("RESTORE").Bytes(key).Int(expiresAt).Bytes(payload).Text("REPLACE", "ABSTTL")
}

// FlushAll returns the command that empties every database.
func (Effects) FlushAll() *resp.Request { return new(resp.Request).Text("FLUSHALL") }

// FlushDatabase returns the command that empties the selected one.
func (Effects) FlushDatabase() *resp.Request { return new(resp.Request).Text("FLUSHDB") }

// Swap returns the command that exchanges two databases.
func (Effects) Swap(database, other int) *resp.Request {
	return new(resp.Request).Text("SWAPDB").Int(int64(database)).Int(int64(other))
}

// Commands returns the commands that those effects use. A node without this plugin still has to replay them.
func (Effects) Commands() []plugins.Command {
	return slices.DeleteFunc(New().Manifest().Commands, func(c plugins.Command) bool {
		return !slices.Contains([]string{"del", "pexpireat", "restore", "flushall", "flushdb", "swapdb"}, c.Name)
	})
}
