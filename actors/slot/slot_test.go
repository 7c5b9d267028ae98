package slot_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/data/datatest"
	"github.com/troupekv/troupe/actors/slot"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

func TestASlotsActorStartsOnFirstUseAndTakesOneTurnAtATime(t *testing.T) {
	p, index := datatest.New(t), hashslot.Of([]byte("k"))
	require.False(t, p.Slots.At(index).Mailbox.Started())
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			for r, i := p.NewRunner(), 0; i < 1000; i++ {
				datatest.Do(r, "INCR k")
			}
		})
	}
	clients.Wait()
	require.Equal(t, map[string]string{"k": "4000"}, p.Contents())
	require.False(t, p.Slots.At(index+1).Mailbox.Started())
}

func TestAPanicInAVisitReachesTheVisitorAndTheSlotGoesOn(t *testing.T) {
	p := datatest.New(t)
	require.PanicsWithValue(t, "no", func() { p.Slots.Visit(hashslot.Of([]byte("k")), func() { panic("no") }) })
	require.Equal(t, ":1", datatest.Do(p.NewRunner(), "INCR k"))
}

func TestTheSweeperDeletesExpiredKeysThatNobodyAsksFor(t *testing.T) {
	p := datatest.New(t)
	r := p.NewRunner()
	for i := range 500 {
		datatest.Do(r, fmt.Sprintf("SET {%d}%d v EX 100", i%2, i))
	}
	datatest.Do(r, "SET later v EX 10000")
	p.Exec.AdvanceClock(time.Hour)
	p.Spawn(t, func(ctx actor.Context) error {
		_, err := new(slot.Sweeper).Spawn(ctx, p.Plane)
		return err
	})
	require.Eventually(t, func() bool {
		return p.Slots.Count() == 1
	}, time.Minute, time.Millisecond)
	require.Equal(t, map[string]string{"later": "v"}, p.Contents())
}
