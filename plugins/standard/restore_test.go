package standard_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins/internal/plugintest"
)

// trailerLen is the length of a payload's version and checksum.
const trailerLen = 10

// FuzzRestore checks that whatever RESTORE accepts is a sound value: the
// commands of its type run on it, and what they leave can be restored again.
func FuzzRestore(f *testing.F) {
	node, kinds := plugintest.Start(f), []string{"str", "hll", "hash", "list", "set", "zset", "places", "stream"}
	all, shapes := loadShapes(f, "commands.txt"), map[string][]shape{}
	c := node.Dial(f, 2)
	for i, kind := range kinds {
		shapes[kind] = slices.DeleteFunc(slices.Clone(all), func(s shape) bool { return !slices.Contains(s.words, kind) })
		for seed := range uint64(6) {
			c.Must("FLUSHALL")
			exercise(f, c, shapes[kind], seed, 20<<(seed/2))
			if payload := c.Must("DUMP", "{t}"+kind+"1"); !payload.Null {
				f.Add(uint8(i), seed, []byte(payload.Text[:len(payload.Text)-trailerLen]))
			}
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, seed uint64, body []byte) {
		c, kind := node.Dial(t, 2), kinds[int(which)%len(kinds)]
		key, payload := "{t}"+kind+"1", rdb.NewEncoder(nil, rdb.Version11)
		payload.Raw(body)
		require.NoError(t, payload.Seal())
		c.Must("FLUSHALL")
		if reply := c.Do("RESTORE", key, "0", string(payload.Buffered())); reply.Kind == '-' {
			require.NotContains(t, reply.Text, "panic")
			require.Equal(t, "0", c.Must("DBSIZE").Text)
			return
		}
		exercise(t, c, shapes[kind], seed, 20)
		if again := c.Must("DUMP", key); !again.Null {
			c.Must("RESTORE", key, "0", again.Text, "REPLACE")
		}
	})
}

// exercise runs random commands, each in a transaction so that none blocks.
func exercise(t testing.TB, c *plugintest.Conn, shapes []shape, seed uint64, count int) {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0)), shapes: shapes}
	for range count {
		args := g.next().args
		c.Send("MULTI")
		c.Send(args...)
		c.Send("EXEC")
		c.Receive()
		c.Receive()
		require.NotContains(t, c.Receive().String(), "internal error", "%q", args)
	}
}
