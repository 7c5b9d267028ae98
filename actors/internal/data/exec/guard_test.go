package exec_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/datatest"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// declared is a plugin that has nothing but its manifest.
type declared plugins.Manifest

func (d declared) Manifest() plugins.Manifest { return plugins.Manifest(d) }

// standalone returns a server with two databases.
func standalone(t *testing.T, further ...plugins.Plugin) *datatest.Plane {
	p := datatest.New(t, further...)
	p.Slots.Databases = 2
	p.SetView(cluster.NewView(cluster.Layout{
		Nodes: []*cluster.Node{{ID: "me", Flags: cluster.Myself | cluster.Master}}, Up: true, Standalone: true,
		Ranges: []cluster.Range{{Last: hashslot.Count - 1, Owner: "me"}},
	}))
	return p
}

// requireCopies applies a master's stream, and compares the key k in each database.
func requireCopies(t *testing.T, master, replica *datatest.Plane, stream []byte) {
	_, err := replica.Exec.NewApplier(exec.FromMaster).Apply(t.Context(), stream)
	require.NoError(t, err)
	dumps := func(p *datatest.Plane) (all []string) {
		for r := p.NewRunner(); r.Client.Database < p.Slots.Databases; r.Client.Database++ {
			all = append(all, fmt.Sprintf("%q", datatest.Do(r, "DUMP k")))
		}
		return all
	}
	require.Equal(t, dumps(master), dumps(replica))
}

func intercept(p *datatest.Plane, name string, around func(c plugins.Call, next plugins.Handler) error) {
	exec.Intercept(p.Commands.Find([]byte(name)), &plugins.Manifest{
		Name: "around",
		Intercept: func(_ string, _ plugins.Command, next plugins.Handler) plugins.Handler {
			return func(c plugins.Call) error { return around(c, next) }
		},
	})
}

func TestACommandIsReplicatedInTheDatabaseThatItsInterceptorSelects(t *testing.T) {
	master := standalone(t)
	intercept(master, "append", func(c plugins.Call, next plugins.Handler) error {
		_ = c.Select(1)
		return next(c)
	})
	read := record(t, master)
	require.Equal(t, ":1", datatest.Do(master.NewRunner(), "APPEND k v"))
	requireCopies(t, master, standalone(t), read())
}

type counter struct{ count int64 }

func (*counter) Size() int { return 8 }

func TestAnInterceptorMayChangeAfterItsCommandWhatItOpenedBefore(t *testing.T) {
	counters := declared{Name: "counters", Types: []plugins.Type{{
		Name: "counter", Kind: rdb.Module,
		Save: func(out *rdb.Encoder, v plugins.Value) { out.Int(v.Object().(*counter).count) },
		Load: func(in *rdb.Value, entry plugins.Entry) error {
			entry.SetObject(&counter{in.Int()})
			return nil
		},
	}}, Commands: []plugins.Command{{Name: "relay", Arity: 3, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.RW), Run: func(c plugins.Call) error {
		return c.Invoke(c.Reply(), [][]byte{[]byte("APPEND"), c.Args()[1], c.Args()[2]})
	}}}}
	for what, open := range map[string]func(plugins.Entry) (change func()){
		"an object": func(entry plugins.Entry) func() {
			finished := new(counter)
			entry.SetObject(finished)
			return func() { finished.count++ }
		},
		"an entry": func(entry plugins.Entry) func() { return func() { entry.SetObject(&counter{1}) } },
	} {
		for _, name := range []string{"append", "relay"} {
			t.Run(what+" "+name, func(t *testing.T) {
				master := standalone(t, counters)
				intercept(master, name, func(c plugins.Call, next plugins.Handler) error {
					defer open(c.Overwrite([]byte("k"), "counter"))()
					return next(c)
				})
				read, r := record(t, master), master.NewRunner()
				require.Equal(t, ":1", datatest.Do(r, name+" other v"))
				require.Equal(t, "$1\r\nv", datatest.Do(r, "GET other"))
				requireCopies(t, master, standalone(t, counters), read())
			})
		}
	}
}

func TestAGuardedChangeToWholeDatabasesIsReplicated(t *testing.T) {
	endings := map[string]plugins.Handler{
		"fails":     func(plugins.Call) error { return plugins.ErrSyntax },
		"invokes":   func(c plugins.Call) error { return c.Invoke(c.Reply(), datatest.Request("APPEND k +").Args) },
		"just ends": func(c plugins.Call) error { c.Reply().OK(); return nil },
		"replicates": func(c plugins.Call) error {
			c.Replicate()
			c.Reply().OK()
			return nil
		},
	}
	for name, change := range map[string]func(plugins.Keyspace){
		"Flush": plugins.Keyspace.Flush, "FlushDatabase": plugins.Keyspace.FlushDatabase, "Swap": func(k plugins.Keyspace) { _ = k.Swap(1) },
	} {
		for how, end := range endings {
			t.Run(name+" "+how, func(t *testing.T) {
				sweeping := declared{Name: "sweeping", Commands: []plugins.Command{{Name: "sweep", Arity: 1, Flags: plugins.Write, Run: func(c plugins.Call) error {
					c.Overwrite([]byte("k"), "string").SetBytes([]byte("before"))
					change(c.Keyspace())
					return end(c)
				}}}}
				master := standalone(t, sweeping)
				read, r := record(t, master), master.NewRunner()
				r.Client.Database = 1
				datatest.Do(r, "SET k other")
				datatest.Do(master.NewRunner(), "SET bystander 1")
				datatest.Do(master.NewRunner(), "SWEEP")
				replica := standalone(t, sweeping)
				requireCopies(t, master, replica, read())
				require.Equal(t, master.Contents(), replica.Contents())
			})
		}
	}
}

