package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/relay"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// This file is how a plugin reaches keys from outside a handler: on this node, on others, and as they change.

func (n *Node) newRelay() *relay.Relay {
	r := relay.New(relay.Options{
		Data: n.data, Workers: n.workers.Of("node/plugins"), Run: n.runFor,
		Send: func(nodeID string, payload []byte) error { return n.control.SendPlugin(nodeID, relay.Name, payload) },
	})
	n.guests.messages.Add(func(from, plugin string, payload []byte) {
		if plugin == relay.Name {
			r.Receive(from, payload)
		}
	})
	return r
}

// runFor runs commands on this node as a plugin's.
func (n *Node) runFor(ctx context.Context, plugin string, reply *resp.Writer, orders ...exec.Order) error {
	if !n.guests.enter() {
		return workers.ErrStopping
	}
	defer n.guests.leave()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.guests.life, cancel)()
	return n.data.Exec.Do(ctx, pluginClient(plugin), reply, orders...)
}

// pluginClient is the Call.Client of the commands that a plugin runs.
type pluginClient string

func (pluginClient) ID() int64      { return 0 }
func (c pluginClient) User() string { return "plugin:" + string(c) }

func (h *host) Run(ctx context.Context, reply *resp.Writer, args ...string) error {
	if len(args) == 0 {
		return errors.New("no command to run")
	}
	if err := h.refuseInTurn(); err != nil {
		return err
	}
	return h.runFor(ctx, h.name, reply, exec.Order{Args: exec.Arguments(args)})
}

func (h *host) refuseInTurn() error {
	if exec.InTurn() {
		return fmt.Errorf("plugin %s: %w", h.name, exec.ErrInTurn)
	}
	return nil
}

func (h *host) Cluster() plugins.Cluster { return relay.Caller{Relay: h.relay, Plugin: h.name} }

func (h *host) Changes() plugins.Changes { return changes{h} }

type changes struct{ *host }

func (c changes) Observe(observer func(plugins.Change)) { c.data.Exec.Observe(c.name, observer) }

func (c changes) Feed(name string) (plugins.Feed, error) {
	opened, err := c.feeds.Open(name, c.Cluster())
	if err != nil {
		return nil, err
	}
	return opened, nil
}
