package node

import (
	"cmp"
	"context"
	"time"

	"github.com/troupekv/troupe/actors/persistence"
	"github.com/troupekv/troupe/keyspace/aof"
	"github.com/troupekv/troupe/plugins"
)

// persistenceService joins the keeper of the node's files to the node.
type persistenceService struct {
	*persistence.Keeper
	node *Node
}

func (s persistenceService) Start(host plugins.Host) error {
	n := s.node
	options := persistence.Options{
		Data: n.data, Logger: host.Logger(), Dir: n.settings.dir.String(), FS: aof.OS{}, Second: time.Second,
		Boot: cmp.Or(n.options.BootID, persistence.BootID()), Restoring: n.clusterSettings.TrustRestoredData.Get(),
		AwaitReplicas: func(ctx context.Context, offset int64, want int) int {
			return n.replication.AwaitReplicas(ctx, offset, want, true)
		},
	}
	if n.options.tunePersistence != nil {
		n.options.tunePersistence(&options)
	}
	s.Open(options)
	return nil
}

func (s persistenceService) Load() error { return s.Keeper.Load(s.node.life) }
