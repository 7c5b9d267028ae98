// Package actorhost is the plugin that runs the actors of package durable. It stores
// them in keys, wakes them for their reminders, and carries their mail.
package actorhost

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/time/rate"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/durable"
)

const typeName = "actor"

type registered struct {
	durable.Kind
	plugin string
}

// runtime is the plugin that stores actors and carries their mail.
type runtime struct {
	log     hclog.Logger
	courier *courier
	stop    context.CancelFunc

	registering sync.Mutex
	kinds       atomic.Pointer[[]registered]
	visits      sync.Pool

	delivered, setAside atomic.Int64
	missingKind         rate.Sometimes
}

// New returns the plugin, which the standard node has.
func New() plugins.Plugin {
	rt := &runtime{stop: func() {}, missingKind: rate.Sometimes{Interval: time.Minute}}
	rt.kinds.Store(new([]registered))
	rt.visits.New = func() any { return new(visit) }
	return rt
}

func (rt *runtime) Manifest() plugins.Manifest {
	counter := func(name, help string, count *atomic.Int64) plugins.Metric {
		return plugins.Metric{Name: name, Help: help, Counter: true, Collect: func(add func(float64, ...string)) { add(float64(count.Load())) }}
	}
	return plugins.Manifest{
		Name:     durable.Name,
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

func (rt *runtime) Register(plugin string, kinds []durable.Kind) error {
	rt.registering.Lock()
	defer rt.registering.Unlock()
	all := slices.DeleteFunc(slices.Clone(*rt.kinds.Load()), func(r registered) bool { return r.plugin == plugin })
	for _, kind := range kinds {
		if kind.Name == "" || kind.Run == nil {
			return fmt.Errorf("a kind of actor of plugin %s needs a name and a Run", plugin)
		}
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
