package digest_test

import (
	"bufio"
	"bytes"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/listpack"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/keyspace/rdb/digest"
)

// streamFile returns a file whose stream has one node, and claims to have some groups.
func streamFile(t *testing.T, base, node []byte, groups int) []byte {
	out := rdb.NewEncoder(nil, rdb.Version11)
	out.Header()
	out.BeginKey([]byte("s"), rdb.Stream, "")
	out.Len(1)
	out.Bytes(base)
	out.Bytes(node)
	for range 8 { // The length, three ids, and the entries added.
		out.Uint(1)
	}
	out.Len(groups)
	out.EndValue()
	require.NoError(t, out.Footer())
	return out.Buffered()
}

func nodeOf(items ...int64) []byte {
	node := listpack.New(0)
	for _, item := range items {
		node = node.AppendInt(item)
	}
	return node
}

func sumError(file []byte) error {
	reader, err := rdb.NewReader(bufio.NewReader(bytes.NewReader(file)))
	if err == nil {
		_, err = digest.File(reader, 0)
	}
	return err
}

func TestADamagedStreamIsAnError(t *testing.T) {
	base, node := make([]byte, 16), nodeOf(1, 0, 1, 7, 0, 2, 0, 0, 8, 4)
	whole := streamFile(t, base, node, 0)
	require.NoError(t, sumError(whole))
	for size := range len(whole) {
		require.Error(t, sumError(whole[:size]), "cut after %d bytes", size)
	}
	for name, file := range map[string][]byte{
		"a short id":          streamFile(t, base[:8], node, 0),
		"no listpack":         streamFile(t, base, []byte("garbage"), 0),
		"too many entries":    streamFile(t, base, nodeOf(math.MaxInt64, 0, 0, 0), 0),
		"too many usual ones": streamFile(t, base, nodeOf(1, 0, math.MaxInt64), 0),
		"too many fields":     streamFile(t, base, nodeOf(1, 0, 0, 0, 0, 0, 0, 1<<60), 0),
		"too many groups":     streamFile(t, base, node, math.MaxInt),
	} {
		require.Error(t, sumError(file), name)
	}
}
