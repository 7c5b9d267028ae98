package topology

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

// When the two ends of a slot move lose each other in the handover, each may
// hold a claim that nobody has heard of. A bid settles that as a round of Paxos
// would, with epochs as its ballots.
//
// The bidder reserves an epoch by making it the current one, and claims its slots
// under it only once a majority has saved that. Each step needs the backing of a
// majority of the shards, which no node gives if it knows of a newer claim, and fails
// if an answer shows a higher epoch. So a lower bid cannot succeed afterwards, and a
// higher one hears of this claim before it makes its own.

type bidStep int

const (
	reserving bidStep = iota
	claiming
	// outlasting waits for the end of a lease under which the other end may still serve reads.
	outlasting
)

type bid struct {
	replyTo chan<- msg.Result
	step    bidStep
	epoch   uint64
	// seq is the sequence number of the last packet before the step, and until is when the step ends.
	seq   uint32
	until time.Time
}

var (
	errBidding  = errors.New("TRYAGAIN This node is making a bid already")
	errOutbid   = errors.New("TRYAGAIN Another node has taken a higher epoch")
	errUnbacked = errors.New("CLUSTERDOWN No majority of the masters backs this node's slots")
)

func (m *Machine) beginBid(replyTo chan<- msg.Result) {
	switch {
	case m.bid != nil:
		m.reply(replyTo, msg.Result{Err: errBidding})
	case !m.mayBump():
		m.reply(replyTo, msg.Result{Err: errReplaceable})
	default:
		m.currentEpoch = m.ownEpochAbove(m.currentEpoch + msg.BidMargin)
		m.changed()
		m.bid = &bid{replyTo: replyTo, epoch: m.currentEpoch, seq: m.seq, until: m.now.Add(m.timeout())}
	}
}

// ownEpochAbove returns an epoch that no other shard would bid.
func (m *Machine) ownEpochAbove(floor uint64) uint64 {
	shards := slices.Sorted(maps.Keys(m.shardMasters()))
	count, rank := uint64(len(shards)), uint64(slices.Index(shards, m.me.ShardID))
	return floor + 1 + (rank+count-(floor+1)%count)%count
}

func (m *Machine) reviewBid() {
	for b := m.bid; m.bid != nil; b.step++ {
		backers, shards := m.countBackers(b)
		switch late := !m.now.Before(b.until); {
		case m.me.Is(cluster.Replica) || m.unsettled():
			m.endBid(errReplaceable)
		case b.step == outlasting && (late || backers == shards):
			m.endBid(nil)
		case b.step != outlasting && m.currentEpoch != b.epoch:
			m.endBid(errOutbid)
		case late:
			m.endBid(errUnbacked)
		case b.step == outlasting || backers <= shards/2:
			m.out.WakeBy(b.until)
			return
		case b.step == reserving:
			m.takeEpoch("the other end of a slot move may hold a claim that nobody has heard of")
			b.seq = m.seq
		}
		b.until = m.now.Add(m.timeout())
	}
}

// countBackers counts the shards that back the step.
func (m *Machine) countBackers(b *bid) (backers, shards int) {
	masters := m.shardMasters()
	for _, p := range m.members {
		if masters[p.ShardID] == p && (p == m.me || m.shardBacks(p, b.seq)) {
			backers++
		}
	}
	return backers, len(masters)
}

// shardBacks reports whether a master, and every replica that could take its place, has backed a
// ping after packet seq. It asks those that have not. A master's word alone would let it back
// one end of a move, while a successor of which it has not heard backs the other.
func (m *Machine) shardBacks(master *member, seq uint32) bool {
	m.pingAfter(master, seq)
	backs := master.backedAfter(seq) && master.marks&(bus.Recovering|bus.Dropping) == 0
	if record := m.guardingRecord(master); record != nil {
		for _, named := range record.Members {
			p := m.peer(named.Node)
			if p != nil {
				m.pingAfter(p, seq)
			}
			backs = backs && p != nil && p.backedAfter(seq)
		}
	}
	return backs
}

func (m *Machine) endBid(err error) {
	m.reply(m.bid.replyTo, msg.Result{Err: err})
	m.bid = nil
}
