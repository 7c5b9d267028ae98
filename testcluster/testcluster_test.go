package testcluster_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/testcluster"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func connect(t *testing.T, c *testcluster.Cluster) *redis.ClusterClient {
	// These are the options that the README gives.
	client := redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: c.Addrs(), ClusterStateReloadInterval: time.Second, ReadTimeout: time.Second,
	})
	t.Cleanup(func() { client.Close() })
	return client
}

func TestMastersShareTheKeys(t *testing.T) {
	for _, transport := range []string{"nats", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, testcluster.Options{Masters: 3, Transport: transport})
			client := connect(t, c)
			for i := range 100 {
				key := strconv.Itoa(i)
				require.NoError(t, client.Set(t.Context(), key, i, 0).Err())
				value, err := c.Owner(key).Do("GET", key)
				require.NoError(t, err)
				require.Equal(t, key, value)
			}
			require.Len(t, c.Masters(), 3)
		})
	}
}

func TestEachNodeHasItsOwnPluginsAndConfigWhichARestartCanChange(t *testing.T) {
	t.Parallel()
	withDice := 1
	c := testcluster.Start(t, testcluster.Options{
		Masters: 2, Transport: "tcp", Config: map[string]string{"maxclients": "500"},
		NodePlugins: func(index int) []plugins.Plugin { return map[int][]plugins.Plugin{withDice: {dice{}}}[index] },
		NodeConfig: func(index int) map[string]string {
			return map[int]map[string]string{withDice: {"maxclients": "600", "requirepass": "secret"}}[index]
		},
	})
	check := func(plain, special *testcluster.Node) {
		t.Helper()
		require.Equal(t, []any{"maxclients", "500"}, do(t, plain, "CONFIG", "GET", "maxclients"))
		require.Equal(t, []any{nil}, do(t, plain, "COMMAND", "INFO", "roll"))
		require.Equal(t, []any{"maxclients", "600"}, do(t, special, "CONFIG", "GET", "maxclients"))
		require.NotEqual(t, []any{nil}, do(t, special, "COMMAND", "INFO", "roll"))
	}
	check(c.Nodes()[0], c.Nodes()[1])
	withDice = 0
	c.RestartAll()
	c.Settle()
	check(c.Nodes()[1], c.Nodes()[0])
}
