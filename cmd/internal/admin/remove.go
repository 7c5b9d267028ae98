package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/troupekv/troupe/cmd/internal/wait"
)

// Remove plans to take a member out of the cluster, living or dead, unless it may hold the only copy of anything.
func (a *Admin) Remove(ctx context.Context, seed, name string) (Plan, error) {
	s, leaving, err := a.locate(ctx, seed, name)
	// An interrupted run leaves its last move going.
	if err == nil && s.Planner == nil && leaving.Answered() && a.stillMoving(ctx, leaving.Addr) != nil {
		s, leaving, err = a.locateAfterMoves(ctx, seed, leaving)
	}
	if err != nil {
		return nil, err
	}
	if err := s.checkDispensable(leaving); err != nil {
		return nil, err
	}
	var plan Plan
	switch successor, replicated := s.successor(leaving); {
	case !leaving.Answered() || s.Planner != nil || len(leaving.Slots) == 0:
	case replicated:
		plan = Plan{a.failoverStep(s, successor.Node, leaving)}
	default:
		var receivers []Node
		for _, m := range s.Members {
			if m.Answered() && len(m.Slots) > 0 && m.ID != leaving.ID {
				receivers = append(receivers, m.Node)
			}
		}
		if len(receivers) == 0 {
			return nil, fmt.Errorf("%s is the only master with slots, and has no replica", leaving.Addr)
		}
		plan = a.drainSteps(leaving.Node, receivers)
	}
	return append(plan, a.departureSteps(s, leaving)...), nil
}

// locateAfterMoves is locate once a member's moves have ended, and the seed has heard of that.
func (a *Admin) locateAfterMoves(ctx context.Context, seed string, mover Member) (s Status, m Member, err error) {
	if err := wait.Until(ctx, func() error { return a.stillMoving(ctx, mover.Addr) }); err != nil {
		return s, m, err
	}
	err = wait.Within(ctx, settleTimeout, func(ctx context.Context) (err error) {
		if s, m, err = a.locate(ctx, seed, mover.ID); err == nil && m.Answered() && !slices.Equal(m.Slots, m.view.self().Slots) {
			return fmt.Errorf("%s disagrees with %s about its slots", m.Addr, seed)
		}
		return err
	})
	return s, m, err
}

func (s Status) checkDispensable(m Member) error {
	switch master := s.Member(m.Master); {
	case !m.Answered() && len(m.Slots) > 0:
		return fmt.Errorf("%w, and it may have the only copy of its slots; start it again, or have a replica take over", m.fault())
	case slices.ContainsFunc(s.Shards, func(shard Shard) bool { return slices.Contains(shard.WaitingFor, m.ID) }):
		return fmt.Errorf("a shard waits for %s; status says how to go on", m.Addr)
	case len(master.Slots) > 0 && !master.Answered():
		return fmt.Errorf("%s may have the only copy of its shard, whose master %w", m.Addr, master.fault())
	case len(s.answering(m)) == 0:
		return fmt.Errorf("%s is the only node that answers", m.Addr)
	}
	return nil
}

// answering lists the members that answer, but for one.
func (s Status) answering(but Member) []Member {
	return slices.DeleteFunc(slices.Clone(s.Members), func(m Member) bool { return !m.Answered() || m.ID == but.ID })
}

// departureSteps follow the steps that take a member's slots.
func (a *Admin) departureSteps(s Status, leaving Member) (plan Plan) {
	seed := s.answering(leaving)[0].Addr
	step := func(action, text string, run func(context.Context) error) {
		plan = append(plan, Step{Action: action, Node: leaving.Addr, text: text, run: run})
	}
	client := a.Client(leaving.Addr)
	switch {
	case leaving.Answered() && s.Planner != nil:
		step("leave", fmt.Sprintf("have the cluster move the copy on %s to a spare", leaving.Addr),
			a.needing([]string{leaving.Addr}, func(ctx context.Context) error { return a.leave(ctx, s, leaving) }))
		// Its seeds would bring it back.
		step("stop", "stop "+leaving.Addr, func(ctx context.Context) error { return stop(ctx, client) })
	case s.Planner == nil && (leaving.Answered() || slices.ContainsFunc(s.Members, func(m Member) bool { return m.Master == leaving.ID })):
		step("detach", fmt.Sprintf("detach %s from the other nodes", leaving.Addr), func(ctx context.Context) error { return a.detach(ctx, s, seed, leaving) })
	}
	step("forget", "have all nodes forget "+leaving.Addr, func(ctx context.Context) error { return a.forget(ctx, s, seed, leaving) })
	return plan
}

