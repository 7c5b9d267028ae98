package sortedsets_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
)

const members = `
	ZADD z 1 a 2 b 3 c        => 3
	ZADD z CH 1 a 5 b 4 d     => 2
	ZADD z NX 9 a 0.5 e       => 1
	ZADD z XX CH 9 a 1 f      => 1
	ZADD z GT CH 1 a 6 b      => 1
	ZADD z LT INCR 1 a        => nil
	ZADD z 1 g x h            => -ERR value is not a valid float
	ZADD z NX XX 1 a          => -ERR XX and NX...
	ZADD z GT LT 1 a          => -ERR GT, LT, and/or NX...
	ZADD z INCR 1 a 1 b       => -ERR INCR option...
	ZADD z CH 1               => -ERR syntax error
	ZADD none XX 1 a          => 0
	EXISTS none               => 0
	ZRANGE z 0 -1             => ["e" "c" "d" "b" "a"]
	ZINCRBY z inf e           => "inf" || ,inf
	ZINCRBY z -inf e          => -ERR resulting score is not a number (NaN)
	ZMSCORE z c g             => ["3" nil] || [,3 nil]
	ZRANK z d                 => 1
	ZREVRANK z d WITHSCORE    => [3 "4"] || [3 ,4]
	ZRANK z g                 => nil
	ZSCAN z 0 MATCH c COUNT 99 => ["0" ["c" "3"]]
	ZREM z a b g              => 2
	ZCARD z                   => 3
	ZRANDMEMBER z 9           ~> ["c" "d" "e"]
	ZREM z c d                => 2
	ZRANDMEMBER z -2          => ["e" "e"]
	ZREM z e                  => 1
	EXISTS z                  => 0
	SET s x
	ZADD s 1 a                => -WRONGTYPE ...
	ZMSCORE s a               => -WRONGTYPE ...`

const ranges = `
	ZADD z -inf a 1 b 1 c 2.5 d inf e
	ZRANGE z -2 99 WITHSCORES             => ["d" "2.5" "e" "inf"] || [["d" ,2.5] ["e" ,inf]]
	ZRANGE z 0 1 REV                      => ["e" "d"]
	ZRANGE z 0 -9                         => []
	ZRANGE z 0 1 LIMIT 0 1                => -ERR syntax error, LIMIT...
	ZRANGE z (inf 1 BYSCORE REV LIMIT 1 9 => ["c" "b"]
	ZRANGEBYSCORE z (1 +inf               => ["d" "e"]
	ZRANGEBYSCORE z -inf inf LIMIT -1 1   => []
	ZCOUNT z (inf inf                     => 0
	ZCOUNT z 1 x                          => -ERR min or max is not a float
	SET {z}to old EX 100
	ZRANGESTORE {z}to z 1 3 BYSCORE       => 3
	TTL {z}to                             => -1
	ZRANGESTORE {z}to {z}to 1 2           => 2
	ZRANGE {z}to 0 -1                     => ["c" "d"]
	ZRANGESTORE {z}to z 9 9               => 0
	EXISTS {z}to                          => 0
	ZREMRANGEBYSCORE z 1 1                => 2
	ZREMRANGEBYRANK z -1 -1               => 1
	ZREVRANGE z 0 -1                      => ["d" "a"]
	ZADD l 0 "" 0 a 0 ab 0 b
	ZRANGEBYLEX l (a +                    => ["ab" "b"]
	ZREVRANGEBYLEX l [ab - LIMIT 1 2      => ["a" ""]
	ZLEXCOUNT l + -                       => 0
	ZLEXCOUNT l a b                       => -ERR min or max not valid string range item
	ZREMRANGEBYLEX l [ [b                 => 4
	EXISTS l                              => 0`

const pops = `
	ZADD z 1 a 2 b 3 c 4 d 5 e
	ZPOPMIN z                     => ["a" "1"] || ["a" ,1]
	ZPOPMAX z 1                   => ["e" "5"] || [["e" ,5]]
	ZPOPMIN z 0                   => []
	ZPOPMIN z -1                  => -ERR value is out of range, must be positive
	BZPOPMAX {z}no z 0            => ["z" "d" "4"] || ["z" "d" ,4]
	ZMPOP 2 {z}no z MAX COUNT 9   => ["z" [["c" "3"] ["b" "2"]]] || ["z" [["c" ,3] ["b" ,2]]]
	ZMPOP 1 z MIN                 => nil
	ZMPOP 1 z MIN COUNT 0         => -ERR count should be greater than 0
	ZMPOP 1 z MIDDLE              => -ERR syntax error
	BZMPOP 0.001 1 z MIN          => nil`

