package sim

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

// bidder bids for the moved slot until it has won or lost, as an end of a move in doubt does.
type bidder struct {
	*node
	bidding, won bool
}

func (b *bidder) bid() {
	if b.bidding || b.won || !b.view().Serves(moved) {
		return
	}
	b.bidding = true
	b.order(msg.Bid{}, func(r msg.Result) { b.bidding, b.won = false, r.Err == nil && b.view().Serves(moved) })
}

func TestOnlyOneEndOfAMoveWinsItsBid(t *testing.T) {
	for seed := range *seedCount {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s, n := begin(t, 3+int(seed%3), 0)
			s.rand, s.anchors, s.ledgers = rand.New(rand.NewPCG(seed, 1)), nil, nil
			source, target := &bidder{node: n[0]}, &bidder{node: n[1]}
			s.isolate(target.node)
			slots := slotSet(moved)
			if s.oneIn(2) {
				slots = new(target.view().Slots(source.id)) // so that the two ends differ on who votes
			}
			s.do(target.node, msg.ClaimSlots{Slots: slots, From: source.id})
			// Packets are dropped and not held, or the claim would be the first to arrive.
			for _, e := range target.process.ends() {
				e.unsent = nil
			}
			s.heal()
			for range 12 {
				// Each master hears one of the two ends, and they never hear each other.
				lost, favourite := map[path]bool{}, s.rand.IntN(3)
				for i, other := range n {
					end := n[min(favourite, 1)]
					if favourite == 2 {
						end = n[s.rand.IntN(2)]
					}
					if i < 2 {
						end = n[1-i]
					}
					lost[path{end, other}], lost[path{other, end}] = true, true
				}
				s.tap = func(from, to *node, _ *bus.Message) bool { return !lost[path{from, to}] }
				source.bid()
				target.bid()
				s.advance([]time.Duration{s.upTo(8 * time.Millisecond), s.upTo(2 * timeout)}[s.rand.IntN(2)])
				require.False(t, source.won && target.won)
			}
			s.tap = nil
			s.within(convergenceBound, "a winner", func() bool {
				source.bid()
				target.bid()
				return source.won || target.won
			})
			s.converge()
			require.False(t, source.won && target.won)
			require.Equal(t, source.won, n[2].view().Owner(moved).ID == source.id)
		})
	}
}

func TestABidThatIsCutOffCannotBeatALaterOne(t *testing.T) {
	s, n := begin(t, 3, 0)
	source, target, witness := &bidder{node: n[0]}, &bidder{node: n[1]}, n[2]
	epoch := source.me().ConfigEpoch
	s.watch(func(p sent) bool { return p.from == target.node || p.from == source.node && p.ConfigEpoch > epoch })
	s.do(target.node, msg.ClaimSlots{Slots: slotSet(moved), From: source.id})
	source.bid()
	s.within(moment, "the source's epoch", func() bool { return source.me().ConfigEpoch > target.me().ConfigEpoch })

	s.watch(func(p sent) bool { return p.from == source.node || p.to == source.node })
	s.within(3*timeout, "the target's bid", func() bool { target.bid(); return target.won })
	require.False(t, source.writable(), "the loser's lease must be over")
	s.watch(nil)
	s.settledOn(target.node)
	require.False(t, source.won)
	require.Greater(t, witness.view().Owner(moved).ConfigEpoch, source.me().ConfigEpoch)
}

func TestAClaimIsRefusedOnceItsSourceHasReservedAnEpoch(t *testing.T) {
	s, n := begin(t, 3, 0)
	limit := n[1].view().CurrentEpoch() + msg.BidMargin/2
	s.do(n[0], msg.Bid{})
	require.ErrorContains(t, s.try(n[1], msg.ClaimSlots{Slots: slotSet(moved), From: n[0].id, EpochLimit: limit}).Err, "bid")
}

func TestAnImportIsDefendedByTheTargetsSuccessorAndAfterARestart(t *testing.T) {
	for _, replicas := range []int{0, 3} {
		s, n := begin(t, 3, replicas)
		source, target := n[0], n[1]
		s.openMove(moved, source, target)
		s.isolate(source)
		s.setSlot(target, moved, msg.Assign, target)
		require.Empty(t, target.view().Moves())
		require.NotContains(t, s.do(target, msg.ListNodes{}).Text, "-<-")
		if replicas == 0 {
			target.restart()
		} else {
			target = n[4]
			s.do(target, msg.Failover{})
		}
		s.within(timeout, "the target's shard serves", target.writable)
		require.Contains(t, string(target.disk), fmt.Sprintf("[%d-<-", moved))
		s.heal()
		s.settledOn(target)
		s.do(target, msg.SaveConfig{})
		require.NotContains(t, string(target.disk), "-<-")
	}
}

func TestAReplacedMasterAndItsSuccessorCannotBackOneBidEach(t *testing.T) {
	for _, masters := range []int{3, 5} {
		s, n := begin(t, masters, masters)
		s.anchors, s.ledgers = nil, nil
		source, target, replaced, successor := &bidder{node: n[0]}, &bidder{node: n[1]}, n[2], n[2+masters]
		withSource := map[*node]bool{source.node: true, n[masters]: true, replaced: true}
		if masters == 5 {
			withSource[n[3]], withSource[n[8]] = true, true
		}
		// With three masters the source must vote, and so tells the old master of its successor. With five, nobody does.
		s.watch(func(p sent) bool {
			unheard := p.from == successor && withSource[p.to] && (p.MasterID == "" || masters == 5 && p.to == source.node)
			return unheard || p.from == replaced || p.to == replaced
		})
		s.cut(replaced, successor)
		s.do(successor, msg.Failover{Force: true})
		s.within(timeout, "the failover", successor.writable)

		s.watch(func(p sent) bool {
			return withSource[p.from] != withSource[p.to] || p.from == replaced && p.to != source.node
		})
		s.do(target.node, msg.ClaimSlots{Slots: slotSet(moved), From: source.id})
		s.never(4*timeout, "the source's bid wins", func() bool {
			source.bid()
			target.bid()
			return source.won
		})
		require.True(t, target.won)
	}
}
