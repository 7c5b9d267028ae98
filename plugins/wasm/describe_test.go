package wasm

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/wasm/abi"
)

type described struct {
	types []plugins.Type
	start func(plugins.Host) error
}

func (d described) Manifest() plugins.Manifest    { return plugins.Manifest{Types: d.types} }
func (d described) Start(host plugins.Host) error { return d.start(host) }

func describe(plugin described) error {
	g := &guest{plugin: plugin, out: make(abi.Message, abi.IntSize)}
	return g.dispatch(abi.Message{}.Int(abi.Describe))
}

func TestAVersionThatCannotBeStoredIsRefused(t *testing.T) {
	withVersion := func(version int) error {
		return describe(described{start: func(plugins.Host) error { return nil }, types: []plugins.Type{{
			Name: "own", Kind: rdb.Module, Version: version,
			Save: func(*rdb.Encoder, plugins.Value) {}, Load: func(*rdb.Value, plugins.Entry) error { return nil },
		}}})
	}
	require.NoError(t, withVersion(rdb.MaxTypeVersion))
	for _, version := range []int{-1, rdb.MaxTypeVersion + 1} {
		require.EqualError(t, withVersion(version), "the version of type own is not between 0 and 1023")
	}
}
