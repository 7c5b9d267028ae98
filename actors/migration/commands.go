package migration

import "github.com/troupekv/troupe/plugins"

func (m *Migration) clusterCommands() plugins.Command {
	return plugins.Command{Name: "cluster", Arity: -2, Subcommands: []plugins.Command{
		{Name: "awaitreplicas", Syntax: "milliseconds", Arity: 3, Flags: plugins.NoScript, Run: m.awaitReplicas,
			Summary: "Waits until every healthy replica has this connection's writes. MIGRATE sends it."},
	}}
}
