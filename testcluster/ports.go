package testcluster

import (
	"fmt"
	"math/rand/v2"
	"net"
)

// listen binds addr, choosing it on first use. The port is claimed, and below those
// that the system hands to outgoing connections, so it stays free while the node is down.
func (n *Node) listen(addr *string) (listener net.Listener, err error) {
	if *addr != "" {
		return net.Listen("tcp", *addr)
	}
	for range 100 {
		if listener, err = n.claims.Listen(fmt.Sprint("127.0.0.1:", 10000+rand.IntN(22000))); err == nil {
			*addr = listener.Addr().String()
			break
		}
	}
	return listener, err
}

func (n *Node) listenForClientsAndPeers() (clients, bus net.Listener, err error) {
	if clients, err = n.listen(&n.addr); err != nil {
		return nil, nil, err
	}
	if bus, err = n.listen(&n.busAddr); err != nil {
		clients.Close()
		return nil, nil, err
	}
	return clients, bus, nil
}
