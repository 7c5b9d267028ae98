package node

import (
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/actors/migration"
)

func (n *Node) newMigration() *migration.Migration {
	return migration.New(migration.Options{
		Data: n.data, Logger: n.log.Named("migration"), Workers: n.workers.Of("node/migration"),
		Control:     func() migration.Control { return n.control },
		NodeTimeout: n.clusterSettings.Timeout,
		Dial:        n.dial, PeerAddr: n.peerAddr, Login: n.replication.Login, Users: n.acl,
		AwaitHealthy: n.replication.AwaitHealthy,
		LagLimit:     func() int64 { return n.sessions.OutputLimit(clients.Replica).Hard },
	})
}
