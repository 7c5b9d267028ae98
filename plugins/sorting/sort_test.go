package sorting_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
)

const ordering = `
	RPUSH l 10 2 -1.5 2.0
	SORT l                               => ["-1.5" "2" "2.0" "10"]
	SORT_RO l ALPHA DESC LIMIT 1 2       => ["2" "10"]
	SORT l LIMIT -5 -1 DESC              => ["10" "2.0" "2" "-1.5"]
	SORT l LIMIT 9 1                     => []
	SORT l BY nothing DESC LIMIT 1 2     => ["-1.5" "2"]
	SORT missing                         => []
	ZADD z 1 c 2 a 3 b
	SORT z                               => -ERR One or more scores can't be converted into double
	SORT z BY nothing LIMIT 1 5          => ["a" "b"]
	SADD s c a b
	SORT s BY nothing STORE s            => 3
	LRANGE s 0 -1                        => ["a" "b" "c"]
	SORT {s}missing STORE s              => 0
	EXISTS s                             => 0
	SORT_RO l STORE {l}out               => -ERR syntax error
	SORT l STORE elsewhere               => -CROSSSLOT ...
	SORT l GET {l}store STORE elsewhere STORE {l}out => 4
	SET text x
	SORT text                            => -WRONGTYPE ...`

const patterns = `
	RPUSH t a b c
	MSET {t}w:a 30 {t}w:b 4
	HSET {t}h:a:x name ann
	HSET {t}h:c:x name Cy
	SORT t BY {t}w:*                     => ["c" "b" "a"]
	SORT t BY {t}h:*:x->name ALPHA       => ["b" "c" "a"]
	SORT t ALPHA GET "#" GET {t}w:*      => ["a" "30" "b" "4" "c" nil]
	SORT t ALPHA GET {t}h:*:x            => [nil nil nil]
	SORT t ALPHA GET {t}w:* STORE {t}w:a => 3
	LRANGE {t}w:a 0 -1                   => ["30" "4" ""]
	SORT t BY t*                         => -ERR BY option of SORT denied in Cluster mode ...
	SORT t BY *{t}                       => -ERR BY option of SORT denied in Cluster mode ...
	SORT t GET {t*}                      => -ERR GET option of SORT denied in Cluster mode ...
	SORT t GET {u}*                      => -ERR GET option of SORT denied in Cluster mode ...`

func TestCommands(t *testing.T) {
	node := plugintest.Start(t)
	node.Run(t, ordering)
	node.Run(t, patterns)
}

func TestSharedWeightIsNotCopiedForEachElement(t *testing.T) {
	const elements, weight = 200, 1 << 20
	c := plugintest.Start(t).Dial(t, 2)
	c.Must("SET", "{t}a", strings.Repeat("w", weight))
	c.Must(append([]string{"RPUSH", "t"}, slices.Repeat([]string{"a"}, elements)...)...)

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	c.Play(`SORT_RO t BY {t}* ALPHA LIMIT 0 1 => ["a"]`)
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(elements*weight/2))
}
