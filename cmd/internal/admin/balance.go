package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/troupekv/troupe/cmd/internal/wait"
	"github.com/troupekv/troupe/keyspace/balance"
)

// slotsPerMove keeps a step short, so that progress shows and an interruption
// wastes little.
const slotsPerMove = 1024

// Rebalance plans the fewest moves that give every master, including those
// without slots, the same number of slots.
func (a *Admin) Rebalance(ctx context.Context, seed string) (Plan, error) {
	v, err := a.steadyView(ctx, seed)
	if err != nil {
		return nil, err
	}
	masters := slices.DeleteFunc(slices.Clone(v), func(n Node) bool { return n.Master != "" })
	return a.moveSteps(balance.Even(bySlotCount(masters), 0)), nil
}

// Drain plans to move all of a master's slots to the masters that have fewest.
func (a *Admin) Drain(ctx context.Context, seed, name string) (Plan, error) {
	v, err := a.steadyView(ctx, seed)
	if err != nil {
		return nil, err
	}
	leaving, err := a.resolve(ctx, v, name)
	if err != nil || len(leaving.Slots) == 0 {
		return nil, err
	}
	// A master without slots may have just been drained, so it is given none.
	receivers := slices.DeleteFunc(slices.Clone(v), func(n Node) bool { return len(n.Slots) == 0 || n.ID == leaving.ID })
	if len(receivers) == 0 {
		return nil, fmt.Errorf("%s is the only master with slots: add another and rebalance first", leaving.Addr)
	}
	return a.drainSteps(leaving, receivers), nil
}

func (a *Admin) drainSteps(leaving Node, receivers []Node) Plan {
	return a.moveSteps(balance.Drain(balance.ByCount(leaving.ID, leaving.Addr, leaving.Slots), bySlotCount(receivers)))
}

// steadyView is the view of a cluster without problems, in which no slots are moving. It
// waits for moves to end, since an interrupted run leaves its last one going.
func (a *Admin) steadyView(ctx context.Context, seed string) (view, error) {
	s, err := a.Status(ctx, seed)
	if err != nil {
		return nil, err
	}
	if err := s.silence(); err != nil {
		return nil, fmt.Errorf("the cluster is not healthy: %w; start it again, or remove it with CLUSTER FORGET", err)
	}
	for _, m := range s.Members {
		if m.Master == "" && m.Problem == "" {
			if err := wait.Until(ctx, func() error { return a.stillMoving(ctx, m.Addr) }); err != nil {
				return nil, err
			}
		}
	}
	// The news of a move that has just ended needs a moment to spread.
	var latest Status
	err = wait.Within(ctx, newsTimeout, func(ctx context.Context) (err error) {
		if latest, err = a.Status(ctx, seed); err == nil && len(latest.Problems) > 0 {
			return errors.New(latest.Problems[0])
		}
		return err
	})
	if err != nil && len(s.Problems) > 0 {
		err = fmt.Errorf("the cluster is not healthy: %s", strings.Join(s.Problems, "; "))
	}
	return latest.view, err
}

func bySlotCount(nodes []Node) (masters []*balance.Master) {
	for _, n := range nodes {
		masters = append(masters, balance.ByCount(n.ID, n.Addr, n.Slots))
	}
	return masters
}
