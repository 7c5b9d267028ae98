package sim

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

func (n *node) restartEmpty() {
	n.kill()
	n.wipe()
	n.start()
}

func TestAMasterThatRestartsBehindItsReplicaYields(t *testing.T) {
	for _, masters := range []int{1, 2, 3} {
		for _, tune := range []func(*msg.Config){slowFailover, ackNone} {
			s, n := begin(t, masters, masters, slowFailover, tune)
			master, replica := n[0], n[masters]
			s.quiet()
			written := replica.process.log
			require.NotEmpty(t, written)
			master.restartEmpty()
			s.within(2*moment, "the swap", func() bool {
				require.False(t, master.writable())
				return master.follows(replica) && s.agreed()
			})
			require.Equal(t, written, replica.process.log)
		}
	}
}

func TestReplicasTakeOverFromMastersThatAllYieldAtOnce(t *testing.T) {
	s, n := begin(t, 3, 3)
	for _, master := range n[:3] {
		master.restartEmpty()
	}
	s.within(timeout, "three failovers", func() bool { return n[3].writable() && n[4].writable() && n[5].writable() })
}

func TestAMasterThatRestartsWithItsDataCarriesOn(t *testing.T) {
	s, n := begin(t, 3, 3, slowFailover)
	s.quiet()
	n[0].restart()
	s.within(moment, "writes", n[0].writable)

	n[3].freeze()
	n[0].restart()
	s.within(2*s.config.AckTimeout+2*moment, "writes without its replica", n[0].writable)
}

func TestAMasterThatHasLostDataWaitsForTheLastInSyncCopy(t *testing.T) {
	s, n := begin(t, 3, 3, slowFailover)
	n[3].kill()
	n[0].restartEmpty()
	s.never(5*timeout, "service", func() bool { return n[0].serves(false) })
	require.Equal(t, cluster.PromiseWaiting, n[0].view().Promise().State)
	require.Equal(t, []string{n[3].id}, n[0].view().Promise().WaitingFor)
	require.True(t, n[1].sees(n[0], cluster.Waiting))
	s.logged(cluster.AcceptLoss + ": waiting_for=n3")
	n[3].start()
	s.converge()
	require.True(t, n[3].writable())
}

func TestAnOperatorCanAcceptTheLoss(t *testing.T) {
	s, n := begin(t, 3, 3, slowFailover)
	n[3].kill()
	n[0].restartEmpty()
	s.advance(timeout)
	s.overruled = true
	s.do(n[0], msg.Failover{Takeover: true})
	s.within(moment, "writes", n[0].writable)
	n[3].start()
	s.within(timeout, "the old copy's return", s.inSync)
}

func TestAfterAPowerCutOfEveryCopyTheLongestLogWins(t *testing.T) {
	s, n := begin(t, 3, 6, slowFailover)
	s.quiet()
	copies := []*node{n[0], n[3], n[6]}
	for i, each := range copies {
		each.onDisk.log = each.onDisk.log[:i+1]
		each.written = each.onDisk
		each.stop("stop")
	}
	for _, each := range copies {
		each.powerOff()
	}
	n[0].start()
	n[3].start()
	s.never(3*timeout, "service without the last member", func() bool { return len(s.writers(0)) > 0 })
	n[6].start()
	s.converge()
	require.True(t, n[6].writable())
	require.Len(t, n[6].process.log, 3)
}

func TestWithReplicaAckNoneARestartedMasterWaitsOnlyForTheTimeout(t *testing.T) {
	s, n := begin(t, 3, 3, slowFailover, ackNone)
	n[3].freeze()
	n[0].restartEmpty()
	s.never(timeout-moment, "service", func() bool { return !n[0].view().Recovering() })
	s.within(2*moment, "writes", n[0].writable)

	// The replica is further along, but along a history that the master has left.
	s.advance(moment / 2)
	n[3].detached = true
	n[0].kill()
	n[3].thaw()
	n[0].start()
	require.Greater(t, len(n[3].process.log), len(n[0].process.log))
	s.within(moment, "writes", n[0].writable)
}

func TestARestoredBackupCanBeTrusted(t *testing.T) {
	s, n := begin(t, 3, 3, slowFailover)
	s.ledgers = nil
	n[0].config.TrustRestoredData = true
	n[0].restartEmpty()
	s.within(moment, "writes", n[0].writable)
}

func TestAReplicaNeverOffersOneShardsDataToAnother(t *testing.T) {
	s, n := begin(t, 3, 3)
	s.do(n[3], msg.Replicate{Master: n[1].id})
	first := slices.IndexFunc(s.sent, func(p sent) bool { return p.from == n[3] && p.MasterID == n[1].id })
	require.True(t, s.sent[first].Troupe.Has(bus.Unsynced))
}
