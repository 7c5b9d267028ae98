package durable

import (
	"errors"
	"fmt"

	"github.com/troupekv/troupe/plugins"
)

// Name is that of the plugin which runs all kinds of actor. A plugin that calls [Register] must require it.
const Name = "actors"

// Plugin returns a plugin that is nothing but some kinds of actor.
func Plugin(name string, kinds ...Kind) plugins.Plugin { return &kindsPlugin{name, kinds} }

type kindsPlugin struct {
	name  string
	kinds []Kind
}

func (k *kindsPlugin) Manifest() plugins.Manifest {
	return plugins.Manifest{Name: k.name, Requires: []string{Name}}
}

func (k *kindsPlugin) Start(host plugins.Host) error { return Register(host, k.name, k.kinds...) }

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
