package node

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/troupekv/troupe/actors/control"
	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/natsbus"
	"github.com/troupekv/troupe/transport/tcpbus"
)

// openCluster binds the bus and opens nodes.conf, whose lock keeps a second node out of the dir.
func (n *Node) openCluster() (err error) {
	options := control.Options{
		Settings: n.clusterSettings, Logger: n.log, Dir: n.settings.dir.String(),
		Port: int(n.settings.port.Get()), TLSPort: int(n.tls.Port.Get()), TLS: n.tls.Cluster.Get(),
		PublicKey: n.migration.PublicKey(), Data: &dataPlane{node: n}, Fatal: n.stop, Workers: n.workers.Of("node/control"),
		NewTopology: n.newTopology, NewMachine: n.newMachine, MoveSlots: n.migration.MoveAndWait,
		Databases: n.databases(), HasKeys: func() bool { return n.data.Slots.Count() > 0 },
		HasUnplaced: func() bool { return n.data.Slots.Unplaced().Len() > 0 },
	}
	if !n.isAlone() {
		err = n.openBus(&options)
	}
	if err == nil {
		n.control, err = control.Open(options)
	}
	if err != nil {
		return err
	}
	n.closeControl = sync.OnceFunc(n.control.Close)
	n.onClose(n.closeControl)
	n.onResetStats(n.control.ResetStats)
	n.data.SetView(n.control.View())
	return nil
}

func (n *Node) openBus(options *control.Options) error {
	listeners, err := n.listenBus()
	if err == nil {
		err = n.checkBusIsProtected(addrsOf(listeners))
	}
	if err != nil {
		return err
	}
	options.Transport, options.BusPort, options.BusAddrs = n.newBus(listeners), portOf(listeners[0]), []string{listeners[0].Addr().String()}
	n.onClose(options.Transport.Close)
	return nil
}

func (n *Node) busSecrets() (own, other string) {
	// A CONFIG SET that is about to be refused must not open the bus for a moment.
	if own = n.settings.secret.Get(); (own == "") != (n.firstSecret == "") {
		own = n.firstSecret
	}
	return own, n.settings.otherSecret.Get()
}

func (n *Node) checkSecret() error {
	if (n.settings.secret.Get() == "") != (n.firstSecret == "") {
		return errors.New("only a restart can set the first secret, or remove it")
	}
	return nil
}

func (n *Node) newBus(listeners []net.Listener) transport.Transport {
	options := transport.Options{
		Logger: n.log.Named("bus"), QueueLimit: n.clusterSettings.LinkSendBufferLimit.Get,
		SourceIP: n.sourceIP(), Secrets: n.busSecrets, Listeners: listeners, Go: n.workers.Of("node/control/bus").GoIn,
	}
	options.ServerTLS, options.ClientTLS = n.tls.Bus()
	var bus transport.Transport
	if n.settings.transport.Get() == "tcp" {
		bus = tcpbus.New(options)
	} else {
		bus = natsbus.New(options)
	}
	if n.options.WrapBus != nil {
		n.onClose(bus.Close) // The wrapper may not.
		return n.options.WrapBus(bus, options)
	}
	return bus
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

func (d *dataPlane) OnView(old, next *cluster.View) {
	// No write may see a new role before replication has closed the gate for it.
	if old.Myself().MasterID != next.Myself().MasterID {
		defer d.node.data.Gate.Close(commitlog.Writes)()
	}
	d.node.sentinel.BeforeView(old, next)
	d.node.data.SetView(next)
	for _, observer := range d.node.observers {
		observer.OnView(old, next)
	}
}

func (d *dataPlane) PauseWrites(drained func(offset int64)) {
	e := d.node.data
	d.mu.Lock()
	defer d.mu.Unlock()
	paused, resume := context.WithCancel(context.Background())
	reopen := e.Gate.Close(commitlog.Writes)
	d.reopen = append(d.reopen, func() {
		resume()
		reopen()
	})
	e.Workers.Go("pause", func() {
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
