// Package ports keeps the launchers and test clusters of a machine off each other's ports.
package ports

import (
	"net"
	"sync"
)

// Claims keeps TCP ports free for a node that has not started yet or is down. It
// binds the UDP port of the same number, which other Claims, in any process, then cannot.
type Claims struct {
	mu      sync.Mutex
	sockets []net.PacketConn
}

// Listen claims addr and listens on it. The claim outlasts the listener, until Release.
func (c *Claims) Listen(addr string) (net.Listener, error) {
	socket, err := net.ListenPacket("udp", addr)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		socket.Close()
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sockets = append(c.sockets, socket)
	return listener, nil
}

// Release gives up every claim.
func (c *Claims) Release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, socket := range c.sockets {
		socket.Close()
	}
	c.sockets = nil
}
