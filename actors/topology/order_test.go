package topology

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

func TestAVoteIsSavedAndShownBeforeItLeavesUnderItsOwnEpoch(t *testing.T) {
	m, err := open(fixture(t))
	require.NoError(t, err)
	m.Step(m.now, msg.LinkUp{Link: -1, LocalIP: "10.0.0.1", RemoteIP: "10.0.0.3"})
	m.Flush(m.now)

	header := bus.Header{Sender: id("c"), MasterID: id("a"), CurrentEpoch: 50, ConfigEpoch: m.me.ConfigEpoch, Slots: &bus.Slots{}, ForceAck: true}
	m.Step(m.now, msg.Packet{Link: -1, Message: &bus.Message{Type: bus.AuthRequest, Header: header}})
	m.Step(m.now, msg.Request{Command: msg.BumpEpoch{}})
	effects, _ := m.Flush(m.now)

	var order []string
	for _, effect := range effects {
		switch e := effect.(type) {
		case msg.Save:
			require.Contains(t, string(e.Data), "currentEpoch 51 lastVoteEpoch 50")
			order = append(order, "save")
		case msg.Show:
			order = append(order, "show")
		case msg.Send:
			if e.Message.Type == bus.AuthAck {
				order = append(order, fmt.Sprint("vote in epoch ", e.Message.CurrentEpoch))
			}
		case msg.Reply:
			order = append(order, e.Result.Text)
		}
	}
	require.Equal(t, []string{"save", "show", "vote in epoch 50", "BUMPED 51"}, order)
}
