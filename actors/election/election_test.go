package election_test

import (
	"testing"
	"time"

	"github.com/troupekv/troupe/actors/election"
	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/cluster/transcript"
	"github.com/troupekv/troupe/transport/bus"
)

// start runs the replica a2, at offset 100, among the masters a, b and c.
func start(t *testing.T, a, a2 cluster.Flags, others ...*cluster.Node) *transcript.Run {
	r := transcript.Start(t, msg.Config{AllowReplicaMigration: true, MigrationBarrier: 1}, election.New)
	r.Replication = msg.Replication{Offset: 100, Synced: true}
	r.Show(append(others,
		transcript.Master("a", a), transcript.Master("b", 0), transcript.Master("c", 0), transcript.Replica("a2", "a", cluster.Myself|a2))...)
	return r
}

func packet(kind bus.Type, header bus.Header) msg.Heard {
	return msg.Heard{Message: &bus.Message{Type: kind, Header: header}}
}

func voteOf(voter string, epoch uint64) msg.Heard {
	return packet(bus.AuthAck, bus.Header{Sender: voter, CurrentEpoch: epoch})
}

func TestAMajorityOfDistinctMastersInOneEpochElects(t *testing.T) {
	r := start(t, cluster.Failed, cluster.InSync, transcript.Replica("b2", "b", 0))
	r.Says("0s Campaign Master=a")
	r.Tell(msg.Campaigning{Epoch: 6})
	r.Tell(voteOf("b", 6))
	r.Tell(voteOf("b", 6))
	r.Tell(voteOf("b2", 6))
	r.Tell(voteOf("c", 5))
	r.Says()
	r.Tell(voteOf("c", 6))
	r.Says("0s Promote Epoch=6 Voters=[b c]")
}

func TestAnElectionWithoutAMajorityIsHeldAgain(t *testing.T) {
	r := start(t, cluster.Failed, cluster.InSync)
	r.Tell(msg.Campaigning{Epoch: 6})
	r.Until(15 * time.Second)
	r.Says("0s Campaign Master=a", "10s Campaign Master=a")
}

func TestTheFresherReplicaGoesFirst(t *testing.T) {
	for siblingOffset, want := range map[int64]string{99: "0s Campaign Master=a", 101: "500ms Campaign Master=a"} {
		r := start(t, cluster.Failed, cluster.InSync, transcript.Replica("a3", "a", cluster.InSync))
		r.Tell(packet(bus.Pong, bus.Header{Sender: "a3", MasterID: "a", Offset: siblingOffset}))
		r.Until(time.Second)
		r.Says(want)
	}
}

func TestAReplicaThatIsNotInSyncCampaignsOnlyWhenForced(t *testing.T) {
	r := start(t, cluster.Failed, 0)
	r.Until(time.Minute)
	r.Says()
	r.Tell(msg.StartManual{Force: true})
	r.Says("1m0s Campaign Master=a Manual=true Forced=true")
}

func TestAManualFailoverWaitsForThePausedMastersOffset(t *testing.T) {
	r := start(t, 0, cluster.InSync)
	r.Tell(msg.StartManual{})
	r.Tell(packet(bus.Ping, bus.Header{Sender: "a", Paused: true, Offset: 120}))
	r.Until(time.Second)
	r.Says()
	r.Replication.Offset = 120
	r.Until(2 * time.Second)
	r.Says("1.001s Campaign Master=a Manual=true")
}

func TestASpareReplicaMovesToAMasterThatHasLostItsLast(t *testing.T) {
	r := start(t, 0, cluster.InSync, transcript.Replica("a3", "a", 0), transcript.Master("d", cluster.Replicated))
	r.Until(5 * time.Second)
	r.Says("5s Adopt From=a Orphan=d")
}
