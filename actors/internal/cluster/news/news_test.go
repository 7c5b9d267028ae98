package news_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/news"
	"github.com/troupekv/troupe/transport/bus"
)

var now = time.Unix(1_700_000_000, 0)

func TestASampleIsATenthButAtLeastThreeAndReachesEveryWantedNode(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for nodes, size := range map[int]int{2: 1, 10: 3, 200: 20} {
		all, seen := random.Perm(nodes), map[int]bool{}
		for range 200 {
			picked := news.Sample(random, all, news.SampleSize(nodes, false), func(n int) bool { return n != 0 })
			require.Len(t, picked, size)
			for _, n := range picked {
				seen[n] = true
			}
		}
		require.Len(t, seen, nodes-1)
		require.False(t, seen[0])
	}
}

func TestAnEntryTellsWhereANodeIsAndWhetherItAnswers(t *testing.T) {
	node := &cluster.Node{ID: "a", Address: cluster.Address{IP: "10.0.0.1", Port: 6379, TLSPort: 6380, BusPort: 16379}}
	for _, tls := range []bool{false, true} {
		entry := news.Of(node, time.Time{}, now, tls)
		address, known := news.Address(&entry, tls)
		require.True(t, known)
		require.Equal(t, node.Address, address)
		require.EqualValues(t, node.ClientPort(tls), entry.Port)
		require.Equal(t, bus.Master, entry.Flags, "a node of unknown role goes as a master")
		require.True(t, news.InTouch(&entry))
	}
	require.False(t, news.InTouch(new(news.Of(node, now, now, false))), "it owes an answer")
	node.Flags |= cluster.NoAddress
	_, known := news.Address(new(news.Of(node, now, now, false)), false)
	require.False(t, known)
}

func TestABanSpreadsWithTheTimeThatIsLeftAndIsNotRenewed(t *testing.T) {
	here, there := news.NewBans(), news.NewBans()
	here.Add("a", now.Add(news.BanTime))
	later := now.Add(20 * time.Second)
	told := here.ToTell(later)
	require.Equal(t, []bus.Ban{{ID: "a", Seconds: 40}}, told)
	require.True(t, there.Hear(later, told[0], true))
	require.False(t, there.Hear(later, bus.Ban{ID: "a", Seconds: 60}, false))
	require.True(t, there.Has(now.Add(news.BanTime-1), "a"))
	require.False(t, there.Has(now.Add(news.BanTime), "a"))

	there.Lift(later, "a")
	require.False(t, there.Hear(later, told[0], true), "the peer has not heard that the node is back")
	require.Empty(t, there.ToTell(later))
	require.True(t, there.Hear(later.Add(2*time.Second), bus.Ban{ID: "a", Seconds: 59}, true), "it has been forgotten again")
}

func TestOnlyABanFromBeforeItsEndIsOutlived(t *testing.T) {
	stale, fresh, here := news.NewBans(), news.NewBans(), news.NewBans()
	stale.Add("a", now.Add(news.BanTime))
	lifted := now.Add(2 * time.Second)
	here.Lift(lifted, "a")
	fresh.Add("a", lifted.Add(time.Millisecond+news.BanTime))
	for at := lifted.Add(time.Millisecond); at.Before(lifted.Add(10 * time.Second)); at = at.Add(70 * time.Millisecond) {
		require.Equal(t, []string{"a"}, here.Outlived(at, stale.ToTell(at)))
		require.Empty(t, here.Outlived(at, fresh.ToTell(at)))
	}
}
