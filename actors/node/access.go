package node

import (
	"github.com/troupekv/troupe/actors/internal/server/acl"
	"github.com/troupekv/troupe/actors/internal/server/clusterwide"
	"github.com/troupekv/troupe/actors/internal/server/sandbox"
)

func (n *Node) newACL() *acl.Service {
	service := acl.New(acl.Options{
		Commands: n.data.Commands, Databases: n.databases, Sessions: n.sessions.All,
		Subscriptions: n.hub.Subscriptions, Resolve: n.settings.dir.Resolve, AddToConfig: n.config.AddLines,
		Installs: func() bool { return n.sandbox.Enabled() },
	})
	n.sessions.Authenticator = service
	return service
}

func (n *Node) newClusterwide() *clusterwide.Service {
	return clusterwide.New(clusterwide.Options{
		Config: n.config, Users: n.acl, Workers: n.workers.Of("node/clusterwide"), Cluster: n.data.Current, Libraries: n.data.Types.LibrarySources,
		Path: func() string { return n.settings.dir.Resolve(n.clusterSettings.ConfigFile.Get() + ".clusterwide") },
		Tell: func(digest uint64) error { return n.control.TellShared(digest) },
	})
}

func (n *Node) newSandbox() *sandbox.Service {
	return sandbox.New(sandbox.Options{
		Data: n.data, Workers: n.workers.Of("node/plugins/sandbox"), Ledger: n.clusterwide, Intercept: n.intercept,
		Dir: func() string { return n.settings.dir.Resolve(n.clusterSettings.ConfigFile.Get() + ".plugins") },
	})
}
