package topology

import (
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

// health sets and clears the flags PFAIL and FAIL, as the failure actor proposes and as peers tell.
type health struct {
	*table
	sender *sender
}

func (h *health) suspect(in msg.Suspect) {
	if p := h.peer(in.Peer); p != nil && !p.heard.After(in.Since) && h.setSuspected(p, true) {
		h.env.Log.Warn("suspects a node", "node", p.ID, "name", p.Name, "reason", in.Reason)
	}
}

// setSuspected reports whether the flag changed. If so, those who decide hear
// of it at once, and a suspected master's replicas exchange their offsets.
func (h *health) setSuspected(p *member, on bool) bool {
	if !h.setFlag(p, cluster.Suspected, on) {
		return false
	}
	if on {
		h.silent = append(h.silent, p)
	} else {
		h.silent = slices.DeleteFunc(h.silent, func(q *member) bool { return q == p })
		h.announcement.about = append(h.announcement.about, p)
	}
	if h.me.Votes() && on {
		h.announce(electors)
	} else if h.me.Votes() {
		h.announce(everyone) // gossip may have carried the report anywhere
	}
	if p.ID == h.me.MasterID {
		h.announce(myShard)
	}
	return true
}

func (h *health) confirmFailure(in msg.MarkFailed) {
	p := h.peer(in.Peer)
	if p == nil || !h.markFailed(p) {
		return
	}
	h.env.Log.Warn("marked a node as failed", "node", p.ID, "name", p.Name, "reason", "a majority of masters report it", "reports", in.Reports)
	if p.Is(cluster.Suspected) {
		h.sender.broadcastFail(p)
	}
}

func (h *health) receiveFail(from *member, about string) {
	p := h.peer(about)
	if p == nil {
		return
	}
	if p == from {
		p.promised = time.Time{} // it has no lease to protect
	}
	if h.markFailed(p) {
		h.env.Log.Warn("marked a node as failed", "node", p.ID, "name", p.Name, "reason", "told by "+from.ID)
	}
}

func (h *health) markFailed(p *member) bool {
	if !h.setFlag(p, cluster.Failed, true) {
		return false
	}
	if p.ID == h.me.MasterID {
		h.announce(myShard)
	}
	if p.connected() && p.pingSent.IsZero() {
		h.sender.ping(p) // only a later answer can clear the flag
	}
	return true
}

func (h *health) clearFailure(in msg.ClearFailed) {
	if p := h.peer(in.Peer); p != nil && !p.Is(cluster.Suspected) && h.setFlag(p, cluster.Failed, false) {
		h.env.Log.Info("a failed node is back", "node", p.ID, "name", p.Name, "reason", in.Reason)
	}
}
