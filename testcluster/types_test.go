package testcluster_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/testcluster"
)

// dice has a bug: ROLL depends on chance, and yet is replicated as it came.
type dice struct{}

func (dice) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Unguarded: true,
		Name:      "dice",
		Types: []plugins.Type{{
			Name: "dice", Kind: rdb.Module,
			Save: func(out *rdb.Encoder, v plugins.Value) { out.Bytes(v.Bytes()) },
			Load: func(in *rdb.Value, e plugins.Entry) error { e.SetBytes(in.Bytes()); return nil },
		}},
		Commands: []plugins.Command{{
			Name: "roll", Arity: 2, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.OW | plugins.Update),
			Run: func(c plugins.Call) error {
				c.Overwrite(c.Args()[1], "dice").SetBytes(fmt.Append(nil, rand.Uint64()))
				c.Reply().OK()
				return nil
			},
		}},
	}
}

func TestCheckTypeNamesTheJourneyThatChangedAValue(t *testing.T) {
	t.Parallel()
	inner := new(exampleT)
	defer inner.end()
	defer func() { require.Contains(t, recover(), "after replication") }()
	options := testcluster.Options{Transport: "tcp", SkipComparison: true, Plugins: func() []plugins.Plugin { return []plugins.Plugin{dice{}} }}
	testcluster.CheckType(inner, options, "k", [][]any{{"ROLL", "k"}}, [][]any{{"DUMP", "k"}})
}

func TestANodeThatLacksAPluginRefusesItsDataAndTheSourceKeepsIt(t *testing.T) {
	t.Parallel()
	const cause = "no plugin for the type"
	set := []plugins.Plugin{dice{}}
	c := testcluster.Start(t, testcluster.Options{Transport: "tcp", Plugins: func() []plugins.Plugin { return set }})
	set = nil
	source, plain, slot := c.Nodes()[0], c.AddNode(nil), testcluster.Slot("k")
	do(t, source, "ROLL", "k")
	value := do(t, source, "DUMP", "k")
	eventually := func(text func() string, want string) {
		t.Helper()
		require.Eventually(t, func() bool { return strings.Contains(text(), want) }, time.Minute, 10*time.Millisecond, want)
	}

	c.HoldSlot(slot, plain)
	host, port, _ := net.SplitHostPort(plain.Addr())
	_, err := source.Do("MIGRATE", host, port, "k", 0, 60_000)
	require.ErrorContains(t, err, cause)
	do(t, source, "CLUSTER", "SETSLOT", slot, "STABLE")
	do(t, plain, "CLUSTER", "SETSLOT", slot, "STABLE")

	do(t, source, "CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", slot, slot, "NODE", plain.ID())
	eventually(func() string { return fmt.Sprint(source.Do("CLUSTER", "GETSLOTMIGRATIONS")) }, cause)
	eventually(func() string { return fmt.Sprint(plain.Do("CLUSTER", "GETSLOTMIGRATIONS")) }, "failed")

	logged := len(plain.Log())
	do(t, plain, "CLUSTER", "REPLICATE", source.ID())
	eventually(func() string { return plain.Log()[logged:] }, cause)
	require.Equal(t, "down", plain.Info("master_link_status"))
	require.Equal(t, value, do(t, source, "DUMP", "k"))
}
