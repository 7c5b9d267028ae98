package rdb_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/rdb"
)

func TestAnEnvelopeOpensItsOwnPayloadsAndAnyOther(t *testing.T) {
	wrapped := func(name string, version int) []byte {
		var out rdb.Encoder
		envelope := rdb.NewEnvelope(name, version)
		envelope.Begin(&out)
		out.Int(-7)
		return envelope.End(&out)
	}
	sealed := rdb.NewEncoder(nil, rdb.Version11)
	sealed.TypeVersion = 2
	sealed.BeginPayload(rdb.Module, "sum")
	sealed.Int(-7)
	sealed.EndValue()
	require.NoError(t, sealed.Seal())

	var value rdb.Value
	envelope := rdb.NewEnvelope("sum", 2)
	for _, c := range []struct {
		payload []byte
		name    string
		version int
	}{{wrapped("sum", 1), "sum", 1}, {wrapped("sum", 2), "sum", 2}, {wrapped("summit", 2), "summit", 2}, {sealed.Buffered(), "sum", 2}} {
		for _, open := range []func(*rdb.Value, []byte) error{envelope.Open, (*rdb.Value).Open} {
			require.NoError(t, open(&value, c.payload))
			require.Equal(t, []any{c.name, c.version, int64(-7)}, []any{value.TypeName(), value.TypeVersion(), value.Int()})
			require.NoError(t, value.Close())
		}
	}

	damaged := sealed.Buffered()
	damaged[len(damaged)-12]++
	require.ErrorIs(t, envelope.Open(&value, damaged), rdb.ErrPayload)
}
