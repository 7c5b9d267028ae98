package streams

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/rdb"
)

// AsVersion10 rewrites a payload in the version that a full sync or MIGRATE
// uses for Redis 7.0, which refuses what DUMP writes.
func AsVersion10(t *testing.T, payload string) string {
	s, err := restore([]byte(payload))
	require.NoError(t, err)
	return string(dump(t, s, rdb.Version10))
}

// SaveWithFalseCounters saves the entries 1-0 to 3-0, the first of them pending, with counters that no command would set.
func SaveWithFalseCounters(out *rdb.Encoder) {
	s, member := new(stream), &consumer{named: named{"c"}}
	for ms := range uint64(3) {
		s.append(id{ms: ms + 1}, [][]byte{[]byte("a"), []byte("b")}, nodeLimit{bytes: maxNodeBytes})
	}
	g := &group{named: named{"g"}, last: s.first, read: -9}
	s.addGroup(g)
	s.addConsumer(g, member)
	s.assign(g, s.first, delivery{owner: member, time: -9, count: -9})
	s.added, s.maxDeleted = 0, maxID()
	s.save(out)
}

// SaveWithEmptyEntry saves the entries 1-0 to 9-0 in three nodes. 5-0 has no fields, which a module of Redis can bring about.
func SaveWithEmptyEntry(out *rdb.Encoder) {
	s := new(stream)
	for ms := range uint64(9) {
		entry := record{id: id{ms: ms + 1}}
		if entry.id.ms != 5 {
			entry.pairs = []string{"a", "b"}
		}
		s.add(entry, nodeLimit{3, maxNodeBytes})
	}
	s.save(out)
}

// Rebuild is how an atomic slot move sends a large stream.
var Rebuild = rebuild
