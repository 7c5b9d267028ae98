package node

import (
	"errors"
	"fmt"
	"os"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/node/version"
	"github.com/troupekv/troupe/actors/slot"
	"github.com/troupekv/troupe/plugins"
)

const errLoading plugins.Error = "LOADING Redis is loading the dataset in memory"

// start is for a node that shares its process. Main takes the same steps.
func (n *Node) start() error {
	if err := n.configure(); err != nil {
		return err
	}
	if n.service.Daemonizes() {
		return errors.New("daemonize yes needs a program that calls node.Main")
	}
	if err := inOrder(n.open, n.join); err != nil {
		return err
	}
	n.service.Ready()
	return nil
}

func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// open takes the node's ports and files, and starts all but the control plane.
func (n *Node) open() error {
	return inOrder(n.tls.Load, n.listen, n.listenHTTP, n.openCluster, n.announce, n.fitClients, n.writePIDFile, n.spawn, n.serveHTTP, n.watchFiles)
}

// join loads the data, and then takes part in the cluster.
func (n *Node) join() error {
	if err := n.load(); err != nil {
		return err
	}
	if err := n.tree.within(n.control.Spawn); err != nil {
		return err
	}
	n.joined.Store(true)
	n.data.Exec.Refuse(exec.Loading, nil)
	// Whoever comes from a Redis that was not clustered expects the node to serve at once.
	if view := n.data.View(); len(view.Nodes()) == 1 && view.Size() == 0 && !view.Standalone() && !n.runsItself() {
		n.log.Info("this node serves no key until it has slots: join it to a cluster, give it all with CLUSTER ADDSLOTSRANGE 0 16383, or start it with cluster-enabled no")
	}
	n.log.Info("Ready to accept connections", "addr", n.Addr(), "id", n.ID(), "transport", n.transportName())
	return nil
}

// announce comes after the checks that can refuse a start, so that a refusal is the only line.
func (n *Node) announce() error {
	// Tools that wait for a server to start read this line and two later ones.
	n.log.Info(fmt.Sprintf("Troupe %s is starting, PID: %d", Version, os.Getpid()), "build", version.Build())
	for _, notice := range n.notices {
		n.log.Info(notice)
	}
	if err := n.tls.Doubt(); err != nil {
		n.log.Warn("TLS peers will be refused", "cause", err)
	}
	return nil
}

func (n *Node) fitClients() error {
	if most := n.descriptors.MaxClients(); n.sessions.FitClients(most) {
		n.log.Warn("lowered maxclients to fit the limit on open files; raise that with ulimit -n or LimitNOFILE", "maxclients", most, "limit", n.descriptors.Limit)
	}
	return nil
}

func (n *Node) writePIDFile() error {
	path := n.settings.pidFile.Get()
	if path == "" {
		return nil
	}
	path = n.settings.dir.Resolve(path)
	if err := os.WriteFile(path, fmt.Appendln(nil, os.Getpid()), 0o644); err != nil {
		// A stock configuration names a place that only root may write.
		n.log.Warn("cannot write the pidfile", "error", err)
		return nil
	}
	n.onClose(func() { os.Remove(path) })
	return nil
}

// spawn starts the parts and the data plane's actors, and begins to serve clients.
func (n *Node) spawn() error {
	n.data.Exec.Refuse(exec.Loading, errLoading) // Plugins can run commands from their Start on.
	n.tree = newTree(n.log.Named("actors"), n.stop)
	n.onClose(n.tree.stop)
	var stoppers []plugins.Stopper
	err := n.tree.within(func(ctx actor.Context) error {
		if err := n.spawnSlots(ctx); err != nil {
			return err
		}
		for _, p := range n.parts {
			if err := n.startPart(ctx, p); err != nil {
				return fmt.Errorf("%s: %w", p.manifest.Name, err)
			}
			if stopper, ok := p.Plugin.(plugins.Stopper); ok {
				stoppers = append(stoppers, stopper)
			}
		}
		return n.sessions.Spawn(ctx)
	})
	n.onClose(n.closeControl)
	n.onClose(n.sessions.Close)
	for _, stopper := range stoppers {
		n.onClose(stopper.Stop)
	}
	if err != nil {
		return err
	}
	n.log.Info("Server initialized")
	return nil
}

func (n *Node) spawnSlots(ctx actor.Context) error {
	if err := slot.Spawn(ctx, n.data); err != nil {
		return err
	}
	n.onClose(n.data.Workers.Stop)
	sweeper, err := n.sweeper.Spawn(ctx, n.data)
	if err == nil {
		n.onClose(func() { n.tree.stopActor(sweeper) })
	}
	return err
}

func (n *Node) startPart(ctx actor.Context, p *part) error {
	if starter, ok := p.Plugin.(plugins.Starter); ok {
		if err := starter.Start(n.newHost(p.manifest.Name)); err != nil {
			return err
		}
	}
	if spawner, ok := service[spawner](p); ok {
		if err := spawner.Spawn(ctx); err != nil {
			return err
		}
	}
	if closer, ok := service[closer](p); ok {
		n.onClose(closer.Close)
	}
	return nil
}

// load lets clients in while the data is read, so that they can follow its progress.
func (n *Node) load() error {
	for _, listener := range n.listeners {
		n.sessions.Serve(listener)
	}
	for _, p := range n.parts {
		if loader, ok := service[loader](p); ok {
			if err := loader.Load(); err != nil {
				return err
			}
		}
	}
	return nil
}
