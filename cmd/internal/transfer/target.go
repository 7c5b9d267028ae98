package transfer

import (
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

// census counts the target's keys, and those that its masters have evicted.
func (t *target) census(ctx context.Context) (keys int64, evicted map[string]string, err error) {
	evicted = map[string]string{}
	err = t.onMasters(ctx, func(c *redis.Client) error {
		info, err := admin.Fields(c.Info(ctx))
		keys, evicted[c.Options().Addr] = keys+health.KeysIn(info), info["evicted_keys"]
		return err
	})
	return keys, evicted, err
}

// checkKept is an error if a master has evicted keys since an earlier census.
func (t *target) checkKept(ctx context.Context, before map[string]string) error {
	_, evicted, err := t.census(ctx)
	for addr, count := range evicted {
		if earlier, known := before[addr]; known && count != earlier {
			return fmt.Errorf("%s has evicted keys meanwhile, and so may lack some; raise its maxmemory", addr)
		}
	}
	return err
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
