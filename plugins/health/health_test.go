package health_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/troupekv/troupe/plugins/health"
)

// sound is the masters a, b and c, and then their in-sync replicas a2, b2 and c2.
func sound() []health.Node {
	nodes := make([]health.Node, 6)
	for i, id := range []string{"a", "b", "c"} {
		report := health.Report{Promise: health.On, InSync: true, Members: []string{id, id + "2"}, Voters: []string{"a", "b", "c"}}
		nodes[i] = health.Node{ID: id, Name: id, Slots: 5461 + i/2, Report: report}
		nodes[3+i] = health.Node{ID: id + "2", Name: id + "2", Master: id, Report: report}
	}
	return nodes
}

func TestFindings(t *testing.T) {
	type nodes = []health.Node
	const (
		alone     = "the shard of a has no in-sync replica"
		behind    = "a2 is not in sync with its master"
		off       = "the shard of a may lose acknowledged writes, as its promise is off: "
		fewVoters = " has too few living voters to lose another"
		wayOut    = ". To go on now and accept the loss, send " + health.AcceptLoss + " to "
	)
	lacking := []string{"the shard of b" + fewVoters, "the shard of c" + fewVoters}
	turnOff := func(n nodes, reason string) nodes {
		n[0].Report = health.Report{Promise: health.Off, Reason: reason}
		n[3].Report = n[0].Report
		return n
	}
	for name, c := range map[string]struct {
		change          func(nodes) nodes
		problems, risks []string
	}{
		"sound": {change: func(n nodes) nodes { return n }},
		"a master without slots needs no replica": {change: func(n nodes) nodes {
			return append(n, health.Node{ID: "d", Report: health.Report{Promise: health.On}})
		}},
		"no replica":         {func(n nodes) nodes { return slices.Delete(n, 3, 4) }, nil, []string{alone}},
		"a dropped replica":  {func(n nodes) nodes { n[0].Members = []string{"a"}; return n }, []string{behind}, []string{alone}},
		"a restarted one":    {func(n nodes) nodes { n[3].InSync = false; return n }, []string{behind}, []string{alone}},
		"a wrong masterauth": {func(n nodes) nodes { n[3].Unlinked = true; return n }, []string{"a2 is not linked to its master"}, []string{alone}},
		"a failed replica":   {func(n nodes) nodes { n[3].Failed = true; return n }, []string{"a2 has failed"}, []string{alone}},
		"no failover": {
			func(n nodes) nodes { n[3].NoFailover = true; return n },
			nil, []string{"the shard of a has cluster-replica-no-failover on every in-sync replica"},
		},
		"two masters": {
			func(n nodes) nodes { n[1].Slots, n[2].Slots = n[1].Slots+n[2].Slots, 0; return n },
			nil, []string{"too few masters have slots for a majority to outlast one of them: 2 of the 3 needed"},
		},
		"a slot without an owner": {func(n nodes) nodes { n[0].Slots -= 2; return n }, []string{"2 slots have no owner"}, nil},
		"off by choice":           {func(n nodes) nodes { return turnOff(n, "replica-ack is none") }, nil, []string{off + "replica-ack is none"}},
		"not on yet":              {func(n nodes) nodes { return turnOff(n, "unsaved") }, []string{behind}, []string{off + "unsaved"}},
		"a Valkey shard": {
			func(n nodes) nodes { n[0].Report, n[3].Report = health.Report{}, health.Report{}; return n },
			nil, []string{off + "it runs Redis, Valkey or an older Troupe"},
		},
		"a failover is due": {func(n nodes) nodes { n[0].Failed = true; return n }, []string{"a has failed"}, lacking},
		"a voter has yet to be replaced": {
			func(n nodes) nodes { n[0].Voters = []string{"a", "b", "gone"}; return n }, nil, []string{"the shard of a" + fewVoters},
		},
		"or its successor to be added": {func(n nodes) nodes { n[0].Voters = []string{"a", "b"}; return n }, nil, []string{"the shard of a" + fewVoters}},
		"only a stale replica lives": {
			func(n nodes) nodes { n[0].Failed, n[3].InSync = true, false; return n },
			[]string{"the shard of a waits for a: its master is gone, and no living replica is in sync" + wayOut + "a2", "a has failed", behind}, lacking,
		},
		"a master waits": {
			func(n nodes) nodes {
				n[0].Report, n[3].Failed = health.Report{Promise: health.Waiting, Reason: "it restarted", WaitingFor: []string{"a2"}}, true
				return n
			},
			[]string{"the shard of a waits for a2: it restarted" + wayOut + "a", "a2 has failed"}, nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			v := health.Judge(c.change(sound()))
			assert.ElementsMatch(t, c.problems, v.Problems)
			assert.ElementsMatch(t, c.risks, v.Risks)
			assert.Equal(t, c.problems == nil && c.risks == nil, v.Healthy())
		})
	}
}

func TestMeanHoldIsOfTheTimeBetweenReports(t *testing.T) {
	first := health.ReportOf(map[string]string{"replies_held_total": "10", "replies_held_usec": "1000"})
	second := health.ReportOf(map[string]string{"replies_held_total": "12", "replies_held_usec": "5000"})
	assert.Equal(t, 100*time.Microsecond, first.MeanHold(health.Report{}))
	assert.Equal(t, 2*time.Millisecond, second.MeanHold(first))
	assert.Zero(t, first.MeanHold(second), "the counters were reset")
}

func TestAReplacedMasterIsNoShard(t *testing.T) {
	v := health.Judge([]health.Node{{ID: "successor", Slots: 16384}, {ID: "dead", Name: "dead", Failed: true}})
	assert.Len(t, v.Shards, 1)
	assert.Equal(t, []string{"dead has failed"}, v.Problems)
}
