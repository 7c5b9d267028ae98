package snapshot_test

import (
	"bytes"
	"flag"
	"iter"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/data/datatype"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/data/snapshot"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

var frozenSeeds = flag.Uint64("frozen-seeds", 2, "how many histories to try with each type of frozen value")

// freezing is one value on its way into a payload. The test decides when it takes each step.
type freezing struct {
	atCut   []byte
	payload bytes.Buffer
	step    func() (_ struct{}, more bool)
}

// freeze returns nil if {k} holds nothing that can be frozen.
func (n largeNode) freeze(t *testing.T) *freezing {
	f, key := &freezing{}, []byte("{k}")
	var frozen plugins.Frozen
	var typ *plugins.Type
	var kind rdb.Kind
	n.runner.Begin()
	n.runner.Visit(hashslot.Of(key), func(turn exec.Turn) {
		var item keyspace.Item
		if turn.Table().Seek(&item, key, n.Slots.Store.Hash(key)); item.Exists() {
			typ = n.Types.At(item.Type())
			kind = datatype.KindOf(typ, item.Object())
			f.atCut, frozen = n.Types.Dump(turn.Stored(key), rdb.Own()), snapshot.Freeze(item, typ)
		}
	})
	require.NoError(t, n.runner.End())
	if frozen == nil {
		return nil
	}
	// It stops wherever a command could come between: around each turn, and at each write outside one.
	step, stop := iter.Pull(func(yield func(struct{}) bool) {
		inTurn := false
		out := rdb.NewEncoder(writerFunc(func(data []byte) {
			if f.payload.Write(data); !inTurn {
				yield(struct{}{})
			}
		}), rdb.VersionValkey)
		out.BeginPayload(kind, typ.Name)
		frozen(out, func(step func()) {
			yield(struct{}{})
			inTurn = true
			step()
			inTurn = false
			yield(struct{}{})
		})
		out.EndValue()
		assert.NoError(t, out.Seal())
	})
	t.Cleanup(stop)
	f.step = step
	return f
}

// restored tells what a payload holds, in a form that does not depend on the order in which it was saved.
func (n largeNode) restored(t *testing.T, typ string, payload []byte) []string {
	_, err := n.Exec.NewApplier(exec.FromFile).Apply(t.Context(), resp.AppendCommand(nil, "RESTORE", "{k}", "0", string(payload), "REPLACE"))
	require.NoError(t, err)
	return n.read(typ)
}

func TestAFrozenValueStaysAsItWasWhateverHappensToIt(t *testing.T) {
	for typ, spec := range largeTypes {
		t.Run(typ, func(t *testing.T) {
			n, reader := newLargeNode(t), newLargeNode(t)
			anyKey := []string{"RENAME {k} {k}2", "COPY {k} {k}2 REPLACE", "RENAME {k}2 {k}", "DEL {k}", "PERSIST {k}"}
			for seed := range *frozenSeeds {
				n.random = rand.New(rand.NewPCG(seed, 0))
				n.count = 600 + n.random.IntN(1200)
				n.run("DEL {k}", 0)
				n.fill(t, typ)
				running := []*freezing{n.freeze(t)}
				for further := snapshot.Lanes - 1; len(running) > 0; {
					switch draw := n.random.IntN(100); {
					case draw < 1:
						n.runSome(anyKey, 2)
					case draw < 3:
						n.runSome(spec.upheavals, 1)
					case draw < 15 && further > 0:
						further--
						if f := n.freeze(t); f != nil {
							running = append(running, f)
						}
					case draw < 50:
						n.change(typ, n.random.IntN(60))
					default:
						i := n.random.IntN(len(running))
						f := running[i]
						if _, more := f.step(); more {
							continue
						}
						running = slices.Delete(running, i, i+1)
						// Only the types with a cursor save in another order.
						if got := f.payload.Bytes(); strings.HasSuffix(typ, "hash") || strings.HasSuffix(typ, "set") {
							require.Equal(t, reader.restored(t, typ, f.atCut), reader.restored(t, typ, got), "seed %d", seed)
						} else {
							// The version and the checksum of a payload come last.
							require.True(t, bytes.Equal(f.atCut[:len(f.atCut)-10], got[:len(got)-10]), "seed %d", seed)
						}
					}
				}
			}
		})
	}
}

// The append-only file of a server without slots can hold such a command.
func TestAFrozenValueMayChangeSlotsWhileItIsSaved(t *testing.T) {
	for _, typ := range []string{"hash", "zset", "string"} {
		n := newLargeNode(t)
		n.fill(t, typ)
		cut, want := n.cut(t, snapshot.Options{}), n.read(typ)
		_, err := n.Exec.NewApplier(exec.FromFile).Apply(t.Context(), resp.AppendCommand(nil, "RENAME", "{k}", "{elsewhere}"))
		require.NoError(t, err)
		var changes []string
		for _, change := range largeTypes[typ].changes {
			changes = append(changes, strings.ReplaceAll(change, "{k}", "{elsewhere}"))
		}
		assert.Equal(t, want, save(t, cut, func() { n.runSome(changes, 100) }).read(typ))
	}
}

func TestElementsThatComeAndGoCostAFrozenValueNothing(t *testing.T) {
	for typ, churn := range map[string][2]string{"hash": {"HSET {k} @$ 1", "HDEL {k} @$"}, "zset": {"ZADD {k} 1 @@$", "ZREM {k} @@$"}} {
		n := newLargeNode(t)
		n.count = 600
		n.fill(t, typ)
		f := n.freeze(t)
		const rounds = 10_000
		grown := keptBy(func() {
			for i := range rounds {
				n.run(churn[0], i)
				n.run(churn[1], i)
			}
		})
		assert.Less(t, grown, rounds*len(filler)/2, typ)
		_, more := f.step()
		assert.True(t, more)
	}
}

func keptBy(work func()) int {
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := live()
	work()
	return live() - before
}
