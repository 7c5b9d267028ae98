package testcluster_test

import (
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/troupekv/troupe/testcluster"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func connect(t *testing.T, c *testcluster.Cluster) *redis.ClusterClient {
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: c.Addrs()})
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