func TestAGuardedChangeReachesAReplicaOnce(t *testing.T) {
	// Each step is a part of the command STEPS. NOTE counts outside the keys, and GROW changes a key.
	for _, script := range []string{
		"note tellNote get replicate",
		"grow get tellGrow",
		"tellGrow get invokeGrow",
		"invokeGrow tellGrow",
		"tellGrow get grow replicate",
		"note tellNote invokeGrow",
		"note tellNoteOfKey get",
		"note tellNote grow store",
		"grow store tellPersist",
	} {
		requireStepsCopied(t, script)
	}
}

// requireStepsCopied runs STEPS on a small and a large value, beside a key that has expired.
func requireStepsCopied(t *testing.T, script string) {
	for _, size := range []int{1, 10_000} {
		t.Run(fmt.Sprint(script, " ", size), func(t *testing.T) {
			var masterNotes, replicaNotes int
			master, replica := standalone(t, stepping(&masterNotes)), standalone(t, stepping(&replicaNotes))
			read, r := record(t, master), master.NewRunner()
			datatest.Do(r, "SET k "+strings.Repeat("v", size))
			datatest.Do(r, "SET {k}expired v EX 100")
			master.Exec.AdvanceClock(time.Hour)
			require.Equal(t, "+OK", datatest.Do(r, "STEPS k "+script))
			requireCopies(t, master, replica, read())
			require.Equal(t, masterNotes, replicaNotes)
			require.Equal(t, master.Slots.Count(), replica.Slots.Count())
		})
	}
}

func stepping(notes *int) plugins.Plugin {
	invoke := func(c plugins.Call, line string) { _ = c.Invoke(new(resp.Writer), datatest.Request(line).Args) }
	steps := map[string]func(plugins.Call){
		"note": func(plugins.Call) { *notes++ },
		"grow": func(c plugins.Call) {
			entry := c.Overwrite([]byte("k"), "string")
			entry.SetBytes([]byte(string(entry.Bytes()) + "+"))
		},
		"get":           func(c plugins.Call) { invoke(c, "GET k") },
		"invokeGrow":    func(c plugins.Call) { invoke(c, "APPEND k +") },
		"invokeNote":    func(c plugins.Call) { invoke(c, "NOTE") },
		"getExpired":    func(c plugins.Call) { invoke(c, "GET {k}expired") },
		"tellNote":      func(c plugins.Call) { c.Effect("NOTE") },
		"tellNoteOfKey": func(c plugins.Call) { c.Effect("STEPS").Text("k", "note") },
		"tellGrow":      func(c plugins.Call) { c.Effect("STEPS").Text("k", "grow") },
		"tellPersist":   func(c plugins.Call) { c.Effect("PERSIST").Text("k") },
		"store":         func(c plugins.Call) { c.EffectStore(c.Peek([]byte("k"))) },
		"replicate":     plugins.Call.Replicate,
	}
	return declared{Name: "stepping", Commands: []plugins.Command{
		{Name: "note", Arity: 1, Flags: plugins.Write, Run: func(c plugins.Call) error { *notes++; c.Replicate(); c.Reply().OK(); return nil }},
		{Name: "steps", Arity: -3, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.RW), Run: func(c plugins.Call) error {
			for _, step := range c.Args()[2:] {
				steps[string(step)](c)
			}
			c.Reply().OK()
			return nil
		}},
	}}
}

func TestWhatARepeatedHandlerInvokesRunsOnceOnAReplica(t *testing.T) {
	for _, script := range []string{
		"invokeNote note replicate",
		"invokeNote grow replicate",
		"invokeNote invokeGrow replicate",
		"invokeNote getExpired invokeNote replicate",
	} {
		requireStepsCopied(t, script)
	}
}

func TestWhatAnInterceptorInvokesReachesAReplicaBesideTheCommand(t *testing.T) {
	for _, unguarded := range []bool{false, true} {
		var masterNotes, replicaNotes int
		master, replica := standalone(t, stepping(&masterNotes)), standalone(t, stepping(&replicaNotes))
		exec.Intercept(master.Commands.Find([]byte("steps")), &plugins.Manifest{
			Name: "around", Unguarded: unguarded,
			Intercept: func(_ string, _ plugins.Command, next plugins.Handler) plugins.Handler {
				return func(c plugins.Call) error {
					require.NoError(t, c.Invoke(new(resp.Writer), datatest.Request("NOTE").Args))
					return next(c)
				}
			},
		})
		read := record(t, master)
		require.Equal(t, "+OK", datatest.Do(master.NewRunner(), "STEPS k note replicate"))
		requireCopies(t, master, replica, read())
		require.Equal(t, 2, replicaNotes)
	}
}

func TestAReplicaInAClusterLeavesAnInvokedMessageToTheBus(t *testing.T) {
	var delivered int
	shouting := commands{{Name: "shout", Arity: 1, Flags: plugins.PubSub | plugins.MayWrite, Run: func(c plugins.Call) error {
		c.AfterCommit(func() { delivered++ })
		return nil
	}}, {Name: "announce", Arity: 2, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.RW), Run: func(c plugins.Call) error {
		return c.Invoke(c.Reply(), datatest.Request("SHOUT").Args)
	}}}
	for want, replica := range []*datatest.Plane{datatest.New(t, shouting), standalone(t, shouting)} {
		_, err := replica.Exec.NewApplier(exec.FromMaster).Apply(t.Context(), datatest.Request("ANNOUNCE k").Raw)
		require.NoError(t, err)
		require.Equal(t, want, delivered)
	}
}
