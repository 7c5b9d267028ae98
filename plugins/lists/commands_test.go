package lists_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
)

const ends = `
	LPUSHX {l}a x         => 0
	RPUSH {l}a c d e      => 3
	LPUSH {l}a b a        => 5
	RPUSHX {l}a f g       => 7
	LPOP {l}a             => "a"
	RPOP {l}a 2           => ["g" "f"]
	LPOP {l}a 0           => []
	LPOP {l}a -1          => -ERR value is out of range, must be positive
	LPOP {l}a 1 1         => -ERR wrong number of arguments for 'lpop' command
	LPOP {l}none 1        => nil
	LMOVE {l}a {l}a LEFT RIGHT => "b"
	RPOPLPUSH {l}a {l}b   => "b"
	SET {l}s text
	LMOVE {l}a {l}s LEFT LEFT  => -WRONGTYPE ...
	LMOVE {l}a {l}b UP LEFT    => -ERR syntax error
	LMPOP 0 {l}a LEFT          => -ERR numkeys should be greater than 0
	LMPOP 1 {l}a LEFT COUNT 0  => -ERR count should be greater than 0
	LMPOP 2 {l}none {l}a RIGHT COUNT 9 => ["{l}a" ["e" "d" "c"]]
	EXISTS {l}a           => 0
	EXPIRE {l}b 100
	RPOPLPUSH {l}b {l}b   => "b"
	TTL {l}b              =~ 100|9\d
	BRPOP {l}a {l}b 0     => ["{l}b" "b"]
	BLPOP {l}a 0.001      => nil
	BLPOP {l}a -1         => -ERR timeout is negative
`

const elements = `
	RPUSH l a b a c a ""
	LRANGE l -100 1       => ["a" "b"]
	LRANGE l 4 9223372036854775807 => ["a" ""]
	LRANGE l 3 2          => []
	LINDEX l -3           => "c"
	LINDEX l 6            => nil
	LPOS l a RANK 2       => 2
	LPOS l a RANK -1 COUNT 2    => [4 2]
	LPOS l a COUNT 0 MAXLEN 3   => [0 2]
	LPOS l z              => nil
	LPOS l a RANK 0       => -ERR RANK can't be zero...
	LSET l -1 longer      => OK
	LSET l 1 B            => OK
	LSET l 6 x            => -ERR index out of range
	LSET none 0 x         => -ERR no such key
	LINSERT l AFTER c d   => 7
	LINSERT l BEFORE z y  => -1
	LREM l -2 a           => 2
	LRANGE l 0 -1         => ["a" "B" "c" "d" "longer"]
	LTRIM l 1 -2          => OK
	LRANGE l 0 -1         => ["B" "c" "d"]
	LTRIM l 1 0           => OK
	EXISTS l              => 0
`

func TestCommands(t *testing.T) {
	node := plugintest.Start(t)
	for _, size := range []string{"1", "3", "-2"} {
		t.Run("chunks of "+size, func(t *testing.T) {
			node.Dial(t, 2).Must("CONFIG", "SET", "list-max-listpack-size", size)
			node.Run(t, ends)
			node.Run(t, elements)
			node.RoundTrip(t, "l", "RPUSH l a 1 '' b -7 "+strings.Repeat("x", 200), "LRANGE l 0 -1", "LINDEX l 1")
		})
	}
	t.Run("a list is packed again at half the limit", func(t *testing.T) {
		node.Run(t, `
			CONFIG SET list-max-ziplist-size 4
			RPUSH l 1 2 3 4
			OBJECT ENCODING l => "listpack"
			RPUSH l 5
			LPOP l 2
			OBJECT ENCODING l => "quicklist"
			LPOP l
			OBJECT ENCODING l => "listpack"
		`)
	})
	t.Run("waiters are served in order of arrival", func(t *testing.T) {
		c := node.Dial(t, 2)
		var waiters []*plugintest.Conn
		for i, command := range []string{"BLMOVE {w}a {w}b LEFT LEFT 0", "BLMPOP 0 1 {w}a LEFT COUNT 2", "BRPOP {w}c {w}b 0"} {
			waiters = append(waiters, node.Dial(t, 2))
			waiters[i].Send(strings.Fields(command)...)
			require.Eventually(t, func() bool {
				return strings.Contains(c.Must("INFO", "clients").Text, "blocked_clients:"+strconv.Itoa(i+1))
			}, time.Minute, time.Millisecond)
		}
		c.Play("RPUSH {w}a 1 2 3 4 => 4")
		assert.Equal(t, `"1"`, waiters[0].Receive().String())
		assert.Equal(t, `["{w}a" ["2" "3"]]`, waiters[1].Receive().String())
		assert.Equal(t, `["{w}b" "1"]`, waiters[2].Receive().String())
		c.Play(`LRANGE {w}a 0 -1 => ["4"]`)
	})
}
