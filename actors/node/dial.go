package node

import (
	"context"
	"net"
	"time"
)

// dial connects to another node's client port, for migration: to its TLS port under tls-cluster.
func (n *Node) dial(ctx context.Context, addr string) (net.Conn, error) {
	return n.connect(ctx, addr, route{secure: n.tls.Cluster.Get()})
}

// dialMaster is dial for replication, which follows tls-replication.
func (n *Node) dialMaster(ctx context.Context, addr string) (net.Conn, error) {
	return n.connect(ctx, addr, route{secure: n.tls.Replication.Get(), multipath: n.settings.replicaMultipath.Get()})
}

// route says how to reach another node.
type route struct{ secure, multipath bool }

func (n *Node) connect(ctx context.Context, addr string, by route) (net.Conn, error) {
	conn, err := n.connectTCP(ctx, addr, by.multipath)
	if err != nil || !by.secure {
		return conn, err
	}
	return n.tls.Connect(ctx, conn)
}

func (n *Node) connectTCP(ctx context.Context, addr string, multipath bool) (net.Conn, error) {
	if n.options.Dial != nil {
		return n.options.Dial(ctx, addr)
	}
	dialer := net.Dialer{KeepAlive: 15 * time.Second}
	dialer.SetMultipathTCP(multipath)
	host, _, _ := net.SplitHostPort(addr)
	if source := n.sourceIP(); source.IsValid() && source.Is4() == (net.ParseIP(host).To4() != nil) {
		dialer.LocalAddr = &net.TCPAddr{IP: source.AsSlice()}
	}
	return dialer.DialContext(ctx, "tcp", addr)
}