const algebra = `
	ZADD {t}a 1 x 2 y inf z
	ZADD {t}b 10 y -inf z
	SADD {t}s y 7
	ZUNION 3 {t}a {t}b {t}s                              => ["z" "7" "x" "y"]
	ZINTER 2 {t}a {t}s WEIGHTS 2 3 WITHSCORES            => ["y" "7"] || [["y" ,7]]
	ZINTER 3 {t}a {t}b {t}s AGGREGATE MAX WITHSCORES     => ["y" "10"] || [["y" ,10]]
	ZINTER 3 {t}a {t}b {t}s AGGREGATE COUNT WITHSCORES   => ["y" "3"] || [["y" ,3]]
	ZINTER 2 {t}a {t}none                                => []
	ZINTERCARD 2 {t}a {t}b                               => 2
	ZINTERCARD 2 {t}a {t}b LIMIT 1                       => 1
	ZDIFF 2 {t}a {t}b                                    => ["x"]
	ZDIFF 2 {t}s {t}a                                    => ["7"]
	ZDIFF 1 {t}a WEIGHTS 1                               => -ERR syntax error
	ZUNION 1 {t}a WEIGHTS nan                            => -ERR weight value is not a float
	ZUNION 0 {t}a                                        => -ERR at least 1 input key is needed for 'zunion' command
	ZUNIONSTORE {t}s 2 {t}s {t}b AGGREGATE MIN           => 3
	ZMSCORE {t}s 7 y                                     => ["1" "1"] || [,1 ,1]
	ZDIFFSTORE {t}a 2 {t}a {t}a                          => 0
	EXISTS {t}a                                          => 0`

func TestCommands(t *testing.T) {
	node := plugintest.Start(t)
	admin := node.Dial(t, 2)
	for _, entries := range []string{"0", "128"} {
		admin.Must("CONFIG", "SET", "zset-max-ziplist-entries", entries)
		t.Run("entries="+entries, func(t *testing.T) {
			for _, transcript := range []string{members, ranges, pops, algebra} {
				node.Run(t, transcript)
			}
			node.RoundTrip(t, "z", `ZADD z -inf "" 0.1 a 7 7 1e300 b`, "ZRANGE z 0 -1 WITHSCORES", "OBJECT ENCODING z")
		})
	}
	t.Run("forms", func(t *testing.T) {
		node.Run(t, `
			ZADD z 1 `+strings.Repeat("x", 64)+`
			OBJECT ENCODING z => "listpack"
			ZADD z 1 `+strings.Repeat("x", 65)+`
			OBJECT ENCODING z => "skiplist"`)
	})
	t.Run("waiting", func(t *testing.T) { testWaiting(t, node) })
	t.Run("sampling", func(t *testing.T) { testSampling(t, node) })
}

func testWaiting(t *testing.T, node plugintest.Node) {
	admin, first, second := node.Dial(t, 2), node.Dial(t, 2), node.Dial(t, 2)
	awaitBlocked := func(n string) {
		for deadline := time.Now().Add(time.Minute); !strings.Contains(admin.Must("INFO", "clients").Text, "blocked_clients:"+n); {
			require.True(t, time.Now().Before(deadline), "the client never blocked")
		}
	}
	first.Send("BZPOPMAX", "{q}other", "q", "0")
	awaitBlocked("1")
	second.Send("BZMPOP", "0", "1", "q", "MIN", "COUNT", "5")
	awaitBlocked("2")
	admin.Play(`
		SET q text
		DEL q
		ZADD q 1 a 2 b 3 c => 3`)
	assert.Equal(t, `["q" "c" "3"]`, first.Receive().String())
	assert.Equal(t, `["q" [["a" "1"] ["b" "2"]]]`, second.Receive().String())
}

func testSampling(t *testing.T, node plugintest.Node) {
	const size = 300
	c := node.Dial(t, 2)
	zadd := []string{"ZADD", "big"}
	for i := range size {
		zadd = append(zadd, "1", strconv.Itoa(i))
	}
	c.Must(zadd...)
	picked, scanned := map[string]bool{}, map[string]bool{}
	for _, member := range c.Must("ZRANDMEMBER", "big", strconv.Itoa(size-1)).Items {
		picked[member.Text] = true
	}
	assert.Len(t, picked, size-1)
	for cursor := "0"; cursor != "0" || len(scanned) == 0; {
		reply := c.Must("ZSCAN", "big", cursor, "NOSCORES")
		cursor = reply.Items[0].Text
		for _, member := range reply.Items[1].Items {
			scanned[member.Text] = true
		}
	}
	assert.Len(t, scanned, size)
}
