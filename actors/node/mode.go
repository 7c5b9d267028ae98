package node

import (
	"errors"
	"slices"
	"strings"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/server/sentinel"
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

// isAlone reports whether the node is a standalone one outside a shard, which has no bus.
func (n *Node) isAlone() bool { return n.isStandalone() && n.clusterSettings.Replicas.Get() == 0 }

// runsItself reports whether a planner decides on the cluster's shards.
func (n *Node) runsItself() bool { return n.clusterSettings.Shards.Get() > 0 }

// chooseMode follows the reading of the configuration.
func (n *Node) chooseMode() error {
	n.data.Slots.Databases = n.databases()
	settings := n.clusterSettings
	follows := settings.ReplicaOf.Get() != "" && !strings.EqualFold(settings.ReplicaOf.Get(), "no one")
	switch inShard := settings.Replicas.Get() > 0; {
	case n.runsItself() && n.isStandalone():
		return errors.New("cluster-shards cannot go with cluster-enabled no, which has just one shard; cluster-replicas alone forms that")
	case n.runsItself() && settings.Seeds.Get() == "":
		return errors.New("cluster-shards needs cluster-seeds, by which the nodes find each other")
	case follows && !n.isStandalone():
		return errors.New("replicaof needs cluster-enabled no; a member of a cluster takes CLUSTER REPLICATE")
	case inShard && !n.isStandalone() && !n.runsItself():
		return errors.New("cluster-replicas needs cluster-shards, or else cluster-enabled no")
	case inShard && follows:
		return errors.New("replicaof cannot go with cluster-replicas, under which the nodes choose their master")
	case inShard && settings.Seeds.Get() == "":
		return errors.New("cluster-replicas needs cluster-seeds, by which the nodes find each other")
	}
	return nil
}

// onlyInACluster has a standalone node refuse the commands by which clients would take it for a cluster.
func (n *Node) onlyInACluster(name string, _ plugins.Command, next plugins.Handler) plugins.Handler {
	subcommand, isCluster := strings.CutPrefix(name, "cluster|")
	if !isCluster && name != "clusterscan" && name != "asking" || subcommand == "keyslot" {
		return nil
	}
	repairsShard := slices.Contains([]string{"failover", "forget", "links", "myid"}, subcommand)
	return func(c plugins.Call) error {
		if c.Standalone() && (n.isAlone() || !repairsShard) {
			return plugins.Error(standalone.ErrNoCluster.Error())
		}
		return next(c)
	}
}

func (n *Node) transportName() string {
	if n.isAlone() {
		return "none"
	}
	return n.settings.transport.Get()
}

func (n *Node) newSentinel() *sentinel.Service {
	return sentinel.New(sentinel.Options{
		View: n.data.View, Sessions: n.sessions.All, Publish: func(channel, payload []byte) { n.hub.Deliver(channel, payload, false) },
		Ask:        func(command msg.Command) error { return n.control.Ask(n.life, command) },
		Report:     func() (*msg.Report, error) { return n.control.Report() },
		PrefersTLS: n.tls.Cluster.Get,
		Waits:      func() string { return n.control.Activity().Waits },
	})
}
