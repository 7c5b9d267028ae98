package clients

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/setting"
)

// Permit is a key such as enable-debug-command, which allows something to no client, to all, or to local ones.
type Permit struct{ *setting.Enum }

// NewPermit returns one that allows nobody.
func NewPermit() Permit { return Permit{setting.NewEnum("no", "no", "yes", "local")} }

// Allows reports whether a client may, given what IsLocal says of it.
func (p Permit) Allows(isLocal bool) bool {
	who := p.Get()
	return who == "yes" || who == "local" && isLocal
}

// IsLocal reports whether a client is a connection that came over loopback or a Unix socket.
func IsLocal(client plugins.Client) bool {
	conn, ok := client.(Conn)
	return ok && conn.IsLocal()
}
