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

// loader fills one batch while the last is on its way.
type loader struct {
	router *router
	// check judges each reply. Calls do not overlap.
	check func(reply) error
	// next is being filled, and sent is on its way until outcome, if that is set, has a value.
	next, sent *batch
	outcome    chan error
}

func newLoader(r *router, check func(reply) error) *loader {
	return &loader{router: r, check: check, next: new(batch), sent: new(batch)}
}

// advance sends the batch that has been filled, once the last has its replies.
func (l *loader) advance(ctx context.Context, m mode) error {
	if err := l.wait(); err != nil || len(l.next.commands) == 0 {
		return err
	}
	l.sent.reset()
	l.next, l.sent, l.outcome = l.sent, l.next, make(chan error, 1)
	go func(b *batch, outcome chan<- error) {
		replies, err := l.router.exchange(ctx, b, m)
		for i := 0; i < len(replies) && err == nil; i++ {
			if err = l.check(replies[i]); err != nil {
				err = b.blame(i, err)
			}
		}
		outcome <- err
	}(l.sent, l.outcome)
	return nil
}

func (l *loader) wait() (err error) {
	if l.outcome != nil {
		err, l.outcome = <-l.outcome, nil
	}
	return err
}

// flush returns when all that was added has its reply.
func (l *loader) flush(ctx context.Context, m mode) error {
	if err := l.advance(ctx, m); err != nil {
		return err
	}
	return l.wait()
}

func (l *loader) close() {
	_ = l.wait() // Another error has ended the work.
	l.router.close()
}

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

func (t *target) newRouter(greeting ...[]string) *router {
	return newRouter(t.admin, t.seed, t.owners, greeting...)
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
