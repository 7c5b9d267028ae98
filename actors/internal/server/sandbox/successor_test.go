package sandbox

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/durable"
	"github.com/troupekv/troupe/plugins/wasm/abi"
)

func TestATurnUnderWayGoesToTheNewVersion(t *testing.T) {
	s, old, next := New(Options{}), recursing(t), recursing(t)
	old.Kinds, next.Kinds = []string{"Dropped", "Kept"}, []string{"Kept"}
	kinds := s.kindsOf(old)
	s.state.Store(&state{modules: map[string]*module{next.name: next}})
	old.close()
	require.ErrorIs(t, kinds[0].Run(new(durable.Turn)), errGone)
	require.NoError(t, kinds[1].Run(new(durable.Turn)))
	next.close()
	require.ErrorIs(t, kinds[1].Run(new(durable.Turn)), errGone, "the node is stopping")
	s.state.Store(new(state))
	require.ErrorIs(t, kinds[1].Run(new(durable.Turn)), errGone, "the plugin is unloaded")
}

func TestACommandIsHandedOverOnlyIfItIsDeclaredAlike(t *testing.T) {
	declare := func(handler int64, name string, key int, children ...abi.Declared) abi.Declared {
		return abi.Declared{Command: plugins.Command{Name: name, Keys: []plugins.KeySpec{{Index: key}}}, Handler: handler, Children: children}
	}
	var old, next module
	old.Commands = []abi.Declared{declare(0, "get", 1), declare(1, "put", 1), declare(-1, "box", 0, declare(2, "get", 1))}
	next.Commands = []abi.Declared{declare(-1, "box", 0, declare(0, "get", 1)), declare(1, "put", 2), declare(2, "get", 1)}
	for index, want := range []int64{2, -1, 0} {
		require.Equal(t, want, next.handlerLike(&old, int64(index)))
	}
}
