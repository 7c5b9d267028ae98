package launch

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/troupekv/troupe/cmd/internal/wait"
)

// StartStandalone runs a standalone server or, with replicas, a shard of them, and waits until
// it is whole. The master comes first. On an error none is left running.
func StartStandalone(ctx context.Context, spec Spec, replicas int) (nodes Nodes, err error) {
	if spec.Standalone = true; replicas == 0 {
		return StartNodes(ctx, spec, 1)
	}
	if nodes, err = startSeeded(ctx, spec.With("--cluster-replicas", strconv.Itoa(replicas)), replicas+1, nil); err != nil {
		return nil, err
	}
	master, err := nodes.awaitShard(ctx)
	if err != nil {
		nodes.Kill()
		return nil, err
	}
	nodes[0], nodes[master] = nodes[master], nodes[0]
	return nodes, nil
}

// awaitShard returns the index of the master, once it has all the others as replicas.
func (nodes Nodes) awaitShard(ctx context.Context) (master int, err error) {
	isMaster := func(p *Process) bool {
		info := p.Client.InfoMap(ctx, "replication").Val()["Replication"]
		replicas := strconv.Itoa(len(nodes) - 1)
		return info["connected_slaves"] == replicas && (info["in_sync_replicas"] == replicas || info["reply_promise"] == "off") &&
			(len(nodes) < 3 || info["shard_can_fail_over"] == "yes")
	}
	err = wait.Until(ctx, func() error {
		if master = slices.IndexFunc(nodes, isMaster); master < 0 {
			return errors.New("the shard has yet to form")
		}
		return nil
	})
	return master, err
}
