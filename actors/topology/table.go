package topology

import (
	"hash/crc32"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
)

// table is the members, their slots and the epoch. It knows no clock, link or rule of the protocol.
type table struct {
	me      *member
	members []*member // in a repeatable order, me included
	byID    map[string]*member
	silent  []*member // those with the flag Suspected
	foreign []*member // and with the flag Foreign
	// roster is a digest of the members' ids.
	roster       uint32
	currentEpoch uint64

	// none is the empty set, which all members without slots share.
	none *cluster.SlotSet
	// ranges are shared by the views, and are nil once a slot has changed hands.
	ranges      []cluster.Range
	moves       map[int]cluster.Move
	reservation reservation

	// unsaved and unshown tell that nodes.conf and the view are out of date.
	unsaved, unshown bool
}

func newTable() table {
	return table{byID: map[string]*member{}, none: new(cluster.SlotSet), moves: map[int]cluster.Move{}}
}

// changed marks a change that must reach both nodes.conf and the view.
func (t *table) changed() { t.unsaved, t.unshown = true, true }

func (t *table) toggleInRoster(p *member) {
	t.unshown = true
	if !p.Is(cluster.Handshake) {
		t.roster ^= crc32.ChecksumIEEE([]byte(p.ID))
		t.changed()
	}
}

// known returns the member with the given id, unless that is a handshake's placeholder.
func (t *table) known(id string) *member {
	if p := t.byID[id]; p != nil && !p.Is(cluster.Handshake) {
		return p
	}
	return nil
}

// peer is known for any node but this one.
func (t *table) peer(id string) *member {
	if id == t.me.ID {
		return nil
	}
	return t.known(id)
}

// shardMaster returns the member's master if it has a known one, and else the member.
func (t *table) shardMaster(p *member) *member {
	if master := t.known(p.MasterID); master != nil {
		return master
	}
	return p
}

func (t *table) replicasOf(master *member) (replicas []*member) {
	for _, p := range t.members {
		if p.MasterID == master.ID {
			replicas = append(replicas, p)
		}
	}
	return replicas
}

func (t *table) countVoters(such func(*member) bool) (count int) {
	for _, p := range t.members {
		if p.Votes() && such(p) {
			count++
		}
	}
	return count
}

func anyMember(*member) bool { return true }

// setFlag reports whether it changed the flag.
func (t *table) setFlag(p *member, flag cluster.Flags, on bool) bool {
	if p.Is(flag) == on {
		return false
	}
	p.Flags ^= flag
	t.unshown = true
	return true
}

func (t *table) setForeign(p *member, on bool) {
	if !t.setFlag(p, cluster.Foreign, on) {
		return
	}
	if t.changed(); on {
		t.foreign = append(t.foreign, p)
	} else {
		t.foreign = slices.DeleteFunc(t.foreign, func(q *member) bool { return q == p })
	}
}

// foreignVoter returns a master with slots that keeps no records, or nil. Such
// a master votes for any replica, so no shard can rely on its in-sync set.
func (t *table) foreignVoter() *member {
	for _, p := range t.foreign {
		if p.Votes() {
			return p
		}
	}
	return nil
}

func (t *table) inShard(id, shard string) bool {
	master := t.known(id)
	return master != nil && master.ShardID == shard
}

func (t *table) inheritShards() {
	for _, p := range t.members {
		if master := t.shardMaster(p); master != p {
			p.ShardID = master.ShardID
			master.Flags |= cluster.Replicated
		}
	}
}

// shardMasters returns one master of each shard. Those without slots count
// too, since the two ends of a move differ on who has slots.
func (t *table) shardMasters() map[string]*member {
	masters := map[string]*member{t.me.ShardID: t.me}
	for _, p := range t.members {
		other := masters[p.ShardID]
		if p.Is(cluster.Master) && !p.Is(cluster.Handshake) && (other == nil || other != t.me && p.ConfigEpoch > other.ConfigEpoch) {
			masters[p.ShardID] = p
		}
	}
	return masters
}

// setSlots gives the member exactly these slots.
func (t *table) setSlots(p *member, slots *cluster.SlotSet) {
	t.ranges = nil
	if p.slots, p.SlotCount = slots, slots.Len(); p.SlotCount == 0 {
		p.slots = t.none
	}
	if p == t.me {
		p.claimed = p.slots
	}
	t.changed()
}

// give moves slots from whoever owns them to the member, or to nobody if it is nil.
func (t *table) give(slots *cluster.SlotSet, to *member) {
	for _, p := range t.members {
		if p != to && p.Votes() && p.slots.Overlaps(slots) {
			t.setSlots(p, p.slots.Minus(slots))
		}
	}
	if to != nil {
		to.claimed = to.claimed.Union(slots)
		t.setSlots(to, to.slots.Union(slots))
	}
}

// setClaimed notes what the member says that it owns. Which of its slots it has
// let go is saved, or after a restart this node would vouch for a claim on them.
func (t *table) setClaimed(p *member, claimed *cluster.SlotSet) {
	if !sameSlots(p.claimed, claimed) && !sameSlots(p.slots.Minus(p.claimed), p.slots.Minus(claimed)) {
		t.unsaved = true
	}
	p.claimed = claimed
}

func (t *table) owner(slot int) *member {
	for _, p := range t.members {
		if p.slots.Has(slot) {
			return p
		}
	}
	return nil
}

func (t *table) owned() *cluster.SlotSet {
	all := t.none
	for _, p := range t.members {
		if p.Votes() {
			all = all.Union(p.slots)
		}
	}
	return all
}

func (t *table) sortedRanges() []cluster.Range {
	if t.ranges != nil {
		return t.ranges
	}
	for _, p := range t.members {
		if p.Votes() {
			for first, last := range p.slots.Runs() {
				t.ranges = append(t.ranges, cluster.Range{First: first, Last: last, Owner: p.ID})
			}
		}
	}
	slices.SortFunc(t.ranges, func(a, b cluster.Range) int { return a.First - b.First })
	return t.ranges
}

func oneSlot(slot int) *cluster.SlotSet {
	set := new(cluster.SlotSet)
	set.Add(slot)
	return set
}

func sameSlots(a, b *cluster.SlotSet) bool { return a == b || *a == *b }