var errNoPlanner = errors.New("no node that answers has cluster-shards any more")

// leave waits for as long as the planner can go on, and otherwise takes the wish back.
func (a *Admin) leave(ctx context.Context, before Status, leaving Member) error {
	client := a.Client(leaving.Addr)
	if err := client.ConfigSet(ctx, "cluster-leave", "yes").Err(); err != nil {
		return err
	}
	var stuck error
	err := wait.Until(ctx, func() error {
		s, err := a.survey(ctx, leaving.Addr, before)
		switch self := s.Member(leaving.ID); {
		case err != nil || !self.Answered():
			return cmp.Or(err, self.fault())
		case self.Master == "" && len(self.Slots) == 0 && !slices.ContainsFunc(s.answering(self), func(m Member) bool { return m.Master == self.ID }):
			return nil
		case s.Planner == nil:
			stuck = errNoPlanner
			return nil
		case s.Planner.LacksNodes() && !slices.ContainsFunc(s.answering(self), isSpare):
			stuck = fmt.Errorf("no spare can take its place; start another node, or lower cluster-shards or cluster-replicas")
			return nil
		}
		return fmt.Errorf("the cluster %s", s.Planner.Progress())
	})
	if err = cmp.Or(err, stuck); err != nil {
		return errors.Join(err, client.ConfigSet(context.WithoutCancel(ctx), "cluster-leave", "no").Err())
	}
	return nil
}

func isSpare(m Member) bool { return m.Master == "" && len(m.Slots) == 0 && m.Keys == 0 }

func stop(ctx context.Context, client *redis.Client) error {
	if err := client.Do(ctx, "SHUTDOWN").Err(); !isSilence(err) {
		return err
	}
	return wait.Until(ctx, func() error {
		if isSilence(client.Ping(ctx).Err()) {
			return context.Cause(ctx) // After an interruption, nothing was asked.
		}
		return errors.New("it still answers")
	})
}

// detach gives a member's replicas to the masters that have fewest, and resets it if it answers.
func (a *Admin) detach(ctx context.Context, before Status, seed string, leaving Member) error {
	return wait.Within(ctx, settleTimeout, func(ctx context.Context) error {
		s, err := a.survey(ctx, seed, before)
		if err != nil {
			return err
		}
		if err := s.allHeard("its slots' new owner", func(v view) bool { n, _ := v.byID(leaving.ID); return len(n.Slots) == 0 }); err != nil {
			return err
		}
		for _, m := range s.answering(leaving) {
			if m.view.self().Master == leaving.ID {
				return cmp.Or(a.Client(m.Addr).ClusterReplicate(ctx, s.neediest(leaving).ID).Err(), fmt.Errorf("%s has replicated it", m.Addr))
			}
		}
		if !leaving.Answered() {
			return nil
		}
		// A master refuses until it has deleted the keys of the slots that it has given away.
		return a.Client(leaving.Addr).ClusterResetSoft(ctx).Err()
	})
}

// neediest returns the master with slots that has the fewest replicas.
func (s Status) neediest(but Member) Member {
	members, replicas := s.answering(but), map[string]int{}
	for _, m := range members {
		replicas[m.Master]++
	}
	return slices.MinFunc(members, func(a, b Member) int {
		return cmp.Or(min(len(b.Slots), 1)-min(len(a.Slots), 1), replicas[a.ID]-replicas[b.ID])
	})
}

// forget goes on until no node that answers knows the member, since one that has yet to be told may tell of it.
func (a *Admin) forget(ctx context.Context, before Status, seed string, gone Member) error {
	return wait.Within(ctx, settleTimeout, func(ctx context.Context) error {
		s, err := a.survey(ctx, seed, before)
		for _, m := range s.answering(gone) {
			if _, knows := m.view.byID(gone.ID); knows {
				refused := a.Client(m.Addr).ClusterForget(ctx, gone.ID).Err()
				if refused != nil && strings.Contains(refused.Error(), "Unknown node") {
					refused = nil
				}
				err = cmp.Or(refused, err, fmt.Errorf("%s has known it", m.Addr))
			}
		}
		return err
	})
}
