package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"
)

// Replace plans to give an empty node the place of a member, living or dead, and to remove that.
func (a *Admin) Replace(ctx context.Context, seed, name, addr string) (Plan, error) {
	s, old, err := a.locate(ctx, seed, name)
	if err != nil {
		return nil, err
	}
	fresh, err := a.recruit(ctx, addr)
	switch {
	case err != nil:
		return nil, err
	case fresh.ID == old.ID:
		return nil, errors.New("a node cannot replace itself")
	}
	if err := s.checkDispensable(old); err != nil && len(s.answering(old)) > 0 {
		return nil, err
	}
	var plan Plan
	if s.Planner != nil {
		plan = Plan{a.arrivalStep(s, seed, fresh.Node, old)}
	} else if plan, err = a.succession(ctx, s, seed, fresh, old); err != nil {
		return nil, err
	}
	if len(s.answering(old)) == 0 {
		s.Members = append(s.Members, Member{Node: fresh.Node, view: fresh.view})
	}
	return append(plan, a.departureSteps(s, old)...), nil
}

// arrivalStep waits for a node that joins by its seeds, and for the copy that a dead one has left to be made anew.
func (a *Admin) arrivalStep(before Status, seed string, fresh Node, old Member) Step {
	return Step{
		Action: "wait", Node: fresh.Addr, text: fmt.Sprintf("wait until %s has joined by its cluster-seeds", fresh.Addr),
		run: a.needing([]string{fresh.Addr}, func(ctx context.Context) error {
			ctx, giveUp := context.WithCancelCause(ctx)
			defer giveUp(nil)
			return a.attain(ctx, goal{seed: seed, before: before, reached: func(s Status) error {
				switch {
				case !s.Member(fresh.ID).Answered():
					return fmt.Errorf("%s is not in the cluster", fresh.Addr)
				case s.Planner == nil:
					giveUp(errNoPlanner)
					return fmt.Errorf("the cluster has no planner to place %s", fresh.Addr)
				case !old.Answered() && !s.Planner.Settled() && !s.Planner.LacksNodes():
					return fmt.Errorf("the cluster %s", s.Planner.Progress())
				}
				return nil
			}})
		}),
	}
}

// succession makes a node a replica in a member's shard, and its master if the member is that.
func (a *Admin) succession(ctx context.Context, s Status, seed string, fresh *recruit, old Member) (Plan, error) {
	master, err := a.masterOf(ctx, s, seed, old)
	switch {
	case err != nil:
		return nil, err
	case master.ID == fresh.ID:
		return nil, nil
	case len(master.Slots) == 0:
		return a.Add(ctx, seed, fresh.Addr, "")
	}
	plan, err := a.Add(ctx, seed, fresh.Addr, master.ID)
	if master.ID == old.ID {
		plan = append(plan, a.failoverStep(s, fresh.Node, old))
	}
	return plan, err
}

// masterOf returns the master of a member's shard. Only CLUSTER SHARDS tells it for a master that was replaced while it was down.
func (a *Admin) masterOf(ctx context.Context, s Status, seed string, m Member) (Member, error) {
	if m.Master != "" {
		return s.Member(m.Master), nil
	}
	shards, err := a.Client(seed).ClusterShards(ctx).Result()
	for _, shard := range shards {
		if slices.ContainsFunc(shard.Nodes, func(n redis.Node) bool { return n.ID == m.ID }) {
			for _, mate := range shard.Nodes {
				if len(s.Member(mate.ID).Slots) > 0 {
					return s.Member(mate.ID), nil
				}
			}
		}
	}
	return m, err
}
