package feed_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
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

// move is the slot of the key "k" on its way between two shards, whose feeds nobody reads meanwhile.
type move struct {
	t              *testing.T
	cluster        *testcluster.Cluster
	source, target *testcluster.Node
	readers        [4]*reader
	written        []string
	delivered      int
}

func startMove(t *testing.T, replicas int) *move {
	m := &move{t: t}
	m.cluster = testcluster.Start(t, testcluster.Options{Masters: 2, Replicas: replicas, NodePlugins: func(index int) []plugins.Plugin {
		m.readers[index] = new(reader)
		return []plugins.Plugin{m.readers[index]}
	}})
	m.source, m.target = m.cluster.Owner("k"), m.cluster.Masters()[0]
	if m.target == m.source {
		m.target = m.cluster.Masters()[1]
	}
	return m
}

func (m *move) do(n *testcluster.Node, args ...any) any {
	m.t.Helper()
	reply, err := n.Do(args...)
	require.NoError(m.t, err)
	return reply
}

// write gives "k" its next value, which is its number and padding.
func (m *move) write(n *testcluster.Node, padding int) {
	m.t.Helper()
	m.written = append(m.written, strconv.Itoa(len(m.written)))
	conn := n.Connect()
	for _, command := range [][]any{{"ASKING"}, {"SET", "k", m.written[len(m.written)-1] + strings.Repeat(" ", padding)}} {
		_, err := conn.Do(command...)
		require.NoError(m.t, err)
	}
}

func (m *move) newestLog() (key string) {
	for _, found := range m.do(m.source, "KEYS", "feed:*").([]any) {
		key = max(key, found.(string))
	}
	return key
}

// dateAhead makes the source's log one from a backup of a cluster with later epochs, or from just after a failover.
func (m *move) dateAhead(era string) (key string) {
	log := m.newestLog()
	key = log[:len(log)-27] + era + log[len(log)-15:]
	m.do(m.source, "RENAME", log, key)
	return key
}

func (m *move) migrate(key string) {
	m.t.Helper()
	host, port, _ := net.SplitHostPort(m.target.Addr())
	m.do(m.source, "MIGRATE", host, port, key, 0, 60_000)
}

// deliver reads a number of values of "k" from a node's feed.
func (m *move) deliver(n *testcluster.Node, count int) (values []string) {
	ctx, cancel := context.WithTimeout(m.t.Context(), time.Minute)
	defer cancel()
	feed := m.readers[slices.Index(m.cluster.Nodes(), n)].feed
	for len(values) < count {
		entries, err := feed.Read(ctx, 1)
		require.NoError(m.t, err)
		require.NoError(m.t, feed.Acknowledge(ctx, entries))
		if command := entries[0].Command; assert.NotEmpty(m.t, command) && command[0] == "SET" {
			values = append(values, strings.TrimSpace(command[2]))
		}
	}
	return values
}

func (m *move) requireOrder() {
	m.t.Helper()
	m.write(m.target, 0)
	require.Equal(m.t, m.written[m.delivered:], m.deliver(m.target, len(m.written)-m.delivered))
}

func TestTheTargetsWritesFollowLogsOfAnEpochThatItDoesNotKnow(t *testing.T) {
	t.Parallel()
	for _, era := range []string{"000000ffff00", "000000ffff01"} {
		for _, logFirst := range []bool{false, true} {
			t.Run(fmt.Sprint(era, logFirst), func(t *testing.T) {
				t.Parallel()
				m := startMove(t, 1)
				m.write(m.source, 0)
				log := m.dateAhead(era)
				finish := m.cluster.HoldSlot(testcluster.Slot("k"), m.target)
				if logFirst {
					m.migrate(log)
				}
				m.write(m.source, 0)
				m.migrate("k")
				m.write(m.target, 0)
				finish()
				heir := m.target.Replicas()[0]
				m.cluster.FailOver(heir)
				require.NotContains(t, m.do(heir, "INFO", "commandstats"), "cmdstat_rename", "a node without the plugin keys could not apply it")
				m.target = heir
				m.requireOrder()
			})
		}
	}
}

func TestASourceDoesNotGoBackToAnOlderLog(t *testing.T) {
	t.Parallel()
	m := startMove(t, 0)
	m.write(m.source, 200_000)
	m.write(m.source, 100_000)
	m.write(m.source, 0)
	m.deliver(m.source, 1)
	m.delivered++
	finish := m.cluster.HoldSlot(testcluster.Slot("k"), m.target, m.newestLog())
	m.write(m.source, 0)
	finish()
	m.requireOrder()
}
