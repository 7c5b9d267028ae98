package memory_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/testcluster"
)

// unreadFeed opens a feed and never reads it, like a capture whose server is down.
type unreadFeed struct{}

func (unreadFeed) Manifest() plugins.Manifest { return plugins.Manifest{Name: "unread"} }

func (unreadFeed) Start(host plugins.Host) error {
	_, err := host.Changes().Feed("unread")
	return err
}

func TestEvictionDoesNotChaseWhatItAddsToAFeed(t *testing.T) {
	const keys = 2000
	c := testcluster.Start(t, testcluster.Options{
		Config:  map[string]string{"maxmemory-policy": "allkeys-random", "maxmemory-eviction-tenacity": "100"},
		Plugins: func() []plugins.Plugin { return []plugins.Plugin{unreadFeed{}} },
	})
	f := fixture{T: t, cluster: c, node: c.Nodes()[0]}
	for i := range keys / 100 {
		args := []any{"MSET"}
		for j := range 100 {
			args = append(args, fmt.Sprint("{k}", 100*i+j), "v")
		}
		f.do(args...)
	}
	f.do("CONFIG", "SET", "maxmemory", f.info("used_memory")-4000)
	f.do("SET", "one", "more")
	require.Zero(t, f.info("evicted_keys"))

	f.do("CONFIG", "SET", "maxmemory", f.info("used_memory")-f.info("mem_not_counted_for_evict")-4000)
	f.do("SET", "two", "more")
	require.Positive(t, f.info("evicted_keys"))
	require.Less(t, f.info("evicted_keys"), int64(keys/2))
	require.GreaterOrEqual(t, f.info("mem_not_counted_for_evict"), f.info("feed_backlog_bytes"))

	f.do("FLUSHALL")
	require.Less(t, f.info("mem_not_counted_for_evict"), int64(1000))
}
