package node

import (
	"github.com/troupekv/troupe/actors/control"
	"github.com/troupekv/troupe/actors/pubsub"
	"github.com/troupekv/troupe/plugins"
)

// pubsubService joins the hub to the cluster bus.
type pubsubService struct {
	*pubsub.Hub
	node *Node
}

func (n *Node) newHub() *pubsub.Hub {
	return pubsub.NewHub(n.data, func(channel, payload []byte, sharded bool) {
		if !n.isStandalone() {
			n.control.Publish(control.Message{Channel: channel, Payload: payload, Sharded: sharded})
		}
	})
}

func (s pubsubService) Start(host plugins.Host) error {
	s.node.control.OnPublish(func(m control.Message) { s.Deliver(m.Channel, m.Payload, m.Sharded) })
	s.node.control.OnGap(func(gap control.Gap) { s.CloseSubscribers(gap.From, gap.Sharded, gap.Until) })
	return s.Hub.Start(host)
}
