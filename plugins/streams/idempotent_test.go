package streams_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

func TestAMessageIsAddedOnceForAsLongAsItIsRemembered(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Replicas: 1, Config: map[string]string{"stream-idmp-maxsize": "2"}})
	add := func(args ...any) any {
		added, err := c.Owner("s").Do(append([]any{"XADD", "s"}, args...)...)
		require.NoError(t, err)
		return added
	}
	named := func(message string) any { return add("IDMP", "p", message, "MAXLEN", 0, "*", "f", "v") }
	first, automatic := named("a"), add("IDMPAUTO", "q", "*", "f", "v", "g", "w")
	require.NotEqual(t, automatic, add("IDMPAUTO", "q", "*", "f", "w", "g", "v"))

	c.FailOver(c.Nodes()[1])
	require.Equal(t, first, named("a"), "though its entry is gone, and the master is another")
	require.Equal(t, automatic, add("IDMPAUTO", "q", "*", "g", "w", "f", "v"))

	named("b")
	last := named("c")
	require.NotEqual(t, first, named("a"), "two later messages have pushed it out")
	require.Equal(t, last, named("c"))
	c.AdvanceClock(101 * time.Second)
	require.NotEqual(t, last, named("c"))

	// What has expired takes no memory after the next write.
	c.AdvanceClock(101 * time.Second)
	add("*", "f", "v")
	payload, _ := c.Owner("s").Do("DUMP", "s")
	require.NotContains(t, payload, "\x01p")
}

func TestAnExtendedStreamSurvivesEveryWayOfCopying(t *testing.T) {
	setup := [][]any{{"XADD", "s", 1, "f", "v"}, {"XADD", "s", 2, "f", "v"}}
	for line := range strings.Lines(strings.TrimSpace(extendedStream)) {
		var command []any
		for _, word := range strings.Fields(line) {
			command = append(command, word)
		}
		setup = append(setup, command)
	}
	// FULL shows when a consumer was last seen, which each node notes by its own clock.
	testcluster.CheckType(t, testcluster.Options{}, "s", setup, [][]any{{"XINFO", "STREAM", "s"}, {"XINFO", "GROUPS", "s"}, {"XPENDING", "s", "released"}})
	setup = append(setup, []any{"XGROUP", "DELCONSUMER", "s", "released", "c"})
	testcluster.CheckType(t, testcluster.Options{}, "s", setup, [][]any{{"XINFO", "STREAM", "s", "FULL"}})
}

func TestTheUsualRetentionIsKeptWhereTheNodeHasAnother(t *testing.T) {
	setup := [][]any{{"XADD", "s", 1, "f", "v"}, {"XCFGSET", "s", "IDMP-DURATION", 100}}
	options := testcluster.Options{Config: map[string]string{"stream-idmp-duration": "500"}}
	testcluster.CheckType(t, options, "s", setup, [][]any{{"XINFO", "STREAM", "s"}})
}
