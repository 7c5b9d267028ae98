package node

import (
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/internal/engine"
)

// host implements plugins.Host for one plugin.
type host struct {
	node *Node
	part *part
}

// busy counts the scripts that have overrun, since those of several slots may at once.
type busy struct {
	mu      sync.Mutex
	scripts int
}

func (h *host) Logger() hclog.Logger { return h.node.log.Named(h.part.manifest.Name) }

func (h *host) MaxBulkLen() int64 { return h.node.sessions.MaxBulkLen() }

func (h *host) Setting(name string) (string, bool) { return h.node.config.Get(name) }

func (h *host) Busy(err error) (done func()) {
	b, e := &h.node.busy, h.node.engine
	b.mu.Lock()
	defer b.mu.Unlock()
	b.scripts++
	e.Refuse(engine.Busy, err)
	return sync.OnceFunc(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.scripts--; b.scripts == 0 {
			e.Refuse(engine.Busy, nil)
		}
	})
}
