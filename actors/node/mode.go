package node

import (
	"errors"
	"strings"

	"github.com/troupekv/troupe/actors/standalone"
	"github.com/troupekv/troupe/plugins"
)

func (n *Node) isStandalone() bool { return !n.clusterSettings.Enabled.Get() }

func (n *Node) databases() int {
	if n.isStandalone() {
		return int(n.settings.databases.Get())
	}
	return int(n.settings.clusterDatabases.Get())
}

// chooseMode follows the reading of the configuration.
func (n *Node) chooseMode() error {
	n.data.Slots.Databases = n.databases()
	if master := n.clusterSettings.ReplicaOf.Get(); !n.isStandalone() && master != "" && !strings.EqualFold(master, "no one") {
		return errors.New("replicaof needs cluster-enabled no; a member of a cluster takes CLUSTER REPLICATE")
	}
	return nil
}

// onlyInACluster has a standalone node refuse the commands that concern a cluster.
func onlyInACluster(name string, _ plugins.Command, next plugins.Handler) plugins.Handler {
	if !strings.HasPrefix(name, "cluster|") && name != "clusterscan" && name != "asking" || name == "cluster|keyslot" {
		return nil
	}
	return func(c plugins.Call) error {
		if c.Standalone() {
			return plugins.Error(standalone.ErrNoCluster.Error())
		}
		return next(c)
	}
}

func (n *Node) transportName() string {
	if n.isStandalone() {
		return "none"
	}
	return n.settings.transport.Get()
}
