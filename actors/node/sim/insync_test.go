package sim

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

// longestHold returns the longest time without a commit on the master.
func (s *script) longestHold(master *node, span time.Duration) (longest time.Duration) {
	last, since := int64(0), s.now
	for end := s.now + span; s.now < end; s.advance(time.Millisecond) {
		if committed := master.process.watermark.Tenure().Committed(); committed > last {
			last, since = committed, s.now
		}
		longest = max(longest, s.now-since)
	}
	return longest
}

func TestALostReplicaHoldsWritesOnlyBriefly(t *testing.T) {
	for limit, lose := range map[time.Duration]func(*node){50 * time.Millisecond: (*node).kill, time.Second: (*node).freeze} {
		s, n := begin(t, 3, 3)
		lose(n[3])
		require.Less(t, s.longestHold(n[0], 2*timeout), limit)
		require.False(t, n[0].sees(n[3], cluster.InSync))
		s.restore()
		s.within(timeout, "its return", s.inSync)
	}
}

func TestAReplicaThatIsOutOfSyncIsNotElected(t *testing.T) {
	s, n := begin(t, 3, 3)
	n[3].freeze()
	s.advance(timeout)
	n[0].kill()
	n[3].thaw()
	s.never(5*timeout, "a failover", n[3].isMaster)
	require.Equal(t, cluster.PromiseWaiting, n[3].view().Promise().State)
	require.Equal(t, []string{n[0].id}, n[3].view().Promise().WaitingFor)
	s.logged("it is not in the in-sync set")
	n[0].start()
	s.converge()
}

func TestAMasterThatIsCutOffGivesUpOnHeldReplies(t *testing.T) {
	s, n := begin(t, 3, 3, noFailover)
	s.isolate(n[0])
	s.advance(moment)
	tenure, position := n[0].process.watermark.Tenure(), n[0].process.stream.Offset()
	s.within(timeout+time.Second+moment, "the end of the wait", func() bool {
		committed, err := tenure.Outcome(position)
		require.False(t, committed)
		return err != nil
	})
	s.heal()
	s.converge()
}

func TestAReplicaThatFlapsStaysOutForLongerEachTime(t *testing.T) {
	s, n := begin(t, 3, 3)
	var last time.Duration
	for range 4 {
		n[3].detached = true
		s.within(time.Second, "its departure", func() bool { return !n[0].sees(n[3], cluster.InSync) })
		n[3].detached = false
		took, ok := s.await(rejoinBound, s.inSync)
		require.True(t, ok)
		require.Greater(t, took, last*3/2)
		last = took
	}
}

func TestReplicaAckCanBeChangedWhileTheClusterRuns(t *testing.T) {
	s, n := begin(t, 3, 3)
	n[0].reconfigure(ackNone)
	s.advance(moment)
	require.Equal(t, cluster.Promise{State: cluster.PromiseOff, Reason: "replica-ack is none"}, n[0].view().Promise())
	require.True(t, n[1].sees(n[0], cluster.Unguarded))
	n[3].freeze()
	require.Less(t, s.longestHold(n[0], timeout), 2*dataTick)
	n[3].thaw()
	n[0].reconfigure(func(c *msg.Config) { c.AckNone = false })
	s.within(timeout, "the in-sync set", s.inSync)
	require.Equal(t, cluster.PromiseOn, n[3].view().Promise().State)
}
