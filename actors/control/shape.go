package control

import (
	"errors"
	"strconv"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/plugins/setting"
)

func (s *Settings) shape(databases int) cluster.Shape {
	if s.Shards.Get() == 0 && s.Replicas.Get() == 0 {
		return cluster.Shape{}
	}
	return cluster.Shape{Shards: uint32(s.Shards.Get()), Replicas: uint32(s.Replicas.Get()), Databases: uint32(databases)}
}

// shapeKey refuses what would turn the planner on or off, since that changes the tree of actors.
// It does so in Set: others would see a value that only Apply refuses.
type shapeKey struct {
	*setting.Int
	settings *Settings
	check    func(next int64) error
}

// Set implements setting.Value.
func (k shapeKey) Set(text string) error {
	if next, notANumber := strconv.ParseInt(text, 10, 64); notANumber == nil && k.settings.isOpen {
		if err := k.check(next); err != nil {
			return err
		}
	}
	return k.Int.Set(text)
}

func (s *Settings) checkShards(next int64) error {
	if (next == 0) != (s.Shards.Get() == 0) {
		return errors.New("cluster-shards can change from or to 0 only by a restart")
	}
	return nil
}

func (s *Settings) checkReplicas(next int64) error {
	if s.Shards.Get() == 0 && next != s.Replicas.Get() {
		return errors.New("without cluster-shards, cluster-replicas can change only by a restart")
	}
	return nil
}
