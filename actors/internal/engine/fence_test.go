package engine

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/troupekv/troupe/keyspace/hashslot"
)

func TestAFenceParksOnlyTheWritesThatCouldReachItsSlot(t *testing.T) {
	e := newEngine(t)
	admin, client := e.NewRunner(Client{}), e.NewRunner(Client{})
	do(client, "SET k 1")
	admin.Begin()
	FenceSlot(&call{runner: admin}, hashslot.Of([]byte("k")), func(keys int) {
		assert.Equal(t, 1, keys)
		e.Gate.Exclusively(func() {})
		for command, want := range map[string]string{"SET {k}2 1": "waits", "FLUSHALL": "waits", "EXISTS k": ":1", "SET other 1": "+OK"} {
			assert.Equal(t, want, do(client, command), command)
		}
	})
	assert.Equal(t, "+OK", do(client, "SET {k}2 1"))
	assert.Equal(t, "+OK", do(client, "FLUSHALL"))
}
