package control

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/setting"
)

func TestAShapeThatNeedsARestartIsNeverStored(t *testing.T) {
	t.Parallel()
	open := func(shards string) map[string]setting.Value {
		n, values := newRig(t).prepare(t.TempDir()), map[string]setting.Value{}
		for _, key := range n.opts.Settings.Keys() {
			values[key.Name] = key.Value
		}
		require.NoError(t, values["cluster-shards"].Set(shards))
		p, err := Open(n.opts)
		require.NoError(t, err)
		t.Cleanup(p.Close)
		return values
	}
	byHand, byItself := open("0"), open("3")
	refuses := func(value setting.Value, text string) {
		t.Helper()
		old := value.String()
		require.ErrorContains(t, value.Set(text), "only by a restart")
		require.Equal(t, old, value.String())
		require.NoError(t, value.Set(old))
	}
	refuses(byHand["cluster-shards"], "3")
	refuses(byHand["cluster-replicas"], "1")
	refuses(byItself["cluster-shards"], "0")
	require.NoError(t, byItself["cluster-shards"].Set("4"))
	require.NoError(t, byItself["cluster-replicas"].Set("1"))
}
