package node

import "github.com/troupekv/troupe/actors/internal/server/acl"

func (n *Node) newACL() *acl.Service {
	service := acl.New(acl.Options{
		Commands: n.data.Commands, Databases: n.databases, Sessions: n.sessions.All,
		Subscriptions: n.hub.Subscriptions, Resolve: n.settings.dir.Resolve, AddToConfig: n.config.AddLines,
	})
	n.sessions.Authenticator = service
	return service
}
