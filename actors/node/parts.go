package node

import (
	"fmt"
	"slices"
	"strings"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/plugins"
)

// part is a plugin, or one of the node's own services. A service declares its
// commands and keys in a Manifest as plugins do, and may implement the
// interfaces below. In the order of their calls:
//
//	plugins.Starter  after the configuration is read and nodes.conf is open
//	spawner          in the root actor's turn; from here on it may make Runners
//	loader           while clients are served, before the node joins the bus
//	viewObserver     for every change of the cluster, from then on
//	plugins.Stopper  first at Close, to end whatever clients wait for
//	closer           once no client and no view can come any more
type part struct {
	plugins.Plugin
	manifest plugins.Manifest
	builtin  bool
}

type (
	spawner interface{ Spawn(actor.Context) error }
	loader  interface{ Load() error }
	// A viewObserver is called on topology's goroutine, and must not block.
	viewObserver interface{ OnView(old, next *cluster.View) }
	closer       interface{ Close() }
)

// service returns a builtin part as a T, if it is one.
func service[T any](p *part) (T, bool) {
	t, ok := p.Plugin.(T)
	return t, ok && p.builtin
}

// addParts appends services or plugins, each after those that it requires.
func (n *Node) addParts(builtin bool, added ...plugins.Plugin) error {
	var waiting []*part
	for _, plugin := range added {
		p := &part{Plugin: plugin, manifest: plugin.Manifest(), builtin: builtin}
		switch name := p.manifest.Name; {
		case name == "":
			return fmt.Errorf("the plugin of Go type %T has no name", plugin)
		case hasPart(n.parts, name) || hasPart(waiting, name):
			return fmt.Errorf("two plugins are named %s", name)
		}
		waiting = append(waiting, p)
	}
	for len(waiting) > 0 {
		next := slices.IndexFunc(waiting, func(p *part) bool { return len(n.missing(p)) == 0 })
		if next < 0 {
			return n.explainMissing(waiting)
		}
		n.parts = append(n.parts, waiting[next])
		waiting = slices.Delete(waiting, next, next+1)
	}
	return nil
}

func hasPart(parts []*part, name string) bool {
	return slices.ContainsFunc(parts, func(p *part) bool { return p.manifest.Name == name })
}

func (n *Node) missing(p *part) []string {
	return slices.DeleteFunc(slices.Clone(p.manifest.Requires), func(name string) bool { return hasPart(n.parts, name) })
}

func (n *Node) explainMissing(waiting []*part) error {
	var circle []string
	for _, p := range waiting {
		for _, name := range n.missing(p) {
			if !hasPart(waiting, name) {
				return fmt.Errorf("plugin %s requires plugin %s, which this node lacks", p.manifest.Name, name)
			}
		}
		circle = append(circle, p.manifest.Name)
	}
	return fmt.Errorf("the requirements of plugins %s form a circle", strings.Join(circle, ", "))
}

// register adds what a part declares to the node's tables.
func (n *Node) register(p *part) error {
	m := &p.manifest
	if p.builtin {
		m.DeclaredKeysOnly, m.Unguarded = true, true
	}
	if err := n.data.Commands.Add(m); err != nil {
		return err
	}
	if err := n.data.Types.Add(m); err != nil {
		return err
	}
	if err := n.config.Add(m.Settings...); err != nil {
		return fmt.Errorf("plugin %s: %w", m.Name, err)
	}
	for _, route := range m.Routes {
		if err := n.web.Add(m.Name, route); err != nil {
			return err
		}
	}
	if m.Libraries != nil {
		if n.data.Types.Libraries != nil {
			return fmt.Errorf("plugin %s: another plugin already stores functions", m.Name)
		}
		n.data.Types.Libraries = m.Libraries
	}
	if counting, ok := p.Plugin.(plugins.StatsResetter); ok {
		n.onResetStats(counting.ResetStats)
	}
	if observer, ok := service[viewObserver](p); ok {
		n.observers = append(n.observers, observer)
	}
	return nil
}
