package streams_test

import (
	"bufio"
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/aof"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins/internal/plugintest"
	"github.com/troupekv/troupe/plugins/streams"
	"github.com/troupekv/troupe/transport/resp"
)

func TestAnEntryWithoutFieldsIsRebuilt(t *testing.T) {
	out := rdb.NewEncoder(nil, rdb.Version11)
	out.BeginPayload(rdb.Stream, streams.TypeName)
	streams.SaveWithEmptyEntry(out)
	require.NoError(t, out.Seal())
	c := plugintest.Start(t).Dial(t, 2)
	c.Must("RESTORE", "s", "0", string(out.Buffered()))
	want := c.Must("XRANGE", "s", "-", "+")
	c.Must("DEL", "s")

	in, err := rdb.OpenPayload(out.Buffered())
	require.NoError(t, err)
	require.NoError(t, streams.Rebuild(in, []byte("s"), func(command *resp.Request) {
		parsed, err := aof.NewReader(bufio.NewReader(bytes.NewReader(command.MoveTo(nil))), 0).Next()
		require.NoError(t, err)
		var args []string
		for _, arg := range parsed.Commands[0] {
			args = append(args, string(arg))
		}
		c.Must(args...)
	}))
	require.Equal(t, want, c.Must("XRANGE", "s", "-", "+"))
	c.Play(`XINFO STREAM s =~ ."length" 9 .* "entries-added" 9 .*`)
}
