package topology

import (
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

func (m *Machine) suspect(in msg.Suspect) {
	if p := m.peer(in.Peer); p != nil && !p.heard.After(in.Since) && m.setSuspected(p, true) {
		m.env.Log.Warn("suspects a node", "node", p.ID, "name", p.Name, "reason", in.Reason)
	}
}

// setSuspected reports whether the flag changed. If so, those who decide hear
// of it at once, and a suspected master's replicas exchange their offsets.
func (m *Machine) setSuspected(p *member, on bool) bool {
	if !m.setFlag(p, cluster.Suspected, on) {
		return false
	}
	if on {
		m.silent = append(m.silent, p)
	} else {
		m.silent = slices.DeleteFunc(m.silent, func(q *member) bool { return q == p })
		m.announcement.about = append(m.announcement.about, p)
	}
	if m.me.Votes() && on {
		m.announce(electors)
	} else if m.me.Votes() {
		m.announce(everyone) // gossip may have carried the report anywhere
	}
	if p.ID == m.me.MasterID {
		m.announce(myShard)
	}
	return true
}

func (m *Machine) confirmFailure(in msg.MarkFailed) {
	p := m.peer(in.Peer)
	if p == nil || !m.markFailed(p) {
		return
	}
	m.env.Log.Warn("marked a node as failed", "node", p.ID, "name", p.Name, "reason", "a majority of masters report it", "reports", in.Reports)
	if p.Is(cluster.Suspected) {
		m.broadcastFail(p)
	}
}

func (m *Machine) broadcastFail(p *member) {
	packet := m.packet(bus.Fail)
	packet.About = p.ID
	m.broadcast(packet)
}

func (m *Machine) receiveFail(from *member, about string) {
	p := m.peer(about)
	if p == nil {
		return
	}
	if p == from {
		p.promised = time.Time{} // it has no lease to protect
	}
	if m.markFailed(p) {
		m.env.Log.Warn("marked a node as failed", "node", p.ID, "name", p.Name, "reason", "told by "+from.ID)
	}
}

func (m *Machine) markFailed(p *member) bool {
	if !m.setFlag(p, cluster.Failed, true) {
		return false
	}
	if p.ID == m.me.MasterID {
		m.announce(myShard)
	}
	if p.connected() && p.pingSent.IsZero() {
		m.ping(p) // only a later answer can clear the flag
	}
	return true
}

func (m *Machine) clearFailure(in msg.ClearFailed) {
	if p := m.peer(in.Peer); p != nil && !p.Is(cluster.Suspected) && m.setFlag(p, cluster.Failed, false) {
		m.env.Log.Info("a failed node is back", "node", p.ID, "name", p.Name, "reason", in.Reason)
	}
}
