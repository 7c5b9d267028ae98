package exec_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/data/datatest"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
)

// fuse is a Timed value that is due at its own number.
type fuse int64

func (fuse) Size() int           { return 8 }
func (f fuse) NextExpiry() int64 { return int64(f) }

// fuses is a plugin that panics when the key {k}bad is due.
type fuses struct{ panics int }

func (f *fuses) Manifest() plugins.Manifest {
	light := func(c plugins.Call) error {
		minutes, err := plugins.Int(c.Args()[2])
		c.Overwrite(c.Args()[1], "fuse-type").SetObject(fuse(c.Now() + minutes*60_000))
		c.Reply().OK()
		return err
	}
	expire := func(_ plugins.Call, e plugins.Entry) {
		if string(e.Key()) == "{k}bad" {
			f.panics++
			panic("a mistake")
		}
		e.Delete()
	}
	return plugins.Manifest{
		Name:     "fuses",
		Commands: []plugins.Command{{Name: "light", Arity: 3, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.OW), Run: light}},
		Types: []plugins.Type{{
			Name: "fuse-type", Kind: rdb.Module, Expire: expire,
			Save: func(*rdb.Encoder, plugins.Value) {}, Load: func(*rdb.Value, plugins.Entry) error { return nil },
		}},
	}
}

func TestAValueWhoseTypeCannotExpireItHoldsUpNoOther(t *testing.T) {
	plugin := new(fuses)
	p := datatest.New(t, plugin)
	r := p.NewRunner()
	datatest.Do(r, "LIGHT {k}bad 1")
	datatest.Do(r, "LIGHT {k}good 2")
	p.Exec.AdvanceClock(time.Hour)
	for range 3 {
		require.False(t, r.ExpireSome(hashslot.Of([]byte("k")), 1000))
	}
	require.Equal(t, 1, p.Slots.Len(hashslot.Of([]byte("k"))))
	require.Equal(t, 1, plugin.panics)
}
