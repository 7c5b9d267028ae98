package testcluster

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/transport/ports"
)

func TestAKilledNodeKeepsItsPorts(t *testing.T) {
	t.Parallel()
	n := Start(t, Options{Transport: "tcp", HTTP: true}).Nodes()[0]
	n.Kill()
	var stranger ports.Claims
	defer stranger.Release()
	for _, addr := range []string{n.addr, n.busAddr, n.httpAddr} {
		_, err := stranger.Listen(addr)
		require.ErrorContains(t, err, "address already in use")
	}
	n.Restart()
}
