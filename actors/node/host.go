package node

import (
	"sync"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/hosting"
	"github.com/troupekv/troupe/plugins"
)

// host implements plugins.Host for one plugin.
type host struct {
	*Node
	name string
	// supervisor and inbox start the plugin's actors when it first needs them.
	supervisor func() (*hosting.Supervisor, error)
	inbox      func() (*hosting.Inbox, error)
}

// busy counts the scripts that have overrun, since those of several slots may at once.
type busy struct {
	mu      sync.Mutex
	scripts int
}

func (n *Node) newHost(name string) *host {
	h := &host{Node: n, name: name}
	h.supervisor = sync.OnceValues(func() (*hosting.Supervisor, error) { return n.guests.supervise(name, h.Logger()) })
	h.inbox = sync.OnceValues(func() (*hosting.Inbox, error) {
		supervisor, err := h.supervisor()
		if err != nil {
			return nil, err
		}
		inbox, err := supervisor.NewInbox()
		n.guests.inboxes.Store(name, inbox)
		return inbox, err
	})
	return h
}

func (h *host) Logger() hclog.Logger { return h.log.Named(h.name) }

func (h *host) MaxBulkLen() int64 { return h.sessions.MaxBulkLen() }

func (h *host) Setting(name string) (string, bool) { return h.config.Get(name) }

func (h *host) ActorSystem() *actor.ActorSystem { return h.tree.system }

func (h *host) Busy(err error) (done func()) {
	b, e := &h.busy, h.data
	b.mu.Lock()
	defer b.mu.Unlock()
	b.scripts++
	e.Exec.Refuse(exec.Busy, err)
	return sync.OnceFunc(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.scripts--; b.scripts == 0 {
			e.Exec.Refuse(exec.Busy, nil)
		}
	})
}

func (h *host) Authorize(user, password string, commandLine ...string) error {
	return h.acl.Authorize("plugin="+h.name, user, password, commandLine...)
}

func (h *host) Plugin(name string) plugins.Plugin {
	for _, p := range h.parts {
		if p.manifest.Name == name && !p.builtin {
			return p.Plugin
		}
	}
	return nil
}

func (h *host) Spawn(name string, producer actor.Producer) (*actor.PID, error) {
	supervisor, err := h.supervisor()
	if err != nil {
		return nil, err
	}
	return supervisor.Spawn(name, producer)
}

func (h *host) Send(nodeID string, payload []byte) error {
	return h.control.SendPlugin(nodeID, h.name, payload)
}

// subscribe runs deliver in the plugin's inbox. A node that has stopped has no events to deliver.
func subscribe[E any](h *host, deliver func(event E, missed int64)) (post func(event E, size int)) {
	inbox, err := h.inbox()
	if err != nil {
		return func(E, int) {}
	}
	return hosting.Subscribe(inbox, deliver)
}

func (h *host) OnKeyEvent(subscriber func(plugins.KeyEvent)) {
	post := subscribe(h, func(event plugins.KeyEvent, missed int64) {
		event.Missed = missed
		subscriber(event)
	})
	h.data.Exec.Hooks.KeyEvent.Add(func(r *exec.Runner, event exec.KeyEvent) {
		if event.Class != plugins.EventMiss && event.Class != plugins.EventNew {
			told := plugins.KeyEvent{Class: event.Class, Event: event.Name, Key: string(event.Key), Database: event.Database}
			r.AfterCommit(len(told.Key), func() { post(told, len(told.Key)) })
		}
	})
}

func (h *host) OnClusterEvent(subscriber func(plugins.ClusterEvent)) {
	post := subscribe(h, func(event plugins.ClusterEvent, missed int64) {
		event.Missed = missed
		subscriber(event)
	})
	h.guests.clusterEvents.Add(func(event plugins.ClusterEvent) { post(event, 16*len(event.Slots)) })
}

func (h *host) OnMessage(subscriber func(plugins.Message)) {
	post := subscribe(h, func(message plugins.Message, missed int64) {
		message.Missed = missed
		subscriber(message)
	})
	h.guests.messages.Add(func(from, plugin string, payload []byte) {
		if plugin == h.name {
			post(plugins.Message{From: from, Payload: append([]byte{}, payload...)}, len(payload))
		}
	})
}
