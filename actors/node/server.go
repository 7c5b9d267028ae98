package node

import (
	"slices"

	"github.com/troupekv/troupe/actors/internal/server/config"
	"github.com/troupekv/troupe/plugins"
)

// serverManifest declares what concerns the node as a whole.
func (n *Node) serverManifest() plugins.Manifest {
	return plugins.Manifest{
		Name:     "server",
		Settings: slices.Concat(n.settings.keys(n.checkSecret), n.tls.Keys(), n.output.Keys(), n.service.Keys(), n.clusterSettings.Keys()),
		Commands: append(n.config.Commands(config.Hooks{ResetStats: n.resetStats, Inert: n.warnOfInertKey}), n.infoCommand(), n.data.Commands.Command()),
		Info:     n.infoSections(),
	}
}

// onResetStats has CONFIG RESETSTAT call fn. It belongs to the node's start.
func (n *Node) onResetStats(fn func()) { n.statResetters = append(n.statResetters, fn) }

func (n *Node) resetStats() {
	for _, reset := range n.statResetters {
		reset()
	}
}

func (n *Node) warnOfInertKey(name, reason string) {
	n.log.Warn("CONFIG SET has no effect on a key that does not apply to Troupe", "name", name, "reason", reason)
}
