package process

import (
	"math"
	"net"
	"syscall"
)

// Descriptors shares out the process's limit on open files, so that no number
// of connections keeps the node from its disk, and no number of clients from its peers.
//
// The system always hands out the lowest free descriptor. A listener that turns
// away connections from some number up therefore leaves those above it to others.
type Descriptors struct {
	// Limit is ulimit -n.
	Limit int
	// Peers returns the number of nodes to which the bus keeps links.
	Peers func() int
}

// DescriptorLimit returns ulimit -n, which the Go runtime has already raised as far as it may.
func DescriptorLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}

// share is the size of each reserve.
func (d Descriptors) share() int { return min(32, d.Limit/8) }

// MaxClients is what remains after four shares: for new files, for the bus, for
// replicas, and for what a node always has open.
func (d Descriptors) MaxClients() int { return d.Limit - 4*d.share() }

// ForBus keeps a listener out of the reserve for files.
func (d Descriptors) ForBus(listener net.Listener) net.Listener {
	return &rationed{listener, func() int { return d.Limit - d.share() }, func(net.Conn) {}}
}

// ForClients keeps a listener out of the bus's reserve too. refuse may write a
// short answer to a connection that is then closed.
func (d Descriptors) ForClients(listener net.Listener, refuse func(net.Conn)) net.Listener {
	return &rationed{listener, func() int { return max(d.Limit-2*d.share()-2*d.Peers(), d.Limit/2) }, refuse}
}

type rationed struct {
	net.Listener
	// ceiling is the first descriptor that a connection may not have.
	ceiling func() int
	refuse  func(net.Conn)
}

func (r *rationed) Accept() (net.Conn, error) {
	for {
		conn, err := r.Listener.Accept()
		if err != nil || DescriptorOf(conn) < r.ceiling() {
			return conn, err
		}
		r.refuse(conn)
		conn.Close()
	}
}

// DescriptorOf returns -1 for a connection that has none, or is closed.
func DescriptorOf(conn net.Conn) int {
	descriptor := -1
	if socket, ok := conn.(syscall.Conn); ok {
		withDescriptor(socket, func(fd int) { descriptor = fd })
	}
	return descriptor
}

// SetBacklog limits the connections that wait to be accepted. Go itself asks for the most that the system allows.
func SetBacklog(listener net.Listener, backlog int) {
	if socket, ok := listener.(syscall.Conn); ok {
		withDescriptor(socket, func(fd int) { _ = syscall.Listen(fd, backlog) }) // It is listening already.
	}
}

func withDescriptor(socket syscall.Conn, use func(fd int)) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) }) // A closed socket needs nothing.
	}
}
