package topology

import (
	"hash/crc32"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/transport/bus"
)

// member is all that this node knows of a node.
type member struct {
	cluster.Node
	// shown is the copy of Node in the last view, reused while it is still true.
	shown *cluster.Node

	// slots are those that the member owns. claimed are those that it last said
	// it owns; the rest stay its own only until another node claims them. Both
	// sets may be shared, and are replaced instead of changed.
	slots, claimed *cluster.SlotSet
	// abdicated is when a member that still owns slots said that it is a replica.
	abdicated time.Time
	gift      *gift

	out, in *link
	created time.Time
	// meet is set until the member is known to know this node.
	meet bool
	// reached is set from the member's answer until it is found gone, and gone from then until it answers.
	reached, gone   bool
	readsExtensions bool
	// warned is set from a logged fault of the member's link until its next answer.
	warned bool
	// rosterSent is the digest of the last whole roster sent to the member.
	rosterSent uint32

	heard, pingSent, pongReceived time.Time
	offset                        int64
	marks                         bus.Marks
	run, seq                      uint32
	// echoed is the sequence number of the last ping that the member answered, and
	// backed that of the last one that it answered with a promise.
	echoed, backed uint32
	// lastPing is that of the last ping sent on the present link.
	lastPing uint32
	// adoptedAt is that of the last packet before the member became this node's replica.
	adoptedAt uint32
	// paused tells that the member has stopped serving for a manual failover.
	paused bool
	// recordSent is the last record of this shard that the member was sent on the present link.
	recordSent *bus.Record
	// issuedKey is for the member as this node's replica, and receivedKey as its master.
	issuedKey, receivedKey cluster.LinkKey

	// share is when the member's part in this node's lease ends, and promised
	// when this node's part in the member's lease does.
	share, promised time.Time
	// informed is when the last ping that the member answered was sent.
	informed time.Time
	// votedAt is when this node voted for votedFor to replace the member.
	votedAt  time.Time
	votedFor string
}

func (p *member) healthy() bool { return !p.Is(cluster.Suspected | cluster.Failed) }

// held returns the slots that the member both owns and claims. Only these may
// be passed on under its epoch.
func (p *member) held() *cluster.SlotSet {
	if sameSlots(p.slots, p.claimed) {
		return p.slots
	}
	return p.slots.Intersect(p.claimed)
}

func (p *member) connected() bool { return p.out != nil && p.out.up }

func (m *Machine) add(id string, flags cluster.Flags) *member {
	p := &member{Node: cluster.Node{ID: id, ShardID: id, Flags: flags}, slots: m.none, claimed: m.none, created: m.now}
	m.members, m.byID[id] = append(m.members, p), p
	m.toggleInRoster(p)
	return p
}

func (m *Machine) remove(p *member) {
	m.hangUp(p.out)
	m.hangUp(p.in)
	m.setSuspected(p, false)
	m.setForeign(p, false)
	if p.Votes() {
		m.setSlots(p, m.none)
	}
	m.members = slices.DeleteFunc(m.members, func(q *member) bool { return q == p })
	delete(m.byID, p.ID)
	m.toggleInRoster(p)
}

func (m *Machine) toggleInRoster(p *member) {
	m.unshown = true
	if !p.Is(cluster.Handshake) {
		m.roster ^= crc32.ChecksumIEEE([]byte(p.ID))
		m.changed()
	}
}

// known returns the member with the given id, unless that is a handshake's placeholder.
func (m *Machine) known(id string) *member {
	if p := m.byID[id]; p != nil && !p.Is(cluster.Handshake) {
		return p
	}
	return nil
}

// peer is known for any node but this one.
func (m *Machine) peer(id string) *member {
	if id == m.me.ID {
		return nil
	}
	return m.known(id)
}

// shardMaster returns the member's master if it has a known one, and else the member.
func (m *Machine) shardMaster(p *member) *member {
	if master := m.known(p.MasterID); master != nil {
		return master
	}
	return p
}

func (m *Machine) replicasOf(master *member) (replicas []*member) {
	for _, p := range m.members {
		if p.MasterID == master.ID {
			replicas = append(replicas, p)
		}
	}
	return replicas
}

func (m *Machine) countVoters(such func(*member) bool) (count int) {
	for _, p := range m.members {
		if p.Votes() && such(p) {
			count++
		}
	}
	return count
}

func anyMember(*member) bool { return true }

// setFlag reports whether it changed the flag.
func (m *Machine) setFlag(p *member, flag cluster.Flags, on bool) bool {
	if p.Is(flag) == on {
		return false
	}
	p.Flags ^= flag
	m.unshown = true
	return true
}

// setSlots gives the member exactly these slots.
func (m *Machine) setSlots(p *member, slots *cluster.SlotSet) {
	m.ranges = nil
	if p.slots, p.SlotCount = slots, slots.Len(); p.SlotCount == 0 {
		p.slots = m.none
	}
	if p == m.me {
		p.claimed = p.slots
	}
	m.changed()
}

// give moves slots from whoever owns them to the member, or to nobody if it is nil.
func (m *Machine) give(slots *cluster.SlotSet, to *member) {
	for _, p := range m.members {
		if p != to && p.Votes() && p.slots.Overlaps(slots) {
			m.setSlots(p, p.slots.Minus(slots))
		}
	}
	if to != nil {
		to.claimed = to.claimed.Union(slots)
		m.setSlots(to, to.slots.Union(slots))
	}
}

// setClaimed notes what the member says that it owns. Which of its slots it has
// let go is saved, or after a restart this node would vouch for a claim on them.
func (m *Machine) setClaimed(p *member, claimed *cluster.SlotSet) {
	if !sameSlots(p.claimed, claimed) && !sameSlots(p.slots.Minus(p.claimed), p.slots.Minus(claimed)) {
		m.unsaved = true
	}
	p.claimed = claimed
}

func (m *Machine) owner(slot int) *member {
	for _, p := range m.members {
		if p.slots.Has(slot) {
			return p
		}
	}
	return nil
}

func oneSlot(slot int) *cluster.SlotSet {
	set := new(cluster.SlotSet)
	set.Add(slot)
	return set
}

func sameSlots(a, b *cluster.SlotSet) bool { return a == b || *a == *b }
