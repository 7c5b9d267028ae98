package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/troupekv/troupe/cmd/internal/wait"
	"github.com/troupekv/troupe/keyspace/balance"
	"github.com/troupekv/troupe/transport/nodelist"
)

func (a *Admin) moveSteps(moves []balance.Move) (plan Plan) {
	for _, m := range moves {
		for slots := range slices.Chunk(Slots(m.Slots), slotsPerMove) {
			from, to := m.Source.Addr, m.Target.Addr
			plan = append(plan, Step{
				Action: "move", Node: from, Target: to, Slots: slots,
				text: fmt.Sprintf("move slots %s from %s to %s", slots, from, to),
				run:  a.needing([]string{from, to}, func(ctx context.Context) error { return a.move(ctx, slots, m.Source, m.Target) }),
			})
		}
	}
	return plan
}

// move also waits for all nodes to agree, so that the next move's epoch is higher.
func (a *Admin) move(ctx context.Context, slots Slots, from, to *balance.Master) error {
	if err := MoveSlots(ctx, a.Client(from.Addr), slots, to.ID); err != nil {
		return err
	}
	return a.attain(ctx, goal{seed: to.Addr, reached: func(s Status) error {
		return s.allHeard("the slots' new owner", func(v view) bool {
			owner, _ := v.byID(to.ID)
			return slices.Contains(owner.Slots, slots[0])
		})
	}})
}

// MoveSlots moves slots atomically to the master with the given id, and waits
// until the source has let go of them.
func MoveSlots(ctx context.Context, source *redis.Client, slots Slots, target string) error {
	earlier, err := migrations(ctx, source)
	if err != nil {
		return err
	}
	args := []any{"CLUSTER", "MIGRATESLOTS", "SLOTSRANGE"}
	for _, r := range nodelist.RangesOf(slots) {
		args = append(args, r.First, r.Last)
	}
	if err := source.Do(ctx, append(args, "NODE", target)...).Err(); err != nil {
		return err
	}
	var outcome error
	err = wait.Until(ctx, func() error {
		var job migration
		if job, outcome = newExport(ctx, source, earlier); outcome != nil {
			// Valkey forgets its moves when it follows the target of its last slots.
			if hasGiven(ctx, source, slots, target) {
				outcome = nil
			}
			return nil
		}
		if !job.ended() {
			return fmt.Errorf("the move is in state %s; it goes on by itself", job["state"])
		}
		if job["state"] != "success" {
			outcome = fmt.Errorf("the move ended as %s: %s", job["state"], job["message"])
		}
		return nil
	})
	return errors.Join(err, outcome)
}

// hasGiven reports whether the source says that the target owns all of the slots.
func hasGiven(ctx context.Context, source *redis.Client, slots Slots, target string) bool {
	v, err := parseView(source.ClusterNodes(ctx).Val(), source.Options().Addr)
	owner, _ := v.byID(target)
	return err == nil && !slices.ContainsFunc(slots, func(slot int) bool { return !slices.Contains(owner.Slots, slot) })
}

// A migration is the fields of one entry of CLUSTER GETSLOTMIGRATIONS.
type migration map[string]string

func (m migration) ended() bool {
	return slices.Contains([]string{"success", "failed", "cancelled"}, m["state"])
}

func migrations(ctx context.Context, c *redis.Client) ([]migration, error) {
	entries, err := c.Do(ctx, "CLUSTER", "GETSLOTMIGRATIONS").Slice()
	jobs := make([]migration, len(entries))
	for i, entry := range entries {
		jobs[i] = migration{}
		pairs, _ := entry.([]any)
		for ; len(pairs) >= 2; pairs = pairs[2:] {
			jobs[i][fmt.Sprint(pairs[0])] = fmt.Sprint(pairs[1])
		}
	}
	return jobs, err
}

func newExport(ctx context.Context, c *redis.Client, earlier []migration) (migration, error) {
	jobs, err := migrations(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, job := range jobs {
		if job["operation"] == "EXPORT" && !slices.ContainsFunc(earlier, func(m migration) bool { return m["name"] == job["name"] }) {
			return job, nil
		}
	}
	return nil, errors.New("the source no longer lists the move")
}

// stillMoving names a move that a node has not finished. A node that cannot
// say has none: the health check, or the first new move, reports why.
func (a *Admin) stillMoving(ctx context.Context, addr string) error {
	jobs, _ := migrations(ctx, a.Client(addr))
	for _, job := range jobs {
		if !job.ended() {
			return fmt.Errorf("%s is still moving slots %s", addr, job["slot_ranges"])
		}
	}
	return nil
}
