package sets_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins/internal/plugintest"
)

// commands runs in each form: # is dropped for integers, or becomes a letter.
const commands = `
	SMEMBERS s              => [] || ~[]
	SPOP s                  => nil
	SPOP s 2                => [] || ~[]
	SRANDMEMBER s           => nil
	SRANDMEMBER s -2        => []
	SADD s #3 #1 #2 #1      => 3
	SCARD s                 => 3
	SISMEMBER s #2          => 1
	SMISMEMBER s #1 #01 z   => [1 0 0]
	SRANDMEMBER s 5         ~> ["#1" "#2" "#3"]
	SRANDMEMBER s 1 1       => -ERR syntax error
	SSCAN s 0 MATCH *2      => ["0" ["#2"]]
	SREM s #1 #3 #4         => 2
	SRANDMEMBER s           => "#2"
	SRANDMEMBER s -2        => ["#2" "#2"]
	SPOP s -1               => -ERR value is out of range, must be positive
	SPOP s 0                => [] || ~[]
	SPOP s                  => "#2"
	EXISTS s                => 0

	SADD {k}a #1 #2 #3
	SADD {k}b #2 #3 #4
	SET {k}text x EX 100
	SINTER {k}a {k}b        ~> ["#2" "#3"] || ~["#2" "#3"]
	SINTER {k}a {k}none     => [] || ~[]
	SINTER {k}none {k}text  => -WRONGTYPE ...
	SDIFF {k}a {k}none {k}b => ["#1"] || ~["#1"]
	SDIFF {k}a {k}x {k}x {k}x {k}x {k}b => ["#1"] || ~["#1"]
	SUNION {k}a {k}b        ~> ["#1" "#2" "#3" "#4"] || ~["#1" "#2" "#3" "#4"]
	SINTERCARD 2 {k}a {k}b  => 2
	SINTERCARD 2 {k}a {k}b LIMIT 1 => 1
	SINTERCARD 1 {k}a LIMIT -1 => -ERR LIMIT can't be negative
	SINTERCARD 1 {k}a LIMIT => -ERR syntax error

	SMOVE {k}a {k}text #1   => -WRONGTYPE ...
	SMOVE {k}none {k}text #1 => 0
	SMOVE {k}a {k}a #1      => 1
	SMOVE {k}a {k}c #1      => 1
	SMOVE {k}c {k}b #1      => 1
	EXISTS {k}c             => 0
	SUNIONSTORE {k}text {k}a => 2
	TTL {k}text             => -1
	SDIFFSTORE {k}b {k}b {k}a => 2
	SINTERSTORE {k}text {k}a {k}b => 0
	EXISTS {k}text          => 0
	SPOP {k}b 9             ~> ["#1" "#4"] || ~["#1" "#4"]
	EXISTS {k}b             => 0
`

func TestSets(t *testing.T) {
	node := plugintest.Start(t)
	for _, form := range []struct{ encoding, prefix, limit string }{{"hashtable", "m", "0"}, {"listpack", "m", "128"}, {"intset", "", "128"}} {
		t.Run(form.encoding, func(t *testing.T) {
			fill := strings.NewReplacer("#", form.prefix).Replace
			node.Run(t, "CONFIG SET set-max-listpack-entries "+form.limit+fill(commands))
			node.RoundTrip(t, "s", fill("SADD s #5 #-70000\n")+`OBJECT ENCODING s => "`+form.encoding+`"`, "SMEMBERS s", "OBJECT ENCODING s")
		})
	}
	t.Run("forms change as members arrive", func(t *testing.T) {
		node.Run(t, `
			SADD s 7 -1 40000 -9223372036854775808 => 4
			SSCAN s 0         => ["0" ["-9223372036854775808" "-1" "7" "40000"]]
			OBJECT ENCODING s => "intset"
			SADD s 07 7 ""    => 2
			OBJECT ENCODING s => "listpack"
			SADD s `+strings.Repeat("x", 65)+`
			OBJECT ENCODING s => "hashtable"
			SMISMEMBER s -1 07 "" 8 => [1 1 1 0]`)
	})
	t.Run("a payload with a repeated member is refused", func(t *testing.T) {
		e := rdb.NewEncoder(nil, rdb.Version10)
		e.BeginPayload(rdb.Set, "")
		e.Len(2)
		e.Text("1")
		e.Text("1")
		e.EndValue()
		require.NoError(t, e.Seal())
		c := node.Dial(t, 2)
		assert.Contains(t, c.Do("RESTORE", "twice", "0", string(e.Buffered())).String(), "-ERR Bad data format")
		c.Play("EXISTS twice => 0")
	})
	t.Run("popping yields each member once", func(t *testing.T) {
		c := node.Dial(t, 2)
		for _, size := range []int{100, 3000} {
			testPopAll(t, c, "", size)
			testPopAll(t, c, "m", size)
		}
	})
}

func testPopAll(t *testing.T, c *plugintest.Conn, prefix string, size int) {
	add, left := []string{"SADD", "pool"}, map[string]bool{}
	for i := range size {
		member := prefix + strconv.Itoa(i*i)
		add, left[member] = append(add, member), true
	}
	c.Must(add...)
	for count := 1; len(left) > 0; count *= 3 {
		popped := append([]plugintest.Reply{c.Must("SPOP", "pool")}, c.Must("SPOP", "pool", strconv.Itoa(count)).Items...)
		require.Len(t, popped, min(count+1, len(left)))
		for _, member := range popped {
			require.True(t, left[member.Text], member.Text)
			delete(left, member.Text)
		}
	}
	c.Play("EXISTS pool => 0")
}
