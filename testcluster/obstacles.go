package testcluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/troupekv/troupe/plugins/health"
	"github.com/troupekv/troupe/transport/nodelist"
)

// obstacle returns what keeps the cluster from settling until the test acts. In doubt it returns nil.
func (c *Cluster) obstacle() error {
	nodes := c.reachable()
	for _, n := range nodes {
		if peer := n.unreachedSuspect(nodes); peer != nil {
			return fmt.Errorf("nodes %s and %s are cut off from each other", n.addr, peer.addr)
		}
	}
	if len(nodes) == 0 || len(nodes) == len(c.Nodes()) || c.hasOutsideHelp(nodes) {
		return nil
	}
	side := survivors{nodes, map[string]health.Report{}}
	for _, n := range nodes {
		side.reports[n.id] = health.ReportOf(n.info("replication"))
	}
	// One node's view may be old, so all must see an obstacle.
	var cause error
	for _, n := range nodes {
		if cause = side.obstacleSeenBy(n); cause == nil {
			break
		}
	}
	return cmp.Or(cause, side.missingCopy())
}

// unreachedSuspect returns a peer that the node suspects, and cannot hear from because of a Cut.
func (n *Node) unreachedSuspect(peers []*Node) *Node {
	for _, peer := range peers {
		if n.cluster.links.blocked(n.addr, peer.addr) != nil {
			if members, _ := n.members(); members[peer.id].Is("fail?") || members[peer.id].Is("fail") {
				return peer
			}
		}
	}
	return nil
}

// hasOutsideHelp reports whether another node reaches one of these, and so may still vote.
func (c *Cluster) hasOutsideHelp(nodes []*Node) bool {
	return slices.ContainsFunc(c.Nodes(), func(other *Node) bool {
		reaches := func(n *Node) bool { return c.links.blocked(n.addr, other.addr) == nil }
		return other.running.Load() != nil && !slices.Contains(nodes, other) && slices.ContainsFunc(nodes, reaches)
	})
}

// survivors are the nodes that have to settle without the others.
type survivors struct {
	nodes   []*Node
	reports map[string]health.Report
}

func (s survivors) has(id string) bool {
	_, found := s.reports[id]
	return found
}

func (s survivors) waitsForOthers(report health.Report) bool {
	return len(report.WaitingFor) > 0 && !slices.ContainsFunc(report.WaitingFor, s.has)
}

func (s survivors) obstacleSeenBy(n *Node) error {
	if n.cluster.options.Standalone {
		return s.shardObstacleSeenBy(n)
	}
	members, _ := n.members()
	var masters, gone int
	for _, m := range members {
		if len(m.Slots) == 0 {
			continue
		}
		if masters++; s.has(m.ID) {
			continue
		}
		if gone++; s.movedSlotsWith(m.ID) {
			return nil
		}
		if !slices.ContainsFunc(s.nodes, func(heir *Node) bool { return s.mayReplace(members[heir.id], m, members) }) {
			return fmt.Errorf("master %s:%d is gone, and has no replica that may take over", m.IP, m.Port)
		}
	}
	if gone > 0 && 2*gone >= masters {
		return fmt.Errorf("a failover needs a majority of the masters, and %d of %d are gone", gone, masters)
	}
	return nil
}

func (s survivors) shardObstacleSeenBy(n *Node) error {
	if master, _ := n.masterID(); master == "" || s.has(master) {
		return nil
	}
	if len(s.nodes) == 1 {
		return errors.New("the master is gone, and one node is no majority for a failover")
	}
	if report := s.reports[n.id]; s.waitsForOthers(report) && (!report.InSync || strings.Contains(report.Reason, "majority")) {
		return errors.New(report.Reason)
	}
	return nil
}

func (s survivors) mayReplace(heir, gone nodelist.Node, members map[string]nodelist.Node) bool {
	// A replica of a node without slots may have yet to follow that node's successor.
	follows := heir.Master == gone.ID || heir.Master != "" && len(members[heir.Master].Slots) == 0
	report := s.reports[heir.ID]
	return follows && !heir.Is("nofailover") && (report.InSync || report.Promise != health.Waiting)
}

// movedSlotsWith allows for an atomic move, whose slots may still change hands without that end.
func (s survivors) movedSlotsWith(id string) bool {
	return slices.ContainsFunc(s.nodes, func(n *Node) bool {
		return strings.Contains(fmt.Sprint(n.Do("CLUSTER", "GETSLOTMIGRATIONS")), id)
	})
}

// missingCopy finds a master that restarted without its data, and waits for copies that are gone.
func (s survivors) missingCopy() error {
	for _, n := range s.nodes {
		report := s.reports[n.id]
		forgetsInTime := n.setting("cluster-forget-after") != ""
		if strings.Contains(report.Reason, "may lack writes") && s.waitsForOthers(report) && !forgetsInTime {
			return fmt.Errorf("node %s waits for %s: %s", n.addr, strings.Join(report.WaitingFor, ", "), report.Reason)
		}
	}
	return nil
}
