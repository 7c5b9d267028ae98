package node

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/control"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/replication"
	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/natsbus"
	"github.com/troupekv/troupe/transport/tcpbus"
)

// openCluster binds the bus and opens nodes.conf, whose lock keeps a second node out of the dir.
func (n *Node) openCluster() error {
	listeners, err := n.listenBus()
	if err == nil {
		err = n.checkBusIsProtected(listeners)
	}
	if err != nil {
		return err
	}
	bus := n.newBus(listeners)
	n.onClose(bus.Close)
	n.control, err = control.Open(control.Options{
		Settings: n.clusterSettings, Logger: n.log, Dir: n.settings.dir.String(),
		Port: int(n.settings.port.Get()), TLSPort: int(n.tls.Port.Get()), BusPort: portOf(listeners[0]), TLS: n.tls.Cluster.Get(),
		PublicKey: n.migration.PublicKey(), Transport: bus, BusAddrs: []string{listeners[0].Addr().String()},
		Data: &dataPlane{node: n}, Fatal: n.stop,
		HasUnplaced: func() bool { return n.engine.Unplaced().Len() > 0 },
	})
	if err != nil {
		return err
	}
	n.closeControl = sync.OnceFunc(n.control.Close)
	n.onClose(n.closeControl)
	n.engine.SetView(n.control.View())
	return nil
}

func (n *Node) newBus(listeners []net.Listener) transport.Transport {
	options := transport.Options{
		Logger: n.log.Named("bus"), QueueLimit: n.clusterSettings.LinkSendBufferLimit.Get,
		SourceIP: n.sourceIP(), Secret: n.settings.secret.Get(), Listeners: listeners,
	}
	options.ServerTLS, options.ClientTLS = n.tls.Bus()
	var bus transport.Transport
	if n.settings.transport.Get() == "tcp" {
		bus = tcpbus.New(options)
	} else {
		bus = natsbus.New(options)
	}
	if n.options.WrapBus != nil {
		return n.options.WrapBus(bus, options)
	}
	return bus
}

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

// dataPlane is the rest of the node as the control plane sees it.
type dataPlane struct {
	node *Node

	mu     sync.Mutex
	reopen []func()
}

func (d *dataPlane) Replication() control.Replication {
	standing := d.node.replication.Standing()
	standing.Copy, standing.Journaled = d.node.persistence.Copy()
	return standing
}

func (d *dataPlane) NewInSync(env msg.Env) msg.Machine {
	return untilStopping{replication.NewMachine(env, d.node.engine.Stream, d.node.engine.Watermark), d.node.stopping}
}

// untilStopping silences the replication machine of a node that is closing. It
// would see its own links end, and drop the replicas that are to take over.
type untilStopping struct {
	msg.Machine
	stopping <-chan struct{}
}

func (m untilStopping) Flush(now time.Time) ([]msg.Effect, time.Time) {
	select {
	case <-m.stopping:
		return nil, now.Add(time.Hour)
	default:
		return m.Machine.Flush(now)
	}
}

func (d *dataPlane) OnView(old, next *cluster.View) {
	// No write may see a new role before replication has closed the gate for it.
	if old.Myself().MasterID != next.Myself().MasterID {
		defer d.node.engine.Gate.Close(commitlog.Writes)()
	}
	d.node.engine.SetView(next)
	for _, observer := range d.node.observers {
		observer.OnView(old, next)
	}
}

func (d *dataPlane) PauseWrites(drained func(offset int64)) {
	e := d.node.engine
	d.mu.Lock()
	defer d.mu.Unlock()
	paused, resume := context.WithCancel(context.Background())
	reopen := e.Gate.Close(commitlog.Writes)
	d.reopen = append(d.reopen, func() {
		resume()
		reopen()
	})
	e.Go(func() {
		e.Gate.Drain()
		d.node.migration.Finish(paused)
		// The replica stops acknowledging when it hears of the pause, which would strand held replies.
		if offset := e.Stream.Offset(); e.Watermark.Tenure().Await(paused, offset) == nil {
			drained(offset)
		}
	})
}

func (d *dataPlane) ResumeWrites() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reopen[0]()
	d.reopen = d.reopen[1:]
}
