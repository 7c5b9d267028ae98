// Package hotspots shows where a node's load is: by slot in CLUSTER SLOT-STATS, and by key in HOTKEYS.
// It measures commands only while it is asked to.
package hotspots

import (
	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/setting"
)

// Service is one node's measurements.
type Service struct {
	slots slotStats
	keys  hotKeys
}

// New returns the service.
func New(plane *data.Plane) *Service {
	return &Service{slotStats{data: plane, enabled: setting.NewBool(false)}, hotKeys{data: plane}}
}

// Manifest implements plugins.Plugin.
func (s *Service) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name:     "hotspots",
		Commands: []plugins.Command{s.slots.command(), s.keys.command()},
		Settings: []setting.Key{{Name: "cluster-slot-stats-enabled", Value: s.slots.enabled, Apply: s.slots.apply,
			Doc: "Whether CLUSTER SLOT-STATS also shows the time and the bytes of each slot's commands."}},
	}
}

// Start puts the configuration into effect.
func (s *Service) Start(plugins.Host) error { return s.slots.apply() }

// ResetStats starts the slots' counts anew.
func (s *Service) ResetStats() { s.slots.reset() }

// OnView drops the counts of slots that have left.
func (s *Service) OnView(old, next *cluster.View) { s.slots.forget(old, next) }
