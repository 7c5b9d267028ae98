package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/troupekv/troupe/cmd/internal/wait"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/keyspace/placement"
	"github.com/troupekv/troupe/plugins/health"
)

// A recruit is a node, its own view, and the place that it is to take.
type recruit struct {
	Node
	view   view
	slots  Slots
	master *Node
	zone   string
}

func (a *Admin) recruit(ctx context.Context, addr string) (*recruit, error) {
	v, err := a.view(ctx, addr)
	if err != nil {
		return nil, err
	}
	info, err := Fields(a.Client(addr).Info(ctx, "server"))
	return &recruit{Node: v.self(), view: v, zone: info["availability_zone"]}, err
}

// Create plans a cluster of empty nodes. The first addresses become masters.
func (a *Admin) Create(ctx context.Context, addrs []string, replicas int) (Plan, error) {
	if replicas < 0 || len(addrs) <= replicas {
		return nil, fmt.Errorf("cannot give each master %d replicas with %d nodes", replicas, len(addrs))
	}
	var recruits []*recruit
	var members view
	for _, addr := range addrs {
		r, err := a.recruit(ctx, addr)
		if err != nil {
			return nil, err
		}
		if twin, listed := members.byID(r.ID); listed {
			return nil, fmt.Errorf("%s and %s are the same node", twin.Addr, addr)
		}
		recruits, members = append(recruits, r), append(members, r.Node)
	}
	masters := len(addrs) / (replicas + 1)
	place(recruits[:masters], recruits[masters:])

	var assign, join Plan
	for i, r := range recruits {
		if err := a.checkFree(ctx, r, members); err != nil {
			return nil, err
		}
		if len(r.Slots) < len(r.slots) {
			assign = append(assign, a.assignStep(r, i+1))
		}
		join = append(join, a.joinSteps(r, members[0])...)
	}
	return a.untilPlaced(ctx, slices.Concat(assign, join), addrs[0], Status{}, recruits...)
}

// place shares the slots among the masters, and gives each replica to a master
// that has the fewest, in another zone or else on another host if there is a choice.
func place(masters, replicas []*recruit) {
	for i, m := range masters {
		m.slots = SlotRange(i*hashslot.Count/len(masters), (i+1)*hashslot.Count/len(masters)-1)
	}
	describe := func(recruits []*recruit) (nodes []placement.Node) {
		for _, r := range recruits {
			nodes = append(nodes, placement.Node{Zone: r.zone, Host: hostOf(r.Addr)})
		}
		return nodes
	}
	for i, master := range placement.Assign(describe(masters), describe(replicas)) {
		replicas[i].master = &masters[master].Node
	}
}

func hostOf(addr string) string {
	host, _, _ := net.SplitHostPort(addr) // it has been dialled
	return host
}

// Add plans to join an empty node to the seed's cluster: as a replica of the
// named master or, without a name, as a master that has no slots yet.
func (a *Admin) Add(ctx context.Context, seed, addr, master string) (Plan, error) {
	r, err := a.recruit(ctx, addr)
	if err != nil {
		return nil, err
	}
	before, err := a.Status(ctx, seed)
	if err != nil {
		return nil, err
	}
	members := before.view
	if master != "" {
		m, err := a.resolve(ctx, members, master)
		if err != nil {
			return nil, err
		}
		if m.Master != "" || m.ID == r.ID {
			return nil, fmt.Errorf("%s cannot follow %s, which is itself or a replica", addr, master)
		}
		if err := before.checkFollowable(before.Member(m.ID)); err != nil {
			return nil, fmt.Errorf("%s cannot follow %s: %w", addr, master, err)
		}
		r.master = &m
	} else if _, joined := members.byID(r.ID); joined {
		r.slots = r.Slots // it may have been given some since
	}
	if err := a.checkFree(ctx, r, members); err != nil {
		return nil, err
	}
	return a.untilPlaced(ctx, a.joinSteps(r, members.self()), seed, before, r)
}

// checkFollowable returns why a new replica of a master could never come into sync.
func (s Status) checkFollowable(master Member) error {
	if !master.Answered() {
		return master.fault()
	}
	var voters, living int
	for _, m := range s.Members {
		if len(m.Slots) > 0 {
			if voters++; !m.silent {
				living++
			}
		}
	}
	if master.facts.AwaitsReplicas() && living < voters && living <= voters/2 {
		return fmt.Errorf("only %d of the %d masters with slots answer, and it takes a majority to admit a replica", living, voters)
	}
	for _, shard := range s.Shards {
		if shard.Master == master.ID && shard.Advice != "" {
			return errors.New(shard.Advice)
		}
	}
	return nil
}

