package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/plugins/health"
)

// target is the cluster or server that data goes to.
type target struct {
	admin  *admin.Admin
	seed   string
	owners []admin.Owner
}

func findTarget(ctx context.Context, a *admin.Admin, seed string) (*target, error) {
	owners, err := a.Owners(ctx, seed)
	return &target{a, seed, owners}, err
}

// onMasters asks again who they are, since a transfer may be long.
func (t *target) onMasters(ctx context.Context, do func(*redis.Client) error) error {
	owners, err := t.admin.Owners(ctx, t.seed)
	for _, owner := range owners {
		if err := do(t.admin.Client(owner.Addr)); err != nil {
			return fmt.Errorf("%s: %w", owner.Addr, err)
		}
	}
	return err
}

// census is what the target's nodes say of themselves, by address.
type census map[string]standing

// standing is what shows whether a master has kept all that it was given.
type standing struct {
	run, evicted string
	// irreplaceable marks a master whose successor may lack writes that it has acknowledged.
	irreplaceable bool
}

// census also counts the target's keys.
func (t *target) census(ctx context.Context) (keys int64, masters census, err error) {
	masters = census{}
	err = t.onMasters(ctx, func(c *redis.Client) error {
		info, err := admin.Fields(c.Info(ctx))
		keys += health.KeysIn(info)
		masters[c.Options().Addr] = standing{info["run_id"], info["evicted_keys"], info["reply_promise"] != "on"}
		return err
	})
	return keys, masters, err
}

// baseline is a census with the evictions of the other nodes too, which may become masters.
func (t *target) baseline(ctx context.Context) (keys int64, nodes census, err error) {
	if keys, nodes, err = t.census(ctx); err != nil {
		return 0, nil, err
	}
	living, err := t.admin.Living(ctx, t.seed)
	for _, addr := range living {
		if _, counted := nodes[addr]; !counted {
			info, _ := admin.Fields(t.admin.Client(addr).Info(ctx, "stats")) // Otherwise all its evictions count as new.
			nodes[addr] = standing{evicted: info["evicted_keys"]}
		}
	}
	return keys, nodes, err
}

// checkKept is an error if the target may have lost what it has acknowledged since a baseline.
func (t *target) checkKept(ctx context.Context, before census) error {
	_, masters, err := t.census(ctx)
	if err != nil {
		return err
	}
	for addr, earlier := range before {
		switch now, stays := masters[addr]; {
		case !stays && earlier.irreplaceable:
			return fmt.Errorf("%s is no longer a master, and its successor may lack its last writes", addr)
		case stays && earlier.run != "" && now.run != earlier.run:
			return fmt.Errorf("%s has restarted meanwhile, and so may lack some writes", addr)
		}
	}
	for addr, now := range masters {
		if cmp.Or(now.evicted, "0") != cmp.Or(before[addr].evicted, "0") {
			return fmt.Errorf("%s has evicted keys meanwhile, and so may lack some; raise its maxmemory", addr)
		}
	}
	return nil
}

func (t *target) checkDatabase(ctx context.Context, database int) error {
	if database == 0 {
		return nil
	}
	return t.onMasters(ctx, func(c *redis.Client) error {
		conn := c.Conn()
		defer conn.Close()
		if err := conn.Select(ctx, database).Err(); err != nil {
			return fmt.Errorf("the data has keys in database %d, for which the target needs more cluster-databases or databases: %w", database, err)
		}
		return conn.Select(ctx, 0).Err()
	})
}

// function runs a FUNCTION command on every master. In a cluster that runs itself, all but the first have its outcome already.
func (t *target) function(ctx context.Context, args ...any) error {
	return t.onMasters(ctx, func(c *redis.Client) error {
		err := c.Do(ctx, append([]any{"FUNCTION"}, args...)...).Err()
		if refused, ok := errors.AsType[redis.Error](err); ok && strings.Contains(refused.Error(), "Library not found") {
			return nil
		}
		return err
	})
}
