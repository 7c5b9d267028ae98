package quorum_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
)

func TestANodeKeepsAndShowsOnlyTheRegistersThatItVotesOn(t *testing.T) {
	version := func(n uint64, voters ...string) bus.Register {
		return bus.Register{Shard: "theirs", Record: &bus.Record{Version: n, Master: "m", Voters: voters}}
	}
	var r quorum.Registers
	now, asked := time.Unix(1_700_000_000, 0), []bus.Register{{Shard: "theirs"}}
	require.True(t, r.Join(now, "me", "mine"))

	require.False(t, r.Hear(now, "m", version(1, "m")))
	require.EqualValues(t, 1, r.Record("theirs").Version)
	require.Empty(t, r.Answer(nil, asked))

	require.True(t, r.Hear(now, "m", version(2, "m", "me")))
	require.False(t, r.Hear(now, "m", version(1, "m")), "an older record is no news")
	require.True(t, r.Hear(now, "m", version(3, "m")), "a former voter may still be asked")
	require.Equal(t, []bus.Register{version(3, "m")}, r.Answer(nil, asked))

	now = now.Add(time.Hour)
	require.False(t, r.Sweep(now, []string{"mine", "theirs"}))
	require.True(t, r.Join(now, "me", "theirs"))
	require.Equal(t, version(3, "m"), r.Own.Register)
	require.True(t, r.Join(now, "me", "mine"))
	require.Len(t, r.Kept(), 1)
	require.True(t, r.Sweep(now.Add(time.Hour), []string{"mine"}))
	require.Empty(t, r.Kept())
}
