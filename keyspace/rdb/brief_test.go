package rdb_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/rdb"
)

func TestABriefPayloadOpensAsAWholeOneDoes(t *testing.T) {
	var value rdb.Value
	for _, version := range []int{0, 2, 256, rdb.MaxTypeVersion} {
		var brief rdb.Encoder
		brief.BeginBrief(version)
		brief.Int(-7)

		whole := rdb.NewEncoder(nil, rdb.Version11)
		whole.TypeVersion = version
		whole.BeginPayload(rdb.Module, "sum")
		whole.Int(-7)
		whole.EndValue()
		require.NoError(t, whole.Seal())

		for _, payload := range [][]byte{brief.EndBrief(), whole.Buffered()} {
			require.NoError(t, value.OpenBrief(payload, "sum"))
			require.Equal(t, []any{"sum", version, int64(-7)}, []any{value.TypeName(), value.TypeVersion(), value.Int()})
			require.NoError(t, value.Close())

			for length := range payload {
				if value.OpenBrief(payload[:length], "sum") == nil {
					value.Int()
					require.Error(t, value.Close(), "%d bytes of %q", length, payload)
				}
			}
		}
	}
}
