package control_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

func TestNoWriteSlipsIntoANodeThatGivesUpItsSlotsForBeingEmpty(t *testing.T) {
	t.Parallel()
	for _, subcommand := range []string{"FLUSHSLOTS", "RESET"} {
		t.Run(subcommand, func(t *testing.T) {
			t.Parallel()
			n := testcluster.Start(t, testcluster.Options{Transport: "tcp"}).Nodes()[0]
			writer := n.Connect()
			for range 20 {
				awaitReply(t, n, "^0$", "DEL", key)
				var writing sync.WaitGroup
				writing.Go(func() {
					for err := error(nil); err == nil; {
						if _, err = writer.Do("SET", key, "x"); err == nil {
							_, err = writer.Do("DEL", key)
						}
					}
				})
				awaitReply(t, n, "^OK$", "CLUSTER", subcommand)
				writing.Wait()
				require.EqualValues(t, 0, do(t, n, "CLUSTER", "COUNTKEYSINSLOT", testcluster.Slot(key)))
				do(t, n, "CLUSTER", "ADDSLOTSRANGE", 0, 16383)
			}
		})
	}
}
