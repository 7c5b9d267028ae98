package exec_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/troupekv/troupe/actors/internal/data/datatest"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
)

func TestAFenceParksOnlyTheWritesThatCouldReachItsSlot(t *testing.T) {
	p := datatest.New(t)
	client := p.NewRunner()
	datatest.Do(client, "SET k 1")
	whileFenced := func(keys int) {
		assert.Equal(t, 1, keys)
		p.Gate.Exclusively(func() {})
		for command, want := range map[string]string{"SET {k}2 1": "waits", "FLUSHALL": "waits", "EXISTS k": ":1", "SET other 1": "+OK"} {
			assert.Equal(t, want, datatest.Do(client, command), command)
		}
	}
	p.Call(func(c plugins.Call) { exec.FenceSlot(c, hashslot.Of([]byte("k")), whileFenced) })
	assert.Equal(t, "+OK", datatest.Do(client, "SET {k}2 1"))
	assert.Equal(t, "+OK", datatest.Do(client, "FLUSHALL"))
}
