package hosting

import (
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/require"
)

func TestAProducerThatPanicsFailsOnlyItsOwnSpawn(t *testing.T) {
	s := startSupervisor(t)
	defer s.Stop()
	sibling, err := s.Spawn("counter", func() actor.Actor { return new(counter) })
	require.NoError(t, err)
	_, err = s.Spawn("broken", func() actor.Actor { panic("bug") })
	require.EqualError(t, err, "actor broken: its producer panicked: bug")
	require.NoError(t, s.system.Root.RequestFuture(sibling, "count", time.Minute).Wait())
}

func TestNoActorTakesTheNameOfTheSubscribers(t *testing.T) {
	s := startSupervisor(t)
	defer s.Stop()
	_, err := s.Spawn("subscribers", func() actor.Actor { return new(counter) })
	require.ErrorContains(t, err, "reserved")
	_, err = s.NewInbox()
	require.NoError(t, err)
}
