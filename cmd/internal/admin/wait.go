package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/troupekv/troupe/cmd/internal/wait"
)

const (
	watchInterval = 200 * time.Millisecond
	// settleTimeout bounds waits that depend on gossip alone, not on data.
	settleTimeout = time.Minute
	newsTimeout   = 3 * time.Second
)

// isSilence tells a node that is dead, frozen or out of reach from one that refuses a command.
func isSilence(err error) bool {
	_, answered := errors.AsType[redis.Error](err)
	return err != nil && !answered
}

// needing returns a step's work, which ends as soon as one of the nodes at addrs falls silent.
func (a *Admin) needing(addrs []string, work func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		for _, addr := range addrs {
			go watch(ctx, a.Client(addr), cancel)
		}
		return work(ctx)
	}
}

func watch(ctx context.Context, node *redis.Client, lost func(error)) {
	for ticks := time.Tick(watchInterval); ctx.Err() == nil; <-ticks {
		// The step's own deadline must not pass for the node's silence.
		if err := node.Ping(context.WithoutCancel(ctx)).Err(); isSilence(err) {
			lost(fmt.Errorf("%s has stopped answering: %w", node.Options().Addr, err))
		}
	}
}

// A goal is the state of the cluster in which a change has taken effect.
type goal struct {
	seed string
	// before is the status that the change began from.
	before Status
	// reached returns what the change itself still lacks.
	reached func(Status) error
}

// lacks also expects a cluster without problems to have none again. What was wrong
// before, or a node that has fallen silent since, is not for the change to mend.
func (g goal) lacks(s Status) error {
	if err := g.reached(s); err != nil || len(g.before.Problems) > 0 || len(s.Problems) == 0 || s.silence() != nil {
		return err
	}
	return errors.New(s.Problems[0])
}

// attain waits for a goal: as long as data is being copied, and otherwise for settleTimeout.
func (a *Admin) attain(ctx context.Context, g goal) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(settleTimeout, func() { cancel(fmt.Errorf("no progress for %s", settleTimeout)) })
	defer stalled.Stop()
	return wait.Until(ctx, func() error {
		s, err := a.survey(ctx, g.seed, g.before)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(s.Members, s.catchingUp) {
			stalled.Reset(settleTimeout)
		}
		return g.lacks(s)
	})
}

func (s Status) catchingUp(m Member) bool {
	master := s.Member(m.Master).facts
	return m.syncing || m.Master != "" && m.Answered() && !m.facts.Unlinked && !master.Down && m.facts.ReplicationFault(master) != ""
}

// allHeard returns nil once every member that answers has the news in its view.
func (s Status) allHeard(news string, has func(view) bool) error {
	for _, m := range s.Members {
		if m.Answered() && !has(m.view) {
			return fmt.Errorf("%s has not heard of %s", m.Addr, news)
		}
	}
	return nil
}
