package control_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

func TestANodeWhoseShutdownWasRefusedCanBeElected(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Masters: 1, Transport: "tcp"})
	first := c.Nodes()[0]
	_, err := first.Do("SHUTDOWN", "SAFE")
	require.ErrorContains(t, err, "Errors trying to SHUTDOWN")
	second := c.AddNode(first)
	c.Settle()
	c.FailOver(second)
	c.FailOver(first)
	require.Equal(t, first, c.Owner(key))
}
