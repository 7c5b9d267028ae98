package testcluster

import (
	"fmt"
	"math/rand/v2"
	"net"
)

// ports keeps a node's ports its own while it is down. They are below those that
// the system hands to outgoing connections. Other clusters, in any process, pass
// them over because the UDP port of the same number is bound.
type ports struct{ claims []net.PacketConn }

// listen binds addr, choosing it on first use.
func (p *ports) listen(addr *string) (listener net.Listener, err error) {
	if *addr != "" {
		return net.Listen("tcp", *addr)
	}
	for range 100 {
		if listener, err = p.claim(fmt.Sprint("127.0.0.1:", 10000+rand.IntN(22000))); err == nil {
			*addr = listener.Addr().String()
			break
		}
	}
	return listener, err
}

func (p *ports) claim(addr string) (net.Listener, error) {
	claim, err := net.ListenPacket("udp", addr)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		claim.Close()
		return nil, err
	}
	p.claims = append(p.claims, claim)
	return listener, nil
}

func (p *ports) release() {
	for _, claim := range p.claims {
		claim.Close()
	}
}
