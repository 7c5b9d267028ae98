package wasm

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/wasm/abi"
)

var key = []byte("k")

const expiry = 5000

// withKey returns a call that has a key of the given type open for writing. What is stored there is the number 7.
func withKey(typ plugins.Type) *call {
	typ.Name = "own"
	g := &guest{out: make(abi.Message, abi.IntSize, 1<<10), types: []ownType{{typ, abi.FirstOwn}}}
	var out rdb.Encoder
	out.BeginBrief(0)
	out.Int(7)
	e := &entry{call: &g.call, writable: true}
	e.reset(key, &abi.Stored{Type: abi.FirstOwn, Value: out.EndBrief(), ExpiresAt: expiry})
	g.call.guest, g.call.entries, g.call.opened, g.call.given.Args = g, []*entry{e}, 1, [][]byte{[]byte("command"), key}
	return &g.call
}

func changesIn(t *testing.T, kind int64, m abi.Message) []abi.Change {
	in := abi.Read(m[abi.IntSize:])
	require.Equal(t, kind, in.Int())
	changes := make([]abi.Change, in.Len())
	for i := range changes {
		in.Change(&changes[i])
	}
	require.NoError(t, in.Err())
	return changes
}

func TestLoadFillsAMissingKeyAndLeavesItsExpiry(t *testing.T) {
	c := withKey(plugins.Type{Load: func(in *rdb.Value, e plugins.Entry) error {
		require.False(t, e.Exists())
		e.Put([]byte{byte(in.Int())}, 0)
		e.Changed(plugins.EventPlugin, "loaded")
		return nil
	}})
	e, err := c.Write(key, "own")
	require.NoError(t, err)
	require.Equal(t, []byte{7}, e.Bytes())
	require.EqualValues(t, expiry, e.ExpiresAt())
	e.Changed(plugins.EventPlugin, "seen")
	require.Equal(t, []abi.Event{{Class: plugins.EventPlugin, Name: "seen"}}, changesIn(t, abi.Done, c.closeEntries(abi.Done))[0].Events)
}

func TestSaveMayLog(t *testing.T) {
	var c *call
	c = withKey(plugins.Type{Save: func(out *rdb.Encoder, _ plugins.Value) {
		host{guest: c.guest}.Logger().Info("saving")
		out.Int(8)
	}})
	c.entries[0].SetBytes([]byte{8})
	require.Equal(t, key, changesIn(t, abi.Done, c.closeEntries(abi.Done))[0].Key)
}

type counter struct {
	plugins.Object
	n int64
}

func TestACallThatOnlyLooksAtAnObjectAndBlocksDoesNotWakeItself(t *testing.T) {
	for _, c := range []struct {
		kind, add int64
		changes   int
	}{{abi.Blocked, 0, 0}, {abi.Blocked, 1, 1}, {abi.Done, 0, 1}} {
		call := withKey(plugins.Type{
			Save: func(out *rdb.Encoder, v plugins.Value) { out.Int(v.Object().(*counter).n) },
			Load: func(in *rdb.Value, e plugins.Entry) error {
				e.SetObject(&counter{n: in.Int()})
				return nil
			},
		})
		e, err := call.Write(key, "own")
		require.NoError(t, err)
		e.Object().(*counter).n += c.add
		require.Len(t, changesIn(t, c.kind, call.closeEntries(c.kind)), c.changes, "%+v", c)
	}
}

func TestWhatALargeMessageLeftIsDroppedBeforeTheNextRun(t *testing.T) {
	c := withKey(plugins.Type{})
	c.guest.handlers = []plugins.Handler{func(plugins.Call) error { return nil }}
	command := abi.Message(c.guest.inbox[:0]).Int(abi.Command).Call(&abi.Call{})
	c.guest.run(uint32(len(command)))
	require.NotEmpty(t, c.entries)
	c.guest.receive(2 << 20)
	c.guest.run(uint32(len(command)))
	require.Empty(t, c.entries)
}
