package streams_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins/streams"
)

func TestCountersDoNotOverflow(t *testing.T) {
	master, replica := startPair(t)
	master.Play(`
		XADD s 1 a 1
		XSETID s 1 ENTRIESADDED 9223372036854775807
		XGROUP CREATE s ahead 1 ENTRIESREAD 9223372036854775807
		XADD s 2 a 1
		XADD s 3 a 1
		XGROUP CREATE s g 0
		XREADGROUP GROUP g c STREAMS s >
		XREADGROUP GROUP ahead c STREAMS s >
		XINFO STREAM s =~ .* "entries-added" 9223372036854775807 .*
	`)
	requireSameStream(t, master, replica)
}

func TestRestoreBringsCountersIntoRange(t *testing.T) {
	out := rdb.NewEncoder(nil, rdb.Version10)
	out.BeginPayload(rdb.Stream, streams.TypeName)
	streams.SaveWithFalseCounters(out)
	out.EndValue()
	require.NoError(t, out.Seal())

	master, replica := startPair(t)
	master.Must("RESTORE", "s", "0", string(out.Buffered()))
	master.Play(`
		XINFO STREAM s =~ .* "last-generated-id" "3-0" "max-deleted-entry-id" "3-0" "entries-added" 3 .*
		XREADGROUP GROUP g c STREAMS s 0
		XREADGROUP GROUP g c COUNT 1 STREAMS s >
		XPENDING s g 1 1 1 =~ .."1-0" "c" \d+ 1..
	`)
	requireSameStream(t, master, replica)
}
