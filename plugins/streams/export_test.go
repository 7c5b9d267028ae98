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
