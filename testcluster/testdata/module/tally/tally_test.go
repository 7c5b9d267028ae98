package tally

import (
	"testing"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/testcluster"
)

func TestATallyTravels(t *testing.T) {
	options := testcluster.Options{Plugins: func() []plugins.Plugin { return []plugins.Plugin{Plugin{}} }}
	testcluster.CheckType(t, options, "k",
		[][]any{{"TALLY.ADD", "k", "a"}, {"TALLY.ADD", "k", "b"}, {"TALLY.ADD", "k", "a"}},
		[][]any{{"TALLY.GET", "k", "a"}, {"TALLY.GET", "k", "b"}})
}
