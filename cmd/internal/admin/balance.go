package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	return a.moveSteps(transfers(masters, evenShares(masters))), nil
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
	shares := toppedUpShares(receivers, len(leaving.Slots))
	return a.moveSteps(transfers(append(receivers, leaving), append(shares, 0))), nil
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
			if err := Await(ctx, func() error { return a.stillMoving(ctx, m.Addr) }); err != nil {
				return nil, err
			}
		}
	}
	// The news of a move that has just ended needs a moment to spread.
	ctx, cancel := context.WithTimeout(ctx, newsTimeout)
	defer cancel()
	var latest Status
	err = Await(ctx, func() (err error) {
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

// evenShares gives the odd slots to the masters that have most already.
func evenShares(masters []Node) []int {
	total := 0
	order := make([]int, len(masters))
	for i, m := range masters {
		total += len(m.Slots)
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(len(masters[b].Slots), len(masters[a].Slots)) })
	shares := make([]int, len(masters))
	for rank, i := range order {
		shares[i] = total / len(masters)
		if rank < total%len(masters) {
			shares[i]++
		}
	}
	return shares
}

// toppedUpShares hands out extra slots, each to the master that has fewest.
func toppedUpShares(masters []Node, extra int) []int {
	shares := make([]int, len(masters))
	for i, m := range masters {
		shares[i] = len(m.Slots)
	}
	for range extra {
		shares[slices.Index(shares, slices.Min(shares))]++
	}
	return shares
}

type transfer struct {
	from, to Node
	slots    Slots
}

// transfers moves slots from the masters above their share to those below.
func transfers(masters []Node, shares []int) (moves []transfer) {
	lacking := make([]int, len(masters))
	for i, m := range masters {
		lacking[i] = shares[i] - len(m.Slots)
	}
	for i, from := range masters {
		surplus := from.Slots[min(shares[i], len(from.Slots)):]
		for j, to := range masters {
			for lacking[j] > 0 && len(surplus) > 0 {
				n := min(lacking[j], len(surplus), slotsPerMove)
				moves = append(moves, transfer{from, to, surplus[:n]})
				surplus, lacking[j] = surplus[n:], lacking[j]-n
			}
		}
	}
	return moves
}
