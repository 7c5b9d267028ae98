package gossip_test

import (
	"testing"
	"time"

	"github.com/troupekv/troupe/actors/gossip"
	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/cluster/transcript"
)

const ms = time.Millisecond

// start runs master a, which has just learnt of master b. The node timeout is one second.
func start(t *testing.T, hasSeeds bool) *transcript.Run {
	r := transcript.Start(t, msg.Config{NodeTimeout: time.Second, HasSeeds: hasSeeds}, gossip.New)
	r.Show(transcript.Master("a", cluster.Myself), transcript.Master("b", 0))
	return r
}

func promise(span time.Duration) msg.Heard {
	pong := transcript.Pong("b")
	pong.Message.Troupe.Promise = span
	return pong
}

func TestAMasterRenewsItsLeaseWellBeforeAPromiseEnds(t *testing.T) {
	r := start(t, false)
	r.Says("0s Probe Peer=b")
	r.Tell(promise(time.Second))
	r.Until(250 * ms)
	r.Says("250ms Probe Peer=b")
	r.Tell(promise(200 * ms))
	r.Until(400 * ms)
	r.Says("350ms Probe Peer=b")
}

func TestASilentLinkIsRebuiltAfterHalfTheTimeout(t *testing.T) {
	r := start(t, false)
	r.Until(time.Second)
	r.Says("0s Probe Peer=b", "500ms Probe Peer=b Rebuild=true", "1s Probe Peer=b Rebuild=true")
}

func TestALostPeerIsDialledLessAndLessOftenUntilItIsHeard(t *testing.T) {
	r := start(t, false)
	for _, at := range []time.Duration{0, 10 * ms, 30 * ms, 70 * ms} {
		r.Tell(msg.Lost{Peer: "b"})
		r.Until(at)
	}
	r.Says("0s Probe Peer=b", "0s Probe Peer=b", "10ms Probe Peer=b", "30ms Probe Peer=b", "70ms Probe Peer=b")
	r.Tell(msg.Lost{Peer: "b"})
	r.Tell(msg.Heard{Message: transcript.Pong("b").Message})
	r.Until(100 * ms)
	r.Says("80ms Probe Peer=b")
}

func TestSeedsAreTriedOnlyWhileAPeerIsOutOfReach(t *testing.T) {
	r := start(t, true)
	r.Until(500 * ms)
	r.Says("0s Probe Peer=b", "0s FindSeeds", "500ms Probe Peer=b Rebuild=true", "500ms FindSeeds")
	r.Tell(promise(time.Second))
	r.Until(1200 * ms)
	r.Says("750ms Probe Peer=b")
}
