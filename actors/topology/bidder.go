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

// bidder settles who owns slots whose handover broke off. The two ends of such a move
// may each hold a claim that nobody has heard of. A bid is a round of Paxos with epochs as its ballots.
//
// The bidder reserves an epoch by making it the current one, and claims its slots
// under it only once a majority has saved that. Each step needs the backing of a
// majority of the shards, which no node gives if it knows of a newer claim, and fails
// if an answer shows a higher epoch. So a lower bid cannot succeed afterwards, and a
// higher one hears of this claim before it makes its own.
type bidder struct {
	*table
	network *network
	records *records
	role    *role
	sender  *sender
	epochs  *epochs

	bid *bid
}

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

func (bi *bidder) begin(replyTo chan<- msg.Result) {
	switch {
	case bi.bid != nil:
		bi.reply(replyTo, msg.Result{Err: errBidding})
	case !bi.epochs.mayBid():
		bi.reply(replyTo, msg.Result{Err: errReplaceable})
	default:
		bi.currentEpoch = bi.ownEpochAbove(bi.currentEpoch + msg.BidMargin)
		bi.changed()
		bi.bid = &bid{replyTo: replyTo, epoch: bi.currentEpoch, seq: bi.network.seq, until: bi.now.Add(bi.timeout())}
	}
}

// ownEpochAbove returns an epoch that no other shard would bid.
func (bi *bidder) ownEpochAbove(floor uint64) uint64 {
	shards := slices.Sorted(maps.Keys(bi.shardMasters()))
	count, rank := uint64(len(shards)), uint64(slices.Index(shards, bi.me.ShardID))
	return floor + 1 + (rank+count-(floor+1)%count)%count
}

func (bi *bidder) review() {
	for b := bi.bid; bi.bid != nil; b.step++ {
		backers, shards := bi.countBackers(b)
		switch late := !bi.now.Before(b.until); {
		case bi.me.Is(cluster.Replica) || bi.role.unsettled():
			bi.end(errReplaceable)
		case b.step == outlasting && (late || backers == shards):
			bi.end(nil)
		case b.step != outlasting && bi.currentEpoch != b.epoch:
			bi.end(errOutbid)
		case late:
			bi.end(errUnbacked)
		case b.step == outlasting || backers <= shards/2:
			bi.out.WakeBy(b.until)
			return
		case b.step == reserving:
			bi.epochs.take("the other end of a slot move may hold a claim that nobody has heard of")
			b.seq = bi.network.seq
		}
		b.until = bi.now.Add(bi.timeout())
	}
}

// countBackers counts the shards that back the step.
func (bi *bidder) countBackers(b *bid) (backers, shards int) {
	masters := bi.shardMasters()
	for _, p := range bi.members {
		if masters[p.ShardID] == p && (p == bi.me || bi.shardBacks(p, b.seq)) {
			backers++
		}
	}
	return backers, len(masters)
}

// shardBacks reports whether a master, and every replica that could take its place, has backed a
// ping after packet seq. It asks those that have not. A master's word alone would let it back
// one end of a move, while a successor of which it has not heard backs the other.
func (bi *bidder) shardBacks(master *member, seq uint32) bool {
	bi.sender.pingAfter(master, seq)
	backs := master.backedAfter(seq) && master.marks&(bus.Recovering|bus.Dropping) == 0
	if record := bi.records.guarding(master); record != nil {
		for _, named := range record.Members {
			p := bi.peer(named.Node)
			if p != nil {
				bi.sender.pingAfter(p, seq)
			}
			backs = backs && p != nil && p.backedAfter(seq)
		}
	}
	return backs
}

func (bi *bidder) end(err error) {
	bi.reply(bi.bid.replyTo, msg.Result{Err: err})
	bi.bid = nil
}
