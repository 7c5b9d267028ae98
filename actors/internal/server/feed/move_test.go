package feed_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/testcluster"
)

func TestAFullFeedDoesNotStopAMoveKeyByKey(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{
		Masters: 2, Config: map[string]string{"feed-max-backlog": "1mb"},
		Plugins: func() []plugins.Plugin { return []plugins.Plugin{new(reader)} },
	})
	source, target := c.Owner("k"), c.Masters()[0]
	if target == source {
		target = c.Masters()[1]
	}
	_, err := source.Do("SET", "k", strings.Repeat("v", 2<<20))
	require.NoError(t, err)
	entries, err := source.Do("KEYS", "feed:*")
	require.NoError(t, err)
	// The log goes first, so that both ends are full in turn.
	c.HoldSlot(testcluster.Slot("k"), target, fmt.Sprint(entries.([]any)[0]))()
	require.Equal(t, target, c.Owner("k"))
	_, err = target.Do("SET", "k", "v")
	require.ErrorContains(t, err, "FEEDFULL")
}
