package testcluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/troupekv/troupe/actors/node"
	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/ports"
)

// Node is one node of a Cluster. Its address, id and directory outlast restarts.
type Node struct {
	cluster       *Cluster
	index         int
	addr, busAddr string
	httpAddr      string
	dir, id       string
	claims        ports.Claims
	log           logBuffer
	// scratch marks a node outside the cluster, which only loads a master's files.
	scratch  bool
	dirShown atomic.Bool

	running atomic.Pointer[node.Node]
	shared  atomic.Pointer[Conn]
	// config and pluginTypes are those of the last start.
	config      atomic.Pointer[map[string]string]
	pluginTypes []string
	thaw        func()
	reboots     int
}

func (c *Cluster) newNode() *Node {
	n := &Node{cluster: c, index: len(c.Nodes()), dir: c.t.TempDir()}
	c.t.Cleanup(func() {
		if _, cause := n.stoppedItself(); cause != nil {
			c.t.Errorf("testcluster: node %s stopped: %v", n.addr, cause)
		}
		c.compared.Do(c.compareCopies) // Before the first node stops.
		log := n.Log()
		c.silence()
		n.Kill()
		n.claims.Release()
		if c.t.Failed() {
			c.t.Logf("log of node %s (%.8s):\n%s", n.addr, n.id, log)
		}
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes = append(c.nodes, n)
	return n
}

// stoppedItself reports a SHUTDOWN or, with its cause, a fatal error since the node's last start.
func (n *Node) stoppedItself() (stopped bool, cause error) {
	if running := n.running.Load(); running != nil {
		select {
		case <-running.Done():
			return true, running.Err()
		default:
		}
	}
	return false, nil
}

// silence keeps the failovers of the clean-up out of the logs.
func (c *Cluster) silence() {
	for _, n := range c.Nodes() {
		n.log.close()
	}
}

// Addr is the address for clients.
func (n *Node) Addr() string { return n.addr }

// URL is the base of the node's HTTP routes, such as "http://127.0.0.1:12345". It needs Options.HTTP.
func (n *Node) URL() string { return "http://" + n.httpAddr }

// ID is the node's id in the cluster.
func (n *Node) ID() string { return n.id }

// Dir is the directory of the node's files. Since the test may change them, they are then not reloaded at its end.
func (n *Node) Dir() string {
	n.dirShown.Store(true)
	return n.dir
}

// Log returns what the node has logged, in all its runs.
func (n *Node) Log() string { return n.log.String() }

// Kill stops the node as a crash would: it saves nothing more and tells nobody.
func (n *Node) Kill() {
	if running := n.running.Swap(nil); running != nil {
		n.shared.Swap(nil).close()
		running.Close()
	}
	n.Thaw()
}

// Restart kills the node if it runs, and starts it from its files. It does not
// wait for the node to rejoin; Cluster.Settle does.
func (n *Node) Restart() {
	n.cluster.t.Helper()
	n.Kill()
	n.cluster.check(n.start())
}

// Reboot is Restart after a restart of the node's machine. The files lose nothing,
// but the node trusts them only as far as it had synced every write.
func (n *Node) Reboot() {
	n.cluster.t.Helper()
	n.reboots++
	n.Restart()
}

// RestartAll kills every node, and only then starts them all, so that none takes over
// meanwhile. It does not wait for them to rejoin; Settle does.
func (c *Cluster) RestartAll() {
	c.t.Helper()
	nodes := c.Nodes()
	for _, n := range nodes {
		n.Freeze()
	}
	for _, n := range nodes {
		n.Kill()
	}
	c.inParallel(nodes, func(_ int, n *Node) error { return n.start() })
}

func (n *Node) start() error {
	clients, bus, err := n.listenForClientsAndPeers()
	if err != nil {
		return err
	}
	set, config := n.newPlugins(), n.newConfig()
	n.pluginTypes = typeNames(set)
	n.config.Store(&config)
	c := n.cluster
	options := node.Options{
		Args: n.args(config), Plugins: set, Log: &n.log, Listener: clients, BusListener: bus,
		BootID: fmt.Sprint("boot ", n.reboots), ClockAhead: c.clockAhead(),
		WrapBus: func(inner transport.Transport, o transport.Options) transport.Transport {
			return c.faults.Wrap(n.busAddr, inner, o)
		},
		Dial: func(ctx context.Context, addr string) (net.Conn, error) { return c.links.dial(ctx, n.addr, addr) },
	}
	if c.options.HTTP {
		if options.HTTPListener, err = n.listen(&n.httpAddr); err != nil {
			return errors.Join(err, clients.Close(), bus.Close())
		}
	}
	running, err := node.Start(options)
	if err != nil {
		return err
	}
	if n.id == "" {
		n.id = running.ID()
	}
	shared := clientOptions(n.addr, patience)
	shared.Password, shared.PoolSize = config["requirepass"], 64
	n.shared.Store(&Conn{redis.NewClient(shared)})
	n.running.Store(running)
	return nil
}

// meet returns once the node and each peer know each other. It keeps asking,
// because a handshake expires when the machine stalls.
func (n *Node) meet(peers []*Node) error {
	return await(func() (err error) {
		for _, peer := range peers {
			if missing := n.greet(peer); missing != nil {
				err = missing
			} else if missing := peer.greet(n); missing != nil {
				err = missing
			}
		}
		return err
	})
}

// greet starts a handshake and returns an error, unless the node knows the peer.
func (n *Node) greet(peer *Node) error {
	members, err := n.members()
	if _, known := members[peer.id]; err != nil || known {
		return err
	}
	host, port, _ := net.SplitHostPort(peer.addr)
	_, busPort, _ := net.SplitHostPort(peer.busAddr)
	_, err = n.Do("CLUSTER", "MEET", host, port, busPort)
	return cmp.Or(err, fmt.Errorf("node %s has not met %s", n.addr, peer.addr))
}

// follow makes the node a replica, once it has heard of the master.
func (n *Node) follow(master *Node) error {
	return await(func() error {
		_, err := n.Do("CLUSTER", "REPLICATE", master.id)
		return err
	})
}

// logBuffer keeps the end of a log.
type logBuffer struct {
	mu     sync.Mutex
	text   bytes.Buffer
	closed bool
}

func (b *logBuffer) Write(line []byte) (int, error) {
	const keep = 1 << 20
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed {
		b.text.Write(line)
		b.text.Next(max(b.text.Len()-keep, 0))
	}
	return len(line), nil
}

func (b *logBuffer) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
