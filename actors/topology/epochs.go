package topology

import "github.com/troupekv/troupe/actors/internal/cluster"

// bump takes a new highest epoch without an election.
func (m *Machine) bump(reason string) {
	m.currentEpoch++
	m.takeEpoch(reason)
}

func (m *Machine) takeEpoch(reason string) {
	m.me.ConfigEpoch = m.currentEpoch
	m.env.Log.Info("took a new config epoch", "epoch", m.currentEpoch, "reason", reason)
	m.changed()
	m.announce(everyone)
}

// mayBump reports whether this master can be sure that it has not been
// replaced. If it has, a new epoch would take its slots back from its successor.
func (m *Machine) mayBump() bool {
	return m.me.Is(cluster.Master) && !m.unsettled() && (!m.me.Votes() || m.now.Before(m.leaseEnd()))
}

// unsettled reports whether a replica may be taking this master's place, lease or no lease.
func (m *Machine) unsettled() bool { return m.recovery != nil || m.pause != nil }

// breakCollision parts two masters with one epoch: the lower id takes a new one.
func (m *Machine) breakCollision() {
	p := m.collision
	switch {
	case p == nil:
	case !p.Is(cluster.Master) || p.ConfigEpoch != m.me.ConfigEpoch || !m.me.Is(cluster.Master):
		m.collision = nil
	case m.mayBump():
		m.collision = nil
		m.bump("its epoch equals that of " + p.ID)
	}
}
