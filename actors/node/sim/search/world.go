package search

import (
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
)

// world is one state of the cluster.
type world struct {
	// nodes index space.nodes.
	nodes   [everyone]uint32
	delayed packet
	// links are by replica.
	links [holders]link
	// told is the longest log that a master has committed.
	told log
	// diverged tells that a master has committed a log that contradicts it.
	diverged bool
	left     Bounds
}

// link is a replication link whose master's end is up. Its last acknowledgement may outlive the replica's end.
type link struct {
	up, replicaUp bool
	// slow holds back the acknowledgement until an event of its own.
	slow   bool
	master id
	ack    int8
}

func (s *space) start(bounds Bounds) world {
	ballot, members := bus.Ballot{Node: nodeM.String()}, copies{1, 1, 1}
	if bounds.OneReplica {
		members[nodeB] = 0
	}
	register := bus.Register{Promised: ballot, Record: &bus.Record{
		Ballot: ballot, Version: 1, Master: nodeM.String(), Members: members.members(), Voters: []string{"m", "v", "w"},
	}}
	w := world{left: bounds}
	for self := range everyone {
		n := node{space: s, proposer: quorum.Proposer{Self: self.String(), Register: register}, facts: facts{self: self, master: self}}
		if self < holders {
			n.master, n.copyID, n.core = nodeM, 1, s.newCore
			n.reportFile()
		}
		if self == nodeM {
			n.proposer.Hear(nodeV.String(), register)
			n.lead()
			for _, replica := range []id{nodeA, nodeB}[:len(register.Record.Members)-1] {
				n.apply(event{kind: links, peer: replica, copyID: 1})
				w.links[replica] = link{up: true, replicaUp: true, master: nodeM}
			}
		}
		w.nodes[self] = s.number(n)
	}
	return w
}

// apply has an event happen to a node, and brings links and clients up to date.
func (s *space) apply(w *world, to id, e event) {
	w.nodes[to] = s.after(w.nodes[to], e)
	if to >= holders {
		return
	}
	for replica := range holders {
		switch l, n := &w.links[replica], s.nodes[w.nodes[replica]]; {
		case !l.up || !s.nodes[w.nodes[l.master]].feeds[replica]:
			*l = link{}
		case l.replicaUp && n.master == l.master:
			l.ack = max(l.ack, n.core.stored)
		default:
			l.replicaUp = false
		}
	}
	n := s.nodes[w.nodes[to]]
	w.noteCommitted(n)
	if l := w.links[to]; l.replicaUp && !l.slow {
		s.apply(w, l.master, event{kind: hearsAck, peer: to, number: l.ack})
	}
	// Only a crash could tell a slow disk from a slow network.
	if e, due := n.diskWork(); due && w.left.Crashes == 0 {
		s.apply(w, to, e)
	}
}
