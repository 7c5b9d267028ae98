package stats

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/actors/internal/data/counters"
	"github.com/troupekv/troupe/plugins"
)

func TestCommandStatsKeepTheirNamesAsPluginsComeAndGo(t *testing.T) {
	table, counts := new(command.Table), new(counters.Node)
	install := func(names ...string) {
		manifest := &plugins.Manifest{Name: "late"}
		for _, name := range names {
			manifest.Commands = append(manifest.Commands, plugins.Command{Name: name, Arity: 1, Run: func(plugins.Call) error { return nil }})
		}
		commit, err := table.Install([]*plugins.Manifest{manifest}, func(*command.Spec) {})
		require.NoError(t, err)
		commit()
	}
	shown := func() []string {
		fields := map[string]string{}
		New(counts, table, nil, nil).commandFields(func(name, value string) { fields[name] = value })
		return slices.Sorted(maps.Keys(fields))
	}

	install("late.first", "late.second")
	tally := counts.NewTally(table.Len())
	tally.Ran(table.FindFull("late.first").ID, time.Millisecond)
	tally.Flush()
	require.Equal(t, []string{"cmdstat_late.first"}, shown())

	install("late.second")
	require.Equal(t, []string{"cmdstat_late.first"}, shown())
	install()
	require.Equal(t, []string{"cmdstat_late.first"}, shown())
}
