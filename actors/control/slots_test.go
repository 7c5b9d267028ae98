package control_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/testcluster"
)

func TestASetSlotWithoutATimeoutHoldsNeitherItsClientNorTheNodeForEver(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Masters: 2, Transport: "tcp"})
	n := c.Nodes()[0]
	c.Partition(n)
	operator, waiting := dialogue.Dial(t, n.Addr()), dialogue.Dial(t, n.Addr())
	operator.Play("CLUSTER DELSLOTS 0 => OK\nCLUSTER ADDSLOTS 0 => OK") // No majority hears of this.

	id := waiting.Ask("CLIENT ID")
	waiting.Send("CLUSTER SETSLOT 0 STABLE TIMEOUT 0")
	operator.Await("CLIENT UNBLOCK "+id, "1")
	require.Contains(t, waiting.Next(), "NOREPLICAS")

	operator.Play("MULTI => OK\nCLUSTER SETSLOT 0 STABLE TIMEOUT 0 => QUEUED")
	require.Contains(t, operator.Ask("EXEC"), "NOREPLICAS")
	c.Heal()
	c.Settle()
}
