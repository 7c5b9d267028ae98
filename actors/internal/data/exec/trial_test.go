package exec_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/datatest"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// straying has commands that are run as trials in a half-moved slot.
var straying = declared{Name: "straying", Unguarded: true, Commands: []plugins.Command{
	{Name: "stray", Arity: 2, Flags: plugins.ReadOnly, Keys: plugins.FirstKey(plugins.RO), Run: func(c plugins.Call) error {
		c.Reply().Bulk(c.Peek([]byte("{k}elsewhere")).Bytes())
		return nil
	}},
	{Name: "second", Arity: 1, Run: func(c plugins.Call) error {
		_ = c.Select(1)
		exec.KeepDatabase(c)
		c.Reply().OK()
		return nil
	}},
}}

// beginMoving has the slot of k move to another node, key by key.
func beginMoving(p *datatest.Plane) {
	p.Exec.InDoubt = func(int) <-chan struct{} { return nil }
	p.SetView(cluster.NewView(cluster.Layout{
		Nodes: []*cluster.Node{{ID: "me", ShardID: "ours", Flags: cluster.Myself | cluster.Master}, {ID: "peer", ShardID: "theirs", Flags: cluster.Master}}, Up: true,
		Ranges: []cluster.Range{{Last: hashslot.Count - 1, Owner: "me"}},
		Moves:  []cluster.Move{{Slot: hashslot.Of([]byte("k")), Peer: "peer"}},
	}))
}

func runTransaction(t *testing.T, r *exec.Runner, lines ...string) string {
	batch, reply := []exec.Request{datatest.Request("EXEC")}, resp.Writer{}
	for _, line := range lines {
		batch = append(batch, datatest.Request(line))
	}
	r.Begin()
	r.Prepare(batch)
	require.Nil(t, r.Exec(&batch[0], batch[1:], nil, &reply))
	require.NoError(t, r.End())
	return string(reply.Bytes())
}

func TestAnUndoneTransactionSelectsNoDatabase(t *testing.T) {
	p := datatest.New(t, straying)
	p.Slots.Databases = 2
	r := p.NewRunner()
	datatest.Do(r, "SET k 1")
	beginMoving(p)
	require.Contains(t, runTransaction(t, r, "SECOND", "STRAY k"), "-TRYAGAIN")
	require.Zero(t, r.Client.Database)
}

func TestATrialThatCannotBeUndoneKeepsItsEffects(t *testing.T) {
	further := commands{{Name: "wipe", Arity: 2, Flags: plugins.Write | plugins.Exclusive, Keys: plugins.FirstKey(plugins.RW), Run: func(c plugins.Call) error {
		c.Keyspace().Flush()
		c.Reply().OK()
		return nil
	}}, {Name: "fail", Arity: 2, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.RW), Run: func(c plugins.Call) error {
		end := exec.Tentatively(c)
		_ = c.Invoke(new(resp.Writer), datatest.Request("SET k 3").Args)
		return end(plugins.ErrSyntax)
	}}}
	for _, transaction := range [][]string{{"FLUSHALL", "SET k 2", "FAIL k"}, {"WIPE k", "STRAY k"}} {
		t.Run(transaction[0], func(t *testing.T) {
			master, replica := datatest.New(t, straying, further), datatest.New(t, straying, further)
			read, r := record(t, master), master.NewRunner()
			datatest.Do(r, "SET k 1")
			beginMoving(master)
			require.NotContains(t, runTransaction(t, r, transaction...), "TRYAGAIN")
			_, err := replica.Exec.NewApplier(exec.FromMaster).Apply(t.Context(), read())
			require.NoError(t, err)
			require.Equal(t, master.Contents(), replica.Contents())
			require.NotEqual(t, "3", master.Contents()["k"])
		})
	}
}

func TestAnUndoTakesBackTheExpiryOfWhatTheTrialWrote(t *testing.T) {
	fleeting := declared{Name: "fleeting", Commands: []plugins.Command{{Name: "fleet", Arity: 2, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.RW), Run: func(c plugins.Call) error {
		c.Overwrite(c.Args()[1], "string").SetExpiry(1)
		c.Peek(c.Args()[1])
		c.Peek([]byte("{k}elsewhere"))
		return nil
	}}}}
	master, replica := datatest.New(t, fleeting), datatest.New(t)
	read, r := record(t, master), master.NewRunner()
	master.Watermark.Tenure().Require(commitlog.InSync{Alone: true})
	datatest.Do(r, "SET k 1")
	events := make(chan string, 8)
	master.Exec.Hooks.KeyEvent.Add(func(r *exec.Runner, event exec.KeyEvent) { r.AfterCommit(0, func() { events <- event.Name }) })
	beginMoving(master)
	require.Contains(t, datatest.Do(r, "FLEET k"), "-TRYAGAIN")
	requireCopies(t, master, replica, read())
	datatest.Do(r, "DEL k")
	for event := ""; event != "del"; {
		event = <-events
		require.NotEqual(t, "expired", event)
	}
}
