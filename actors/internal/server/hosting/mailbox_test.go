package hosting

import (
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"
)

func startSupervisor(t *testing.T) *Supervisor {
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	spawned := make(chan *Supervisor)
	system.Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		if _, started := ctx.Message().(*actor.Started); started {
			s, _ := NewSupervisor(ctx, "plugin", hclog.NewNullLogger())
			spawned <- s
		}
	}))
	t.Cleanup(system.Shutdown)
	return <-spawned
}

// counter counts the numbers that it gets in order, once it is let go.
type counter struct {
	held, letGo chan struct{}
	count       int
}

func (c *counter) Receive(ctx actor.Context) {
	switch ctx.Message() {
	case "wait":
		close(c.held)
		<-c.letGo
	case "count":
		ctx.Respond(c.count)
	case c.count:
		c.count++
	}
}

func TestAFullMailboxRefusesMessagesAndItsActorGoesOn(t *testing.T) {
	s, c := startSupervisor(t), &counter{held: make(chan struct{}), letGo: make(chan struct{})}
	pid, err := s.Spawn("counter", func() actor.Actor { return c })
	require.NoError(t, err)
	var refused atomic.Int64
	s.system.EventStream.Subscribe(func(event any) {
		if letter, ok := event.(*actor.DeadLetterEvent); ok && letter.PID.Equal(pid) {
			refused.Add(1)
		}
	})
	root := s.system.Root
	root.Send(pid, "wait")
	<-c.held
	for i := range 10 * mailboxSize {
		root.Send(pid, i)
	}
	require.EqualValues(t, 9*mailboxSize, refused.Load())
	require.ErrorIs(t, root.RequestFuture(pid, "count", time.Minute).Wait(), actor.ErrDeadLetter)

	close(c.letGo)
	require.Eventually(t, func() bool {
		count, _ := root.RequestFuture(pid, "count", time.Minute).Result()
		return count == mailboxSize
	}, time.Minute, time.Millisecond)
	s.Stop()
}
