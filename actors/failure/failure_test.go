package failure_test

import (
	"testing"
	"time"

	"github.com/troupekv/troupe/actors/failure"
	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/cluster/transcript"
	"github.com/troupekv/troupe/transport/bus"
)

// show has master a see the masters b and c, and the replica c2. c has the given flags.
func show(r *transcript.Run, c cluster.Flags) {
	r.Show(transcript.Master("a", cluster.Myself), transcript.Master("b", 0), transcript.Master("c", c), transcript.Replica("c2", "c", 0))
}

func start(t *testing.T) *transcript.Run {
	r := transcript.Start(t, msg.Config{}, failure.New)
	show(r, 0)
	return r
}

func reportsC(from string) msg.Heard {
	return transcript.Pong(from, bus.Gossip{ID: "c", Flags: bus.Suspected})
}

func TestSilenceMakesASuspectAndAMajorityAFailure(t *testing.T) {
	r := start(t)
	r.Tell(msg.Asked{Peer: "c"})
	r.Until(10 * time.Second)
	r.Says("10s Suspect Peer=c Reason=silent for the node timeout")
	show(r, cluster.Suspected)
	r.Tell(reportsC("c2"))
	r.Says()
	r.Tell(reportsC("b"))
	r.Says("10s MarkFailed Peer=c Reports=2")
}

func TestARefusedConnectionMakesASuspectAtOnce(t *testing.T) {
	r := start(t)
	r.Tell(msg.Gone{Peer: "c"})
	r.Says("0s Suspect Peer=c Reason=its links closed and it refuses new ones")
}

func TestANodeThatWasFrozenGivesItsPeersTimeToAnswer(t *testing.T) {
	r := start(t)
	r.Tell(msg.Asked{Peer: "c"})
	r.Jump(time.Minute)
	r.Until(65 * time.Second)
	r.Says("1m5s Suspect Peer=c Reason=silent for the node timeout")
}

func TestAReportThatIsWithdrawnOrOldCountsForNothing(t *testing.T) {
	for _, void := range []func(*transcript.Run){
		func(r *transcript.Run) { r.Tell(transcript.Pong("b")) },
		func(r *transcript.Run) { r.Until(21 * time.Second) },
	} {
		r := start(t)
		r.Tell(reportsC("b"))
		void(r)
		show(r, cluster.Suspected)
		r.Says()
	}
}

func TestAFailedMasterThatAnswersIsClearedOnceItsReplicaHasHadItsChance(t *testing.T) {
	r := start(t)
	show(r, cluster.Failed)
	r.Until(500 * time.Millisecond)
	r.Tell(transcript.Pong("c"))
	r.Until(1050 * time.Millisecond)
	r.Says("1.05s ClearFailed Peer=c Reason=it answers again and nobody has replaced it")
}
