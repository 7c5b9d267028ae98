package admin

import (
	"context"
	"fmt"

	"github.com/troupekv/troupe/plugins/health"
)

// locate returns the cluster's status and a named member.
func (a *Admin) locate(ctx context.Context, seed, name string) (Status, Member, error) {
	s, err := a.Status(ctx, seed)
	if err != nil {
		return s, Member{}, err
	}
	n, err := a.resolve(ctx, s.view, name)
	return s, s.Member(n.ID), err
}

// Failover plans to make a replica the master of its shard, with nothing lost.
func (a *Admin) Failover(ctx context.Context, seed, name string) (Plan, error) {
	s, replica, err := a.locate(ctx, seed, name)
	if err != nil || replica.Master == "" && replica.Answered() {
		return nil, err
	}
	master := s.Member(replica.Master)
	switch {
	case !replica.Answered():
		return nil, replica.fault()
	case len(master.Slots) == 0:
		return nil, fmt.Errorf("the master of %s has no slots", replica.Addr)
	case !master.Answered() && !replica.facts.InSync:
		return nil, fmt.Errorf("%s does not answer, and %s may lack writes that it acknowledged; to accept their loss, send it %s", master.Addr, replica.Addr, health.AcceptLoss)
	case master.Answered() && replica.facts.ReplicationFault(master.facts) != "":
		return nil, fmt.Errorf("%s %s", replica.Addr, replica.facts.ReplicationFault(master.facts))
	}
	return Plan{a.failoverStep(s, replica.Node, master)}, nil
}

func (a *Admin) failoverStep(before Status, replica Node, master Member) Step {
	command := []any{"CLUSTER", "FAILOVER"}
	if !master.Answered() {
		command = append(command, "FORCE")
	}
	return Step{
		Action: "failover", Node: replica.Addr, Target: master.Addr,
		text: fmt.Sprintf("have %s take over from %s", replica.Addr, master.Addr),
		run: a.needing([]string{replica.Addr}, func(ctx context.Context) error {
			if err := a.Client(replica.Addr).Do(ctx, command...).Err(); err != nil {
				return err
			}
			return a.attain(ctx, goal{seed: replica.Addr, before: before, reached: func(s Status) error {
				return s.allHeard("the new master", func(v view) bool {
					n, _ := v.byID(replica.ID)
					return len(n.Slots) > 0
				})
			}})
		}),
	}
}

// successor returns a replica that can take over from a master with nothing lost.
func (s Status) successor(master Member) (Member, bool) {
	return find(s.Members, func(m Member) bool {
		return m.Master == master.ID && m.Answered() && m.facts.ReplicationFault(master.facts) == ""
	})
}
