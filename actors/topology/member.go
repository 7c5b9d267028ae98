package topology

import (
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/vote"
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
	// demotedAt is when a member that still owns slots said that it is a replica.
	demotedAt  time.Time
	assignment *assignment

	out, in *link
	created time.Time
	// meet is set until the member is known to know this node.
	meet bool
	// reached is set from the member's answer until it is found gone, and gone from then until it answers.
	reached, gone                       bool
	readsExtensions, readsClientAddress bool
	// warned is set from a logged fault of the member's link until its next answer.
	warned bool
	// roster is the digest of the ids that the member knows, and rosterSent that of the last whole roster sent to it.
	roster, rosterSent uint32

	heard, pingSent, pongReceived time.Time
	offset                        int64
	marks                         bus.Marks
	// layout is the digest in its last profile.
	layout   uint32
	run, seq uint32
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
	// lastVote is this node's last vote to replace the member.
	lastVote vote.Cast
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

func (p *member) unsynced() bool {
	if p.Is(cluster.Troupe) {
		return p.marks&bus.Unsynced != 0
	}
	return p.Is(cluster.Replica) && p.offset == 0
}

// echoedAfter reports whether the member has answered a ping that left after packet seq. It has then saved what that ping said.
func (p *member) echoedAfter(seq uint32) bool { return p.echoed != 0 && int32(p.echoed-seq) > 0 }

// backedAfter is echoedAfter for an answer that came with a promise.
func (p *member) backedAfter(seq uint32) bool { return p.backed != 0 && int32(p.backed-seq) > 0 }

// overtaken reports whether a later heartbeat of the member has already come
// over the other link, and otherwise notes this one.
func (p *member) overtaken(in *bus.Message) bool {
	t := in.Troupe
	if !t.Has(bus.IsTroupe) || !in.Type.Heartbeat() {
		return false
	}
	if t.Run == p.run && int32(t.Seq-p.seq) < 0 {
		return true
	}
	p.run, p.seq = t.Run, t.Seq
	return false
}
