package natsbus

import (
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/transport"
)

func TestALaneOfALinkThatHasGoneFailsInsteadOfHanging(t *testing.T) {
	b := newBroker()
	require.NoError(t, b.start())
	defer b.stop()
	for range 200 {
		token := rand.Text()[:tokenLen]
		in, err := b.admit(hello{token, transport.Control})
		require.NoError(t, err)
		b.dismiss(token)
		_, err = b.openLane(hello{token, transport.Bulk}, in)
		require.Error(t, err)
	}
}