// checkFree refuses a node that is neither new nor on the way to its place.
func (a *Admin) checkFree(ctx context.Context, r *recruit, members view) error {
	for _, n := range r.view {
		if _, member := members.byID(n.ID); !member && n.ID != r.ID && !n.is("handshake") {
			return fmt.Errorf("%s is already in another cluster, with %s", r.Addr, n.Addr)
		}
	}
	switch {
	case r.Master != "" && (r.master == nil || r.master.ID != r.Master):
		return fmt.Errorf("%s is already a replica of %s", r.Addr, r.Master)
	case len(r.Slots) > 0 && !slices.Equal(r.Slots, r.slots):
		return fmt.Errorf("%s already has slots %s", r.Addr, r.Slots)
	case r.Master != "" || len(r.Slots) > 0:
		return nil
	}
	info, err := Fields(a.Client(r.Addr).Info(ctx, "keyspace"))
	if keys := health.KeysIn(info); keys > 0 {
		return fmt.Errorf("%s is not empty: it holds %d keys", r.Addr, keys)
	}
	return err
}

func (a *Admin) assignStep(r *recruit, epoch int) Step {
	return Step{
		Action: "assign", Node: r.Addr, Slots: r.slots,
		text: fmt.Sprintf("assign slots %s to %s", r.slots, r.Addr),
		run: func(ctx context.Context) error {
			c := a.Client(r.Addr)
			// Distinct epochs spare the masters from resolving collisions.
			if len(r.view) == 1 && r.listed.Epoch == 0 {
				if err := c.Do(ctx, "CLUSTER", "SET-CONFIG-EPOCH", epoch).Err(); err != nil {
					return err
				}
			}
			return c.Do(ctx, "CLUSTER", "ADDSLOTSRANGE", r.slots[0], r.slots[len(r.slots)-1]).Err()
		},
	}
}

// joinSteps brings a master in through the seed, and a replica through its master.
func (a *Admin) joinSteps(r *recruit, seed Node) (plan Plan) {
	if r.master != nil {
		seed = *r.master
	}
	if _, known := r.view.byID(seed.ID); !known {
		plan = append(plan, Step{
			Action: "meet", Node: r.Addr, Target: seed.Addr,
			text: fmt.Sprintf("introduce %s to %s", r.Addr, seed.Addr),
			run:  a.needing([]string{r.Addr, seed.Addr}, func(ctx context.Context) error { return a.meet(ctx, r.Addr, seed) }),
		})
	}
	if r.master != nil && r.Master == "" {
		plan = append(plan, Step{
			Action: "replicate", Node: r.Addr, Target: seed.Addr,
			text: fmt.Sprintf("make %s a replica of %s", r.Addr, seed.Addr),
			run:  func(ctx context.Context) error { return a.Client(r.Addr).ClusterReplicate(ctx, seed.ID).Err() },
		})
	}
	return plan
}

func (a *Admin) meet(ctx context.Context, addr string, peer Node) error {
	// A Valkey node that has met nobody gives no IP, and MEET takes no names.
	ip, err := net.ResolveIPAddr("ip", cmp.Or(peer.listed.IP, hostOf(peer.Addr)))
	if err != nil {
		return err
	}
	if err := a.Client(addr).Do(ctx, "CLUSTER", "MEET", ip.String(), peer.listed.Port, peer.listed.BusPort).Err(); err != nil {
		return err
	}
	return wait.Within(ctx, settleTimeout, func(ctx context.Context) error {
		v, err := a.view(ctx, addr)
		if _, known := v.byID(peer.ID); err == nil && !known {
			return fmt.Errorf("no answer came from bus port %d: is it open, with the same transport and secret?", peer.listed.BusPort)
		}
		return err
	})
}

// untilPlaced ends a plan with a wait for every recruit to be in its place.
func (a *Admin) untilPlaced(ctx context.Context, plan Plan, seed string, before Status, recruits ...*recruit) (Plan, error) {
	g := goal{seed: seed, before: before, reached: func(s Status) error {
		for _, r := range recruits {
			if err := r.placed(s); err != nil {
				return err
			}
		}
		return nil
	}}
	if len(plan) == 0 {
		if s, err := a.survey(ctx, seed, before); err != nil || g.lacks(s) == nil {
			return nil, err
		}
	}
	needed := []string{seed}
	for _, r := range recruits {
		if needed = append(needed, r.Addr); r.master != nil {
			needed = append(needed, r.master.Addr)
		}
	}
	return append(plan, Step{
		Action: "wait", text: "wait until all nodes agree and replicas are in sync",
		run: a.needing(needed, func(ctx context.Context) error { return a.attain(ctx, g) }),
	}), nil
}

// placed returns nil once the recruit and the members that answer know each other, and a replica is in sync.
func (r *recruit) placed(s Status) error {
	err := s.allHeard(r.Addr+"'s place", func(v view) bool {
		n, known := v.byID(r.ID)
		return known && (r.master == nil || n.Master == r.master.ID)
	})
	if err != nil {
		return err
	}
	self := s.Member(r.ID)
	if !self.Answered() {
		return fmt.Errorf("%s %s", r.Addr, cmp.Or(self.Problem, "is not known"))
	}
	for _, m := range s.Members {
		if _, known := self.view.byID(m.ID); m.Answered() && !known {
			return fmt.Errorf("%s has not heard of %s", r.Addr, m.Addr)
		}
	}
	if fault := self.facts.ReplicationFault(s.Member(self.Master).facts); fault != "" {
		return fmt.Errorf("%s %s", r.Addr, fault)
	}
	return nil
}
