package metrics_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/testcluster"
)

func must(t *testing.T, n *testcluster.Node, args ...any) any {
	t.Helper()
	reply, err := n.Do(args...)
	require.NoError(t, err)
	return reply
}

// sample returns the value of a series, or "" if there is none.
func sample(t *testing.T, n *testcluster.Node, series string) string {
	_, text := get(t, n.URL()+"/metrics")
	_, rest, _ := strings.Cut(text, "\ntroupe_"+series+" ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func TestAnElectionIsWonOnceAndATakeoverIsNone(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Masters: 5, Transport: "tcp", HTTP: true})
	master := c.Nodes()[0]
	replica := c.AddNode(master)
	c.FailOver(replica)
	must(t, master, "CLUSTER", "FAILOVER", "TAKEOVER")
	assert.Equal(t, "1", sample(t, replica, "elections_won_total"))
	assert.Equal(t, "1", sample(t, master, "master"))
	assert.Equal(t, "0", sample(t, master, "elections_won_total"))
}

func TestCountersTellWhatClientsDid(t *testing.T) {
	t.Parallel()
	n := testcluster.Start(t, testcluster.Options{Transport: "tcp", HTTP: true, Config: map[string]string{"appendonly": "yes"}}).Nodes()[0]
	must(t, n, "SET", "k", 1)
	for _, key := range []string{"k", "k", "missing"} {
		for _, command := range []string{"GET", "EXISTS", "TYPE", "TTL", "WATCH"} {
			_, _ = n.Do(command, key) // A missing key is an error to the client library.
		}
	}
	must(t, n, "MEMORY", "USAGE", "k")
	assert.Equal(t, "8", sample(t, n, "keyspace_hits_total"))
	assert.Equal(t, "4", sample(t, n, "keyspace_misses_total"))

	n.Kill()
	n.Restart()
	assert.Equal(t, "1", sample(t, n, "keys"))
	assert.Empty(t, sample(t, n, `commands_total{command="set"}`), "loading the append-only file is no traffic")

	must(t, n, "SAVE")
	require.Equal(t, "1", n.Info("rdb_saves"))
	must(t, n, "CONFIG", "RESETSTAT")
	assert.Equal(t, "0", n.Info("rdb_saves"))

	must(t, n, "DEBUG", "SLEEP", 0.018)
	found := regexp.MustCompile(`(?s)debug\|sleep:calls=1,usec=(\d+).*debug\|sleep:p50=(\d+)`).FindStringSubmatch(must(t, n, "INFO", "all").(string))
	took, _ := strconv.Atoi(found[1])
	median, _ := strconv.Atoi(found[2])
	assert.InEpsilon(t, took, median, 0.02)
}

// spy keeps its node's host.
type spy struct{ hosts chan plugins.Host }

func (spy) Manifest() plugins.Manifest { return plugins.Manifest{Name: "spy"} }

func (s spy) Start(host plugins.Host) error {
	s.hosts <- host
	return nil
}

func TestASlotCountsOnlyTheCommandsThatItRuns(t *testing.T) {
	t.Parallel()
	hosts := make(chan plugins.Host, 3)
	c := testcluster.Start(t, testcluster.Options{Masters: 2, Transport: "tcp", Plugins: func() []plugins.Plugin { return []plugins.Plugin{spy{hosts}} }})
	owner, other := c.Nodes()[0], c.Nodes()[1]
	c.AddNode(owner)
	_, err := other.Do("SET", "b", 1)
	require.ErrorContains(t, err, "MOVED")
	must(t, owner, "SET", "b", 1)
	must(t, owner, "WAIT", 1, 0)
	finish := c.HoldSlot(testcluster.Slot("b"), other)
	_, err = owner.Do("GET", "{b}new")
	require.ErrorContains(t, err, "ASK")

	var commands uint32
	for range cap(hosts) {
		for _, slot := range (<-hosts).Slots() {
			commands += slot.Commands
		}
	}
	assert.EqualValues(t, 1, commands)
	finish()
}
