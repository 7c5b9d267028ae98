package exec_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/datatest"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// commands is an unguarded plugin of a test's own commands.
type commands []plugins.Command

func (c commands) Manifest() plugins.Manifest {
	return plugins.Manifest{Name: "commands", Unguarded: true, DeclaredKeysOnly: true, Commands: c}
}

var regret = commands{
	// REGRET runs SET with its arguments, reads that key and {k}old, and undoes it all.
	{Name: "regret", Arity: -3, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.RW), Run: func(c plugins.Call) error {
		end := exec.Tentatively(c)
		err := c.Invoke(new(resp.Writer), append([][]byte{[]byte("SET")}, c.Args()[1:]...))
		c.Peek(c.Args()[1])
		c.Peek([]byte("{k}old"))
		return end(errors.Join(err, errors.New("undone")))
	}},
}

func TestARemovalKeepsItsPlaceAmongTheWritesOfItsTurn(t *testing.T) {
	for name, test := range map[string]struct {
		importMode  bool
		transaction []string
	}{
		"a key that expires in another database": {false, []string{"SWAPDB 0 1", "GET {k}", "SWAPDB 0 1"}},
		"a key that is written too late":         {true, []string{"SET {k} new PXAT 1", "APPEND {k} x"}},
		"an expiry among undone writes":          {false, []string{"REGRET {k} new"}},
		"an expiry of an undone write":           {true, []string{"REGRET {k} new PXAT 1"}},
	} {
		t.Run(name, func(t *testing.T) {
			master, replica := datatest.New(t, regret), datatest.New(t, regret)
			for _, p := range []*datatest.Plane{master, replica} {
				p.Slots.Databases = 2
				p.SetView(cluster.NewView(cluster.Layout{
					Nodes: []*cluster.Node{{ID: "me", Flags: cluster.Myself | cluster.Master}}, Up: true, Standalone: true,
					Ranges: []cluster.Range{{Last: hashslot.Count - 1, Owner: "me"}},
				}))
			}
			read, r := record(t, master), master.NewRunner()
			runBatch(t, r, "SET {k} first", "SET {k}old 1 EX 100")
			r.Client.Database = 1
			runBatch(t, r, "SET {k} other EX 100")
			r.Client.Database = 0
			master.Exec.AdvanceClock(time.Hour)
			master.Exec.ImportMode.Store(test.importMode)

			batch := []exec.Request{datatest.Request("EXEC")}
			for _, line := range test.transaction {
				batch = append(batch, datatest.Request(line))
			}
			r.Begin()
			r.Prepare(batch)
			reply := resp.Writer{}
			require.Nil(t, r.Exec(&batch[0], batch[1:], nil, &reply))
			require.NoError(t, r.End())

			_, err := replica.Exec.NewApplier(exec.FromMaster).Apply(t.Context(), read())
			require.NoError(t, err)
			require.Equal(t, master.Slots.Count(), replica.Slots.Count())
			replica.Exec.AdvanceClock(time.Hour)
			require.Equal(t, master.Contents(), replica.Contents())
		})
	}
}
