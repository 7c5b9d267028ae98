package sim

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAMasterThatRestartsBehindItsReplicaYields(t *testing.T) {
	for _, masters := range []int{1, 2, 3} {
		s, n := begin(t, masters, masters, slowFailover)
		master, replica := n[0], n[masters]
		written := replica.offset
		require.Positive(t, written)
		master.kill()
		master.start()
		s.within(2*moment, "the swap", func() bool {
			require.False(t, master.writable())
			return master.follows(replica) && s.agreed()
		})
		require.Equal(t, written, replica.previousOffset)
	}
}

func TestAMasterThatRestartsWithItsDataCarriesOn(t *testing.T) {
	s, n := begin(t, 3, 3, slowFailover)
	n[0].durable = true
	n[0].kill()
	n[0].start()
	s.within(moment, "writes", n[0].writable)
}

func TestARestartedMasterWaitsForItsReplicaOnlyForTheTimeout(t *testing.T) {
	s, n := begin(t, 3, 3, slowFailover)
	n[3].freeze()
	n[0].kill()
	n[0].start()
	s.never(timeout-moment, "service", func() bool { return !n[0].view().Recovering() })
	s.within(2*moment, "writes", n[0].writable)

	// The replica is further along, but along a history that the master has left.
	n[3].offset, n[3].detached = 1<<40, true
	n[0].durable = true
	n[0].kill()
	n[3].thaw()
	n[0].start()
	s.within(moment, "writes", n[0].writable)
}

func TestARestoredBackupCanBeTrusted(t *testing.T) {
	s, n := begin(t, 3, 3, slowFailover)
	n[0].kill()
	n[0].config.TrustRestoredData = true
	n[0].start()
	s.within(moment, "writes", n[0].writable)
}
