package durable

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
)

// Name is that of the plugin which runs all kinds of actor. A plugin that calls [Register] must require it.
const Name = "actors"

const typeName = "actor"

// Plugin returns a plugin that is nothing but some kinds of actor.
func Plugin(name string, kinds ...Kind) plugins.Plugin { return &Kinds{name, kinds} }

// Kinds is the plugin that [Plugin] returns.
type Kinds struct {
	name  string
	kinds []Kind
}

// Manifest implements plugins.Plugin.
func (k *Kinds) Manifest() plugins.Manifest {
	return plugins.Manifest{Name: k.name, Requires: []string{Name}}
}

// Start implements plugins.Starter.
func (k *Kinds) Start(host plugins.Host) error { return Register(host, k.name, k.kinds...) }

// Registry is where a node's kinds of actor are kept. The plugin [Name] is one.
type Registry interface {
	// Register makes kinds those of a plugin, in place of any that it had.
	Register(plugin string, kinds []Kind) error
}

// Register adds a plugin's kinds to its node. Call it from Start.
func Register(host plugins.Host, plugin string, kinds ...Kind) error {
	registry, found := host.Plugin(Name).(Registry)
	if !found {
		return errors.New("this node lacks the plugin " + Name)
	}
	for _, kind := range kinds {
		if kind.flaw != nil {
			return fmt.Errorf("the kind of actor %s: %w", kind.Name, kind.flaw)
		}
	}
	return registry.Register(plugin, kinds)
}

type registered struct {
	Kind
	plugin string
}

// runtime is the plugin that stores actors and carries their mail.
type runtime struct {
	log     hclog.Logger
	courier *courier
	stop    context.CancelFunc

	registering sync.Mutex
	kinds       atomic.Pointer[[]registered]
	turns       sync.Pool

	delivered, setAside atomic.Int64
}

// New returns the plugin [Name], which the standard node has.
func New() plugins.Plugin {
	rt := &runtime{stop: func() {}}
	rt.kinds.Store(new([]registered))
	rt.turns.New = func() any { return new(visit) }
	return rt
}

func (rt *runtime) Manifest() plugins.Manifest {
	counter := func(name, help string, count *atomic.Int64) plugins.Metric {
		return plugins.Metric{Name: name, Help: help, Counter: true, Collect: func(add func(float64, ...string)) { add(float64(count.Load())) }}
	}
	return plugins.Manifest{
		Name:     Name,
		Commands: []plugins.Command{rt.clientCommands(), rt.mailCommands()},
		Types:    []plugins.Type{{Name: typeName, Kind: rdb.Module, Save: save, Load: load, Expire: rt.wake, NeverEvicted: true}},
		Info: []plugins.InfoSection{{Name: "Stats", Fields: func(add func(name, value string)) {
			add("actor_messages_delivered", strconv.FormatInt(rt.delivered.Load(), 10))
			add("actor_messages_set_aside", strconv.FormatInt(rt.setAside.Load(), 10))
		}}},
		Metrics: []plugins.Metric{
			counter("actor_messages_delivered_total", "Messages from actors that took effect here.", &rt.delivered),
			counter("actor_messages_set_aside_total", "Messages that were set aside here because they kept failing.", &rt.setAside),
		},

		DeclaredKeysOnly: true,
		Unguarded:        true,
	}
}

func (rt *runtime) Start(host plugins.Host) (err error) {
	var life context.Context
	life, rt.stop = context.WithCancel(context.Background())
	rt.log = host.Logger()
	rt.courier, err = newCourier(life, host)
	return err
}

func (rt *runtime) Stop() { rt.stop() }

func (rt *runtime) ResetStats() {
	rt.delivered.Store(0)
	rt.setAside.Store(0)
}

func (rt *runtime) Register(plugin string, kinds []Kind) error {
	rt.registering.Lock()
	defer rt.registering.Unlock()
	all := slices.DeleteFunc(slices.Clone(*rt.kinds.Load()), func(r registered) bool { return r.plugin == plugin })
	for _, kind := range kinds {
		if at := slices.IndexFunc(all, func(r registered) bool { return strings.EqualFold(r.Name, kind.Name) }); at >= 0 {
			return fmt.Errorf("the kind of actor %s is already declared by plugin %s", kind.Name, all[at].plugin)
		}
		all = append(all, registered{kind, plugin})
	}
	rt.kinds.Store(&all)
	return nil
}

func (rt *runtime) kindNamed(name []byte) (*registered, error) {
	all := *rt.kinds.Load()
	for i := range all {
		if plugins.Is(name, all[i].Name) {
			return &all[i], nil
		}
	}
	return nil, fmt.Errorf("this node has no kind of actor named %.64q", name)
}
