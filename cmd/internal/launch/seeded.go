package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/cmd/internal/wait"
)

// startSeeded runs nodes that have each other as seeds. They are in the zones in turn, if there are any.
func startSeeded(ctx context.Context, spec Spec, count int, zones []string) (nodes Nodes, err error) {
	ports, seeds := make([]int, count), make([]string, count)
	for i := range ports {
		if ports[i] = spec.Port + i; spec.Port == 0 {
			if ports[i], err = FreePort(); err != nil {
				return nil, err
			}
		}
		seeds[i] = net.JoinHostPort(cmp.Or(spec.Host, "127.0.0.1"), strconv.Itoa(ports[i]+BusOffset))
	}
	for i, port := range ports {
		own := spec.With("--cluster-seeds", strings.Join(seeds, " "))
		if own.Port = port; len(zones) > 0 {
			own = own.With("--availability-zone", zones[i%len(zones)])
		}
		p, err := Start(ctx, own)
		if err != nil {
			nodes.Kill()
			return nil, err
		}
		nodes = append(nodes, p)
	}
	return nodes, nil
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
