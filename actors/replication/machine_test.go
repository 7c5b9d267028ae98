package replication

import (
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/transport/bus"
)

const testAckTimeout = 500 * time.Millisecond

// transcript drives a machine on a virtual clock. Each write is one byte, and is in the file at once.
type transcript struct {
	*testing.T
	*Machine
	now   time.Time
	given msg.Leadership
	file  commitlog.File
	said  []msg.Message
}

func newTranscript(t *testing.T) *transcript {
	stream := commitlog.NewStream(func() int64 { return 0 })
	env := msg.Env{Config: msg.Config{AckTimeout: testAckTimeout}, Log: hclog.NewNullLogger()}
	s := &transcript{T: t, Machine: NewMachine(env, stream, commitlog.NewWatermark(stream)), now: time.Unix(1e9, 0)}
	s.file = commitlog.File{InUse: true, Policy: commitlog.SyncAuto}
	s.watermark.SetFile(s.file)
	return s
}

// leading returns a master of the replicas a and b, of which the given ones are linked and in sync.
func leading(t *testing.T, members ...string) *transcript {
	s := newTranscript(t)
	s.given = msg.Leadership{Tenure: 1, InSyncEpoch: 1, Members: firstCopies(members), Answering: []string{"a", "b"}, Replicated: true}
	s.hear(s.given)
	for _, node := range members {
		s.link(node, 1)
	}
	return s
}

func firstCopies(nodes []string) (members []bus.Member) {
	for _, node := range nodes {
		members = append(members, bus.Member{Node: node, Copy: 1})
	}
	return members
}

func (s *transcript) pass(d time.Duration) {
	for end := s.now.Add(d); !s.now.After(end); s.now = s.now.Add(time.Millisecond) {
		effects, _ := s.Flush(s.now)
		for _, effect := range effects {
			s.said = append(s.said, effect.(msg.Tell).Message)
		}
	}
}

func (s *transcript) hear(in msg.Message) {
	s.Step(s.now, in)
	s.pass(0)
}

func (s *transcript) link(node string, copyID uint64) {
	s.catchUp(node)
	s.hear(msg.ReplicaLinked{Node: node, Copy: copyID})
}

func (s *transcript) catchUp(node string) { s.watermark.Acknowledge(node, s.stream.Offset()) }

func (s *transcript) write() {
	s.file.Written = s.stream.Append([]byte{0})
	s.watermark.SetFile(s.file)
}

func (s *transcript) sync() {
	s.file.Synced = s.file.Written
	s.watermark.SetFile(s.file)
}

func (s *transcript) save(proposal int) {
	s.given.Saved = proposal
	s.hear(s.given)
}

// says checks all that the machine has said since the last call, or says within a moment.
func (s *transcript) says(expected ...msg.Message) {
	s.Helper()
	s.pass(2 * joinPoll)
	require.Equal(s, expected, s.said)
	s.said = nil
}

func (s *transcript) proposes(number int, members ...string) {
	s.Helper()
	s.says(msg.ProposeInSync{InSyncEpoch: 1, Number: number, Members: firstCopies(members)})
}

func (s *transcript) hasCommitted(position int64) {
	s.Helper()
	require.Equal(s, position, s.watermark.Tenure().Committed())
}

func TestAReplicaIsWaitedForBeforeItIsProposed(t *testing.T) {
	s := leading(t, "a")
	s.hear(msg.ReplicaLinked{Node: "b", Copy: 1})
	s.write()
	s.catchUp("a")
	s.hasCommitted(1)

	s.watermark.Acknowledge("b", 0)
	s.says()
	s.write()
	s.catchUp("a")
	s.hasCommitted(1) // b is waited for, but lacks a write that was committed
	s.says()
	s.catchUp("b")
	s.proposes(1, "a", "b")
}

func TestAMemberIsWaitedForUntilTheSmallerSetIsSaved(t *testing.T) {
	for name, leave := range map[string]func(*transcript){
		"its link closes":         func(s *transcript) { s.hear(msg.ReplicaUnlinked{Node: "b"}) },
		"it has another copy":     func(s *transcript) { s.hear(msg.ReplicaLinked{Node: "b", Copy: 2}) },
		"it does not acknowledge": func(s *transcript) { s.pass(testAckTimeout * 5 / 4) },
	} {
		t.Run(name, func(t *testing.T) {
			s := leading(t, "a", "b")
			s.write()
			s.catchUp("a")
			leave(s)
			s.proposes(1, "a")
			s.pass(time.Second)
			s.hasCommitted(0)
			s.save(1)
			s.hasCommitted(1)
		})
	}
}

func TestAMemberLeavesThatDoesNotRenewTheLease(t *testing.T) {
	s := leading(t, "a", "b")
	s.given.Answering = []string{"a"}
	s.hear(s.given)
	s.pass(testAckTimeout * 3 / 4)
	s.says()
	s.pass(testAckTimeout / 2)
	s.proposes(1, "a")
}

func TestAFrozenMasterBlamesNoReplica(t *testing.T) {
	s := leading(t, "a", "b")
	s.write()
	s.pass(testAckTimeout / 2)
	s.now = s.now.Add(time.Minute)
	s.says()
}

func TestAMasterSyncsBeforeItStandsAlone(t *testing.T) {
	s := leading(t, "a")
	s.write()
	s.catchUp("a")
	s.hasCommitted(1)

	s.hear(msg.ReplicaUnlinked{Node: "a"})
	require.True(t, s.watermark.SyncWanted())
	s.says()
	s.sync()
	s.proposes(1)
	s.save(1)
	s.write()
	s.hasCommitted(1)

	s.pass(shortestPause)
	s.link("a", 1)
	s.proposes(2, "a")
	s.hasCommitted(1) // alone, for all that the voters know
	s.save(2)
	s.hasCommitted(2)
}

func TestAReplicaThatFlapsStaysOutEverLonger(t *testing.T) {
	s := leading(t, "a", "b")
	proposal := 0
	flap := func(pause time.Duration) {
		t.Helper()
		s.write()
		s.catchUp("a")
		for start := s.now; len(s.said) == 0; s.pass(0) {
			require.Less(t, s.now.Sub(start), 2*testAckTimeout)
		}
		s.proposes(proposal+1, "a")
		s.save(proposal + 1)
		s.catchUp("b")
		s.pass(pause - 50*time.Millisecond)
		s.says()
		s.pass(100 * time.Millisecond)
		s.proposes(proposal+2, "a", "b")
		proposal += 2
		s.save(proposal)
	}
	flap(testAckTimeout)
	flap(2 * testAckTimeout)
	flap(4 * testAckTimeout)
	s.pass(forgiveAfter)
	flap(testAckTimeout)
}

func TestAFenceIsAnsweredOnceTheFileIsSynced(t *testing.T) {
	s := newTranscript(t)
	s.write()
	s.hear(msg.Fence{Number: 7})
	s.write()
	require.EqualValues(t, 1, s.watermark.Stored())
	s.says()
	s.sync()
	s.says(msg.Fenced{Number: 7})
	s.hear(msg.Unfence{})
	require.EqualValues(t, 2, s.watermark.Stored())
}

func TestHeldRepliesFailWhenTheLeadershipEnds(t *testing.T) {
	for _, next := range []msg.Leadership{{}, {Tenure: 2, InSyncEpoch: 2}} {
		s := leading(t, "a")
		s.write()
		tenure := s.watermark.Tenure()
		s.hear(next)
		_, err := tenure.Outcome(1)
		require.ErrorIs(t, err, commitlog.ErrUncommitted)
	}
}
