package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/troupekv/troupe/actors/internal/server/process"
	"github.com/troupekv/troupe/plugins/setting"
)

const busPortOffset = 10000

func (n *Node) listen() (err error) {
	if n.listeners, err = n.takeOrBind(n.options.Listener, n.settings.port, n.forClients); err != nil {
		return err
	}
	if err := n.listenTLS(); err != nil {
		return err
	}
	socketSuffices := n.isAlone() && n.settings.unixSocket.Get() != ""
	if len(n.listeners) == 0 && !socketSuffices {
		return errors.New("port and tls-port are both 0, but other nodes and redirected clients need one")
	}
	return n.listenUnix()
}

// takeOrBind returns the given listener, and sets port to match it. Without one it binds port, unless that is 0.
func (n *Node) takeOrBind(given net.Listener, port *setting.Int, wrap func(net.Listener) net.Listener) ([]net.Listener, error) {
	switch {
	case given != nil:
		return []net.Listener{given}, port.Set(strconv.Itoa(portOf(given)))
	case port.Get() == 0:
		return nil, nil
	}
	return n.bind(int(port.Get()), wrap)
}

func (n *Node) listenTLS() error {
	port := int(n.tls.Port.Get())
	if port == 0 {
		return nil
	}
	if len(n.listeners) == 0 && !(n.tls.Cluster.Get() && n.tls.Replication.Get()) {
		n.notices = append(n.notices, "with port 0, migration needs tls-cluster yes and replication needs tls-replication yes")
	}
	config := n.tls.ForClients()
	listeners, err := n.bind(port, func(plain net.Listener) net.Listener { return tls.NewListener(n.forOtherClients(plain), config) })
	n.listeners = append(n.listeners, listeners...)
	return err
}

func (n *Node) forClients(listener net.Listener) net.Listener {
	return n.descriptors.ForClients(listener, n.sessions.RefuseAsFull)
}

// forOtherClients is forClients for those that would not understand a plain error in RESP.
func (n *Node) forOtherClients(listener net.Listener) net.Listener {
	return n.descriptors.ForClients(listener, func(net.Conn) {})
}

// bind listens on a port of every address in bind, and wraps each listener. Close closes the listeners.
func (n *Node) bind(port int, wrap func(net.Listener) net.Listener) ([]net.Listener, error) {
	var listeners []net.Listener
	for _, word := range strings.Fields(n.settings.bind.Get()) {
		host, optional := strings.CutPrefix(word, "-")
		network := "tcp4"
		if strings.Contains(host, ":") {
			network = "tcp6"
		}
		listener, err := n.listenTCP(network, net.JoinHostPort(strings.TrimSuffix(host, "*"), strconv.Itoa(port)))
		if optional && (errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT)) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("Failed listening on port %d: %w", port, err)
		}
		n.onClose(func() { listener.Close() })
		listeners = append(listeners, wrap(listener))
	}
	if len(listeners) == 0 {
		return nil, fmt.Errorf("Failed listening on port %d: this machine has none of the addresses in bind", port)
	}
	return listeners, nil
}

func (n *Node) listenTCP(network, addr string) (net.Listener, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(n.settings.multipath.Get())
	listener, err := config.Listen(context.Background(), network, addr)
	if err == nil {
		process.SetBacklog(listener, int(n.settings.tcpBacklog.Get()))
	}
	return listener, err
}

func (n *Node) listenUnix() error {
	path := n.settings.unixSocket.Get()
	if path == "" {
		return nil
	}
	path = n.settings.dir.Resolve(path)
	// A crash leaves its socket behind, and nothing answers on it.
	if conn, err := net.Dial("unix", path); err == nil {
		conn.Close()
	} else if info, err := os.Lstat(path); err == nil && info.Mode().Type() == os.ModeSocket {
		os.Remove(path)
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return fmt.Errorf("unixsocket: %w", err)
	}
	n.onClose(func() { listener.Close() })
	n.listeners = append(n.listeners, n.forClients(listener))
	if mode, _ := strconv.ParseUint(n.settings.unixSocketMode.Get(), 8, 9); mode != 0 {
		return os.Chmod(path, os.FileMode(mode))
	}
	return nil
}

func (n *Node) listenBus() ([]net.Listener, error) {
	if given := n.options.BusListener; given != nil {
		return []net.Listener{given}, nil
	}
	port, err := n.busPort()
	if err != nil {
		return nil, err
	}
	return n.bind(port, n.descriptors.ForBus)
}

func (n *Node) busPort() (int, error) {
	clients := cmp.Or(n.settings.port.Get(), n.tls.Port.Get())
	if n.tls.Cluster.Get() {
		clients = n.tls.Port.Get()
	}
	port := int(cmp.Or(n.clusterSettings.Port.Get(), clients+busPortOffset))
	if port > 65535 {
		return 0, fmt.Errorf("the cluster bus would need port %d: choose a port up to 55535, or set cluster-port", port)
	}
	return port, nil
}

// checkBusIsProtected matters since whoever can use the bus can join the cluster, and is then sent its data and masterauth.
func (n *Node) checkBusIsProtected(addrs []netip.AddrPort) error {
	if n.settings.secret.Get() != "" || n.tls.Cluster.Get() || !n.settings.busProtected.Get() {
		return nil
	}
	for _, addr := range addrs {
		if !addr.Addr().IsLoopback() {
			return fmt.Errorf("the cluster bus on %s would be open to other machines: give every node the same cluster-secret, "+
				"or set tls-cluster yes; on a network that you trust, cluster-bus-port-protected-mode no allows an open bus", addr)
		}
	}
	return nil
}

// sourceIP is the address from which to dial, so that peers see the one that the node listens on.
func (n *Node) sourceIP() netip.Addr {
	if ip, err := netip.ParseAddr(n.settings.bindSource.Get()); err == nil {
		return ip
	}
	// With several addresses of one family, the routing table knows best.
	var only netip.Addr
	for _, listener := range n.listeners {
		if tcp, ok := listener.Addr().(*net.TCPAddr); ok && tcp.IP.To4() != nil {
			ip := tcp.AddrPort().Addr().Unmap()
			if only.IsValid() && only != ip || ip.IsUnspecified() {
				return netip.Addr{}
			}
			only = ip
		}
	}
	return only
}

func portOf(listener net.Listener) int {
	addr, _ := netip.ParseAddrPort(listener.Addr().String())
	return int(addr.Port())
}

func addrsOf(listeners []net.Listener) (addrs []netip.AddrPort) {
	for _, listener := range listeners {
		if tcp, ok := listener.Addr().(*net.TCPAddr); ok {
			addrs = append(addrs, tcp.AddrPort())
		}
	}
	return addrs
}
