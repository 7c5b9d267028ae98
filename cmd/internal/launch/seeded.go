package launch

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/cmd/internal/wait"
)

// startSeeded runs nodes that have each other as seeds. They are in the zones in turn, if there are any.
func startSeeded(ctx context.Context, spec Spec, count int, zones []string) (Nodes, error) {
	specs, err := spec.onPorts(count)
	if err != nil {
		return nil, err
	}
	var seeds []string
	for _, own := range specs {
		seeds = append(seeds, own.addr(own.Port+BusOffset))
	}
	for i := range specs {
		specs[i] = specs[i].With("--cluster-seeds", strings.Join(seeds, " "))
		if len(zones) > 0 {
			specs[i] = specs[i].With("--availability-zone", zones[i%len(zones)])
		}
	}
	return startAll(ctx, specs)
}

// StartSelfRunning runs nodes with cluster-shards in three zones. They form a cluster in their own time; see Settle.
func StartSelfRunning(ctx context.Context, spec Spec, count, shards, replicas int) (Nodes, error) {
	return startSeeded(ctx, spec.With("--cluster-shards", strconv.Itoa(shards), "--cluster-replicas", strconv.Itoa(replicas)), count, []string{"a", "b", "c"})
}

// Settle waits until a cluster that runs itself has no problem and nothing left to do.
func (p *Process) Settle(ctx context.Context) (s admin.Status, err error) {
	a := admin.New(admin.Dialer{})
	defer a.Close()
	err = wait.Until(ctx, func() (err error) {
		switch s, err = a.Status(ctx, p.Addr); {
		case err != nil:
			return err
		case s.Planner != nil && !s.Planner.Settled():
			return fmt.Errorf("the planner %s", s.Planner.Progress())
		case len(s.Problems) > 0:
			return errors.New(s.Problems[0])
		}
		return nil
	})
	return s, err
}

// Sibling runs a new node with the flags that this one has, on another port.
func (p *Process) Sibling(ctx context.Context) (*Process, error) {
	spec := p.spec
	spec.Port = 0
	return Start(ctx, spec)
}
