package mailbox_test

import (
	"log/slog"
	"sync"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/data/mailbox"
	"github.com/troupekv/troupe/actors/internal/dialogue"
)

// spawn starts an actor that runs the functions that it is sent.
func spawn() (m *mailbox.Mailbox, stop func()) {
	m = &mailbox.Mailbox{}
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	pid := system.Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		if work, ok := ctx.Message().(func()); ok {
			work()
		}
	}, actor.WithMailbox(func() actor.Mailbox { return m })))
	return m, func() { system.Root.Stop(pid) }
}

func TestTurnsNeverOverlap(t *testing.T) {
	m, _ := spawn()
	count := 0
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() {
			for range 500 {
				m.PostUserMessage(func() { count++ })
				m.Run(func() { count++ })
			}
		})
	}
	senders.Wait()
	require.Equal(t, 8000, count)
}

func TestAStoppedMailboxFailsWhatIsQueued(t *testing.T) {
	m, stop := spawn()
	release, result := make(chan struct{}), make(chan bool)
	m.PostUserMessage(func() { <-release })
	stop()
	go func() { result <- m.Run(func() { t.Error("ran after the stop") }) }()
	dialogue.Until(t, "both wait", func() bool { return m.UserMessageCount() == 2 })
	close(release)
	require.False(t, <-result)
}

func TestAPanicFailsOnlyItsOwnMessage(t *testing.T) {
	m, _ := spawn()
	require.False(t, m.Run(func() { panic("once") }))
	require.True(t, m.Run(func() {}))
}
