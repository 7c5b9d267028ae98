package node

import (
	"github.com/troupekv/troupe/actors/migration"
	"github.com/troupekv/troupe/actors/session"
)

func (n *Node) newMigration() *migration.Migration {
	return migration.New(migration.Options{
		Engine: n.engine, Logger: n.log.Named("migration"),
		Control:     func() migration.Control { return n.control },
		NodeTimeout: n.clusterSettings.Timeout,
		Dial:        n.dial, PeerAddr: n.peerAddr, Login: n.replication.Login, Users: n.acl,
		AwaitHealthy: n.replication.AwaitHealthy,
		LagLimit:     func() int64 { return n.sessions.OutputLimit(session.Replica).Hard },
	})
}
