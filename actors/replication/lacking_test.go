package replication_test

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/testcluster"
)

// versioned is a plugin whose newer version adds a command with a type of its own, and an option of two others.
type versioned struct{ newer bool }

func (v versioned) Manifest() plugins.Manifest {
	check := func([][]byte) error {
		if !v.newer {
			return errors.New("no such option")
		}
		return nil
	}
	write := func(name, typ string) plugins.Command {
		return plugins.Command{Name: name, Arity: 2, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.OW), Run: func(c plugins.Call) error {
			if err := check(c.Args()); err != nil {
				return err
			}
			c.Overwrite(c.Args()[1], typ).SetBytes([]byte("1"))
			c.Reply().OK()
			return nil
		}}
	}
	m := plugins.Manifest{Name: "versioned", Unguarded: true, Commands: []plugins.Command{write("checked", "string"), write("unchecked", "string")}}
	m.Commands[0].CheckArgs = check
	if v.newer {
		m.Commands = append(m.Commands, write("novel", "novel"))
		m.Types = []plugins.Type{{Name: "novel", Kind: rdb.Module,
			Save: func(out *rdb.Encoder, _ plugins.Value) { out.Uint(1) },
			Load: func(*rdb.Value, plugins.Entry) error { return errors.ErrUnsupported }}}
	}
	return m
}

// newerMaster returns a shard whose master is newer than its replica. It promises nothing, as Redis does.
func newerMaster(t *testing.T, masters int) (c *testcluster.Cluster, master, replica *testcluster.Node) {
	t.Parallel()
	var started atomic.Int32
	c = testcluster.Start(t, testcluster.Options{Masters: masters, Transport: "tcp", Config: map[string]string{"replica-ack": "none"},
		Plugins: func() []plugins.Plugin { return []plugins.Plugin{versioned{newer: int(started.Add(1)) <= masters}} }})
	master = c.Owner("k")
	replica = c.AddNode(master)
	do(t, master, "SET", "k", "kept")
	awaitEqual(t, master, replica)
	return c, master, replica
}

func TestAReplicaThatLacksACommandKeepsItsDataBacksOffAndSaysSo(t *testing.T) {
	c, master, replica := newerMaster(t, 3)
	do(t, master, "NOVEL", "{k}novel")
	awaitLog(t, replica, "in=30s")
	require.Contains(t, replica.Log(), "unknown command")
	require.Contains(t, replica.Info("master_link_down_reason"), "novel")
	require.Equal(t, "2", master.Info("sync_full"))
	reader := dial(t, replica)
	reader.ask("READONLY")
	require.Equal(t, ":1", reader.ask("EXISTS k"))

	master.Kill()
	c.Settle()
	require.Equal(t, "kept", do(t, replica, "GET", "k"))
}

func TestAFullSyncGetsAReplicaPastACommandThatItLacks(t *testing.T) {
	_, master, replica := newerMaster(t, 1)
	do(t, master, "UNCHECKED", "{k}new")
	awaitEqual(t, master, replica)
	require.Equal(t, []string{"2", "0"}, []string{master.Info("sync_full"), master.Info("sync_partial_ok")})
	require.Empty(t, replica.Info("master_link_down_reason"))
}

func TestAReplicaIsNoCopyOnceItHasAppliedHalfATransaction(t *testing.T) {
	for command, want := range map[string]string{"NOVEL": ":0", "CHECKED": ":0", "UNCHECKED": "-MOVED"} {
		t.Run(command, func(t *testing.T) {
			_, master, replica := newerMaster(t, 1)
			do(t, master, "CONFIG", "SET", "repl-diskless-sync-delay", 600)
			do(t, master, "EVAL", "redis.call('SET', KEYS[1], 1) redis.call(ARGV[1], KEYS[1] .. 2)", 1, "{k}half", command)
			awaitLog(t, replica, "will ask for a full sync")
			require.Regexp(t, "(?i)"+command, replica.Info("master_link_down_reason"))
			reader := dial(t, replica)
			reader.ask("READONLY")
			require.Contains(t, reader.ask("EXISTS {k}half"), want)
		})
	}
}
