package node

import (
	"github.com/troupekv/troupe/actors/internal/server/about"
	"github.com/troupekv/troupe/actors/internal/server/stats"
)

func (n *Node) newStats() *stats.Service {
	return stats.New(n.data.Counters, n.data.Commands, n.workers.Of("node"), n.sessions.Traffic)
}

func (n *Node) newAbout() about.Service {
	s := about.Service{Plugins: n.pluginNames}
	n.sessions.WriteModules = s.WritePlugins
	return s
}

func (n *Node) pluginNames() (names []string) {
	for _, p := range n.parts {
		if !p.builtin {
			names = append(names, p.manifest.Name)
		}
	}
	return names
}

// roleName is the node's role as Valkey's log spells it.
func (n *Node) roleName() string {
	if n.data != nil && n.data.View() != nil && n.data.IsReplica() {
		return "replica"
	}
	return "primary"
}
