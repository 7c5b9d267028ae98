package topology

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

// profiles keeps what nodes tell of themselves for the planners, and finds out whose planners would decide alike.
type profiles struct {
	*table
	records *records
	role    *role
}

func (pr *profiles) learn(p *member, in *bus.Message) {
	if in.Extensions.Profile == nil {
		return
	}
	told := *in.Extensions.Profile
	if told.Layout != p.layout {
		p.layout = told.Layout
		pr.setFlag(p, cluster.Agrees, pr.agrees(p))
	}
	if told.Layout = 0; told != p.Profile {
		p.Profile, pr.unshown = told, true
	}
}

func (pr *profiles) agrees(p *member) bool { return pr.env.Config.Plans() && p.layout == pr.me.layout }

func (pr *profiles) review() {
	if own := pr.own(); own != pr.me.Profile {
		pr.me.Profile, pr.unshown = own, true
		pr.announce(everyone)
	}
	if !pr.unshown || !pr.env.Config.Plans() {
		return
	}
	pr.me.layout = pr.digest()
	for _, p := range pr.members {
		pr.setFlag(p, cluster.Agrees, pr.agrees(p))
	}
}

func (pr *profiles) own() bus.Profile {
	c := pr.env.Config
	own := bus.Profile{Shape: c.Shape, Place: bus.Place{Zone: c.Zone}, Shared: c.Shared}
	if !c.Plans() {
		return own
	}
	if own.Place.Host = pr.me.IP; !pr.role.leaving {
		own.Place.Priority = c.Priority
	}
	note := func(fact bus.State, holds bool) {
		if holds {
			own.State |= fact
		}
	}
	isMaster := pr.me.Is(cluster.Master)
	note(bus.HasKeys, isMaster && !pr.me.OwnsSlots() && pr.env.HasKeys())
	note(bus.Leaving, c.Leaving)
	note(bus.Moving, isMaster && len(pr.moves) > 0)
	note(bus.InSync, pr.records.standing() == msg.Member || c.AckNone && pr.role.marks()&bus.Unsynced == 0)
	l := &pr.role.leadership
	note(bus.NamesDead, slices.ContainsFunc(l.counted, pr.hasFailed) || !c.Standalone && slices.ContainsFunc(l.voters, pr.hasFailed))
	return own
}

// digest leaves out dead nodes without slots, of which a node that has restarted knows little.
// But until some node has slots it covers the whole roster, which is what keeps two nodes from founding.
func (pr *profiles) digest() (sum uint32) {
	var facts []byte
	formed := false
	for _, p := range pr.members {
		formed = formed || p.OwnsSlots()
		if p.Is(cluster.Handshake) || p.IsGone() && !p.OwnsSlots() {
			continue
		}
		facts = append(append(append(append(facts[:0], p.ID...), p.MasterID...), p.Place.Zone...), p.Place.Host...)
		for _, number := range []uint32{uint32(p.SlotCount), uint32(p.Flags & (cluster.Failed | cluster.NoFailover)), uint32(p.State),
			p.Place.Priority, p.Shape.Shards, p.Shape.Replicas, p.Shape.Databases} {
			facts = binary.BigEndian.AppendUint32(facts, number)
		}
		sum += crc32.ChecksumIEEE(facts)
	}
	if !formed {
		sum += pr.roster
	}
	return sum + uint32(pr.me.Shared)
}

func (pr *profiles) hasFailed(id string) bool {
	p := pr.known(id)
	return p != nil && p.IsGone()
}
