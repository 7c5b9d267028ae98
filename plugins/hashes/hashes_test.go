package hashes_test

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins/internal/plugintest"
)

const commands = `
	HGET h a                 => nil
	HGETALL h                => [] || {}
	HRANDFIELD h             => nil
	HRANDFIELD h -3          => []
	HSCAN h 0                => ["0" []]
	HDEL h a                 => 0
	HSET h a 1 b 2 a 3       => 2
	HSET h a 1 b             => -ERR wrong number of arguments for 'hset' command
	HMSET h "" ""            => OK
	HSETNX h a 9             => 0
	HSETNX h c three         => 1
	HMGET h a x ""           => ["3" nil ""]
	HEXISTS h ""             => 1
	HSTRLEN h c              => 5
	HLEN h                   => 4
	HKEYS h                  ~> ["" "a" "b" "c"]
	HVALS h                  ~> ["" "2" "3" "three"]
	HRANDFIELD h 9           ~> ["" "a" "b" "c"]
	HSCAN h 0 MATCH c        => ["0" ["c" "three"]]
	HSCAN h 0 MATCH c NOVALUES => ["0" ["c"]]

	HINCRBY h a -13          => -10
	HINCRBY h c 1            => -ERR hash value is not an integer
	HINCRBY h a -9223372036854775807 => -ERR increment or decrement would overflow
	HINCRBYFLOAT h d 0.1     => "0.1"
	HINCRBYFLOAT h d 0.2     => "0.3"
	HINCRBYFLOAT h c 1       => -ERR hash value is not a float
	HINCRBYFLOAT new d inf   => -ERR value is NaN or Infinity
	EXISTS new               => 0

	EXPIRE h 100
	HDEL h "" b c d x        => 4
	HSET h a 1               => 0
	TTL h                    =~ 9\d|100
	HGETALL h                => ["a" "1"] || {"a" "1"}
	HRANDFIELD h             => "a"
	HRANDFIELD h 0           => []
	HRANDFIELD h -2 WITHVALUES => ["a" "1" "a" "1"] || [["a" "1"] ["a" "1"]]
	HRANDFIELD h 1 x         => -ERR syntax error
	HRANDFIELD h -9223372036854775807 WITHVALUES => -ERR value is out of range
	HDEL h a a               => 1
	EXISTS h                 => 0

	HSETEX h FXX FIELDS 1 a 1         => 0
	HSETEX h FNX FIELDS 1 a 1         => 1
	HSETEX h KEEPTTL FIELDS 2 a 2 b 3 => 1
	HSETEX h FIELDS 2 a 1             => -ERR numfields ...
	HMGET h a b                       => ["2" "3"]

	SET s x
	HSET s a 1               => -WRONGTYPE ...
	HGET s a                 => -WRONGTYPE ...
`

func TestHashes(t *testing.T) {
	node := plugintest.Start(t)
	for _, form := range []struct{ encoding, limit string }{{"hashtable", "0"}, {"listpack", "512"}} {
		t.Run(form.encoding, func(t *testing.T) {
			node.Run(t, "CONFIG SET hash-max-ziplist-entries "+form.limit+commands)
			node.RoundTrip(t, "h", `HSET h a 1 "" x b -007`+"\n"+`OBJECT ENCODING h => "`+form.encoding+`"`, "HGETALL h", "OBJECT ENCODING h")
		})
	}
	t.Run("a long value ends the compact form", func(t *testing.T) {
		node.Run(t, `
			HSET h a 1 b `+strings.Repeat("x", 64)+`
			OBJECT ENCODING h => "listpack"
			HSET h b `+strings.Repeat("x", 65)+` => 0
			OBJECT ENCODING h => "hashtable"
			HGET h a => "1"`)
	})
	t.Run("a payload with a repeated field is refused", func(t *testing.T) {
		e := rdb.NewEncoder(nil, rdb.Version10)
		e.BeginPayload(rdb.Hash, "")
		e.Len(2)
		for range 4 {
			e.Text("a")
		}
		e.EndValue()
		require.NoError(t, e.Seal())
		c := node.Dial(t, 2)
		assert.Contains(t, c.Do("RESTORE", "twice", "0", string(e.Buffered())).String(), "-ERR Bad data format")
		c.Play("EXISTS twice => 0")
	})
	t.Run("random edits agree with a map", func(t *testing.T) { testRandomEdits(t, node.Dial(t, 2)) })
}

func testRandomEdits(t *testing.T, c *plugintest.Conn) {
	c.Must("CONFIG", "SET", "hash-max-listpack-entries", "150", "hash-max-listpack-value", "400")
	random, model := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	for step := 1; step <= 1500; step++ {
		field := strconv.Itoa(random.IntN(step/3 + 1))
		if random.IntN(4) == 0 {
			c.Must("HDEL", "random", field)
			delete(model, field)
		} else {
			model[field] = strings.Repeat(field, random.IntN(130))
			c.Must("HSET", "random", field, model[field])
		}
		if step%100 == 0 {
			require.True(t, maps.Equal(model, scanAll(c, "random")), "step %d", step)
		}
	}
	c.Play(`OBJECT ENCODING random => "hashtable"`)
}

func scanAll(c *plugintest.Conn, key string) map[string]string {
	all := map[string]string{}
	for cursor := "0"; ; {
		reply := c.Must("HSCAN", key, cursor)
		for pairs := reply.Items[1].Items; len(pairs) > 0; pairs = pairs[2:] {
			all[pairs[0].Text] = pairs[1].Text
		}
		if cursor = reply.Items[0].Text; cursor == "0" {
			return all
		}
	}
}
