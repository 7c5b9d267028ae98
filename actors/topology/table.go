package topology

import (
	"hash/crc32"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/news"
)

// table is the members, their slots and the epoch. Every part works on it, and it calls none.
type table struct {
	step

	me      *member
	members []*member // in a repeatable order, me included
	byID    map[string]*member
	silent  []*member // those with the flag Suspected
	foreign []*member // and with the flag Foreign
	// roster is a digest of the members' ids.
	roster       uint32
	bans         news.Bans
	currentEpoch uint64

	// none is the empty set, which all members without slots share.
	none *cluster.SlotSet
	// ranges are shared by the views, and are nil once a slot has changed hands.
	ranges      []cluster.Range
	moves       map[int]cluster.Move
	reservation reservation

	// view is the table as of the last Flush.
	view *cluster.View
	// These tell what the next Flush must renew: nodes.conf, the view, the lease, and what other nodes know.
	unsaved, unshown, leaseMoved bool
	announcement                 announcement
}

func (t *table) setShare(p *member, end time.Time) {
	p.share = end
	t.leaseMoved = t.leaseMoved || p.Votes() || p.MasterID == t.me.ID
}

// majority returns the latest time that a majority of the voters
// reach, where this node reaches any.
func (t *table) majority(of func(*member) time.Time) time.Time {
	always, times := t.me.created.Add(forever), make([]time.Time, 0, 16)
	for _, p := range t.members {
		if p == t.me && p.Votes() {
			times = append(times, always)
		} else if p.Votes() {
			times = append(times, of(p))
		}
	}
	if len(times) == 0 {
		return always
	}
	slices.SortFunc(times, time.Time.Compare)
	return times[(len(times)-1)/2]
}

func (t *table) add(id string, flags cluster.Flags) *member {
	p := &member{Node: cluster.Node{ID: id, ShardID: id, Flags: flags}, slots: t.none, claimed: t.none, created: t.now}
	t.members, t.byID[id] = append(t.members, p), p
	t.toggleInRoster(p)
	return p
}

func (t *table) makeMaster(p *member, epoch uint64) {
	p.demotedAt = time.Time{}
	if p.Is(cluster.Master) && p.ConfigEpoch == epoch {
		return
	}
	if p.Is(cluster.Replica) {
		t.env.Log.Info("a replica became a master", "node", p.ID, "epoch", epoch)
		p.Flags |= cluster.Replicated
	}
	p.Flags = p.Flags&^cluster.Replica | cluster.Master
	p.MasterID, p.ConfigEpoch = "", epoch
	t.currentEpoch = max(t.currentEpoch, epoch)
	t.changed()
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
		if p.OwnsSlots() {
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

func (t *table) votedAgainst(p *member) bool { return p.lastVote.MayBackLease(t.now, t.timeout()) }
