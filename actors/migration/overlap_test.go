package migration_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

func TestMigrateDoesNotClaimToHaveDeletedAKeyWhoseSlotHasLeft(t *testing.T) {
	t.Parallel()
	c, outside := testcluster.Start(t, testcluster.Options{Masters: 2}), lone(t, testcluster.Options{})
	source, target := ends(c, "k")
	slot := testcluster.Slot("k")
	do(t, source, "SET", "k", "v")
	do(t, outside, "ACL", "SETUSER", "mover", "on", ">secret", "~*", "+@all")
	do(t, outside, "CLIENT", "PAUSE", patience.Milliseconds(), "WRITE")
	migrated := later(source, migrate(outside.Addr(), "k", "AUTH2", "mover", "secret")...)
	require.Eventually(t, func() bool {
		clients, _ := outside.Do("CLIENT", "LIST")
		text, _ := clients.(string)
		return strings.Contains(text, "user=mover")
	}, patience, 5*time.Millisecond)

	do(t, source, "CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", slot, slot, "NODE", target.ID())
	eventually(t, "v", target, "GET", "k")
	do(t, outside, "CLIENT", "UNPAUSE")
	_, err := migrated()
	assert.ErrorContains(t, err, "copied but not deleted")
	eventually(t, 0, source, "CLUSTER", "COUNTKEYSINSLOT", slot)
}
