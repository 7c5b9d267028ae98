package testcluster

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAKilledNodeKeepsItsPorts(t *testing.T) {
	t.Parallel()
	n := Start(t, Options{Transport: "tcp", HTTP: true}).Nodes()[0]
	n.Kill()
	var stranger ports
	defer stranger.release()
	for _, addr := range []string{n.addr, n.busAddr, n.httpAddr} {
		_, err := stranger.claim(addr)
		require.ErrorContains(t, err, "address already in use")
	}
	n.Restart()
}
