package exec_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/data/datatest"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

func TestNoBlockedClientSeesAnAbandonedChange(t *testing.T) {
	p := datatest.New(t, commands{
		{Name: "take", Arity: 2, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.RW), Run: func(c plugins.Call) error {
			entry := c.Overwrite(c.Args()[1], "string")
			if !entry.Exists() {
				return c.Block(plugins.Wait{Keys: c.Args()[1:], Type: "string"})
			}
			c.Reply().Bulk(entry.Bytes())
			entry.Delete()
			return nil
		}},
		{Name: "halfway", Arity: 2, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.RW), Run: func(c plugins.Call) error {
			_ = c.Invoke(new(resp.Writer), datatest.Request("SET k half").Args)
			return plugins.ErrInterrupted
		}},
	})
	p.Exec.Fatal = func(error) {}
	read := record(t, p)
	r, batch, reply := p.NewRunner(), []exec.Request{datatest.Request("TAKE k")}, resp.Writer{}
	r.Begin()
	r.Prepare(batch)
	pending := r.Run(&batch[0], &reply)
	require.NoError(t, r.End())

	datatest.Do(p.NewRunner(), "HALFWAY k")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	pending.Wait(ctx, &reply)
	require.Equal(t, "*-1\r\n", string(reply.Bytes()))
	require.Empty(t, string(read()))
}

// unsavable is a guarded plugin whose values cannot enter the stream.
type unsavable struct{}

func (unsavable) Manifest() plugins.Manifest {
	store := func(c plugins.Call) error {
		c.Overwrite([]byte("k"), "unsavable").SetBytes([]byte("v"))
		c.Reply().OK()
		return nil
	}
	return plugins.Manifest{
		Name: "unsavable",
		Types: []plugins.Type{{
			Name: "unsavable", Kind: rdb.Module,
			Save: func(*rdb.Encoder, plugins.Value) { panic("a mistake") },
			Load: func(*rdb.Value, plugins.Entry) error { return nil },
		}},
		Commands: []plugins.Command{
			{Name: "store", Arity: 2, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.RW), Run: store},
			{Name: "storealone", Arity: 1, Flags: plugins.Write, Run: store},
			{Name: "storeinside", Arity: 2, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.RW), Run: func(c plugins.Call) error {
				return c.Invoke(c.Reply(), datatest.Request("STORE k").Args)
			}},
		},
	}
}

func TestAPanicWhileAChangeIsRecordedStopsTheNode(t *testing.T) {
	for _, line := range []string{"STOREALONE", "STOREINSIDE k"} {
		t.Run(line, func(t *testing.T) {
			p, stopped := datatest.New(t, unsavable{}), false
			p.Exec.Fatal = func(error) { stopped = true }
			p.Stream.Activate()
			require.NotPanics(t, func() { datatest.Do(p.NewRunner(), line) })
			require.True(t, stopped)
			require.Contains(t, datatest.Do(p.NewRunner(), "EXISTS k"), "stopping")
		})
	}
}
