package topology

import (
	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/transport/bus"
)

// issueLinkKey returns the key with which a replica and this master prove their ids to each other.
func (m *Machine) issueLinkKey(p *member) cluster.LinkKey {
	if p.issuedKey == (cluster.LinkKey{}) {
		for i := range p.issuedKey {
			p.issuedKey[i] = byte(m.env.Rand.Uint32())
		}
		m.unshown = true
	}
	return p.issuedKey
}

func (m *Machine) learnLinkKey(master *member, e *bus.Extensions) {
	if key := cluster.LinkKey(e.LinkKey); key != (cluster.LinkKey{}) && key != master.receivedKey {
		master.receivedKey, m.unshown = key, true
	}
}
