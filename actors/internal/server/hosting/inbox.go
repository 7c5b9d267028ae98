package hosting

import (
	"fmt"
	"sync"

	"github.com/asynkron/protoactor-go/actor"
)

const (
	inboxName = "subscribers"
	// inboxBytes bounds the events that wait for one subscriber.
	inboxBytes = 8 << 20
	eventCost  = 128
)

// Inbox is the actor in which one plugin's subscribers run.
type Inbox struct {
	supervisor *Supervisor
	pid        *actor.PID

	mu      sync.Mutex
	pending []func()
}

type eventsWait struct{}

// NewInbox spawns an inbox.
func (s *Supervisor) NewInbox() (i *Inbox, err error) {
	i = &Inbox{supervisor: s}
	i.pid, err = s.spawn(inboxName, func() actor.Actor { return i })
	return i, err
}

// Len is the number of events that wait.
func (i *Inbox) Len() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return len(i.pending)
}

func (i *Inbox) Receive(ctx actor.Context) {
	if _, ok := ctx.Message().(eventsWait); !ok {
		return
	}
	i.mu.Lock()
	batch := i.pending
	i.pending = nil
	i.mu.Unlock()
	for _, deliver := range batch {
		i.run(deliver)
	}
}

// run keeps one bad event from costing the subscriber those behind it.
func (i *Inbox) run(deliver func()) {
	defer func() {
		if reason := recover(); reason != nil {
			i.supervisor.log.Error("a subscriber panicked", "reason", fmt.Sprint(reason))
		}
	}()
	deliver()
}

// Subscribe returns the function that queues an event of size bytes for
// deliver, and never blocks. Each subscriber has a bound of its own, so a
// flood of one kind of event does not crowd out another. Beyond the bound, each
// event takes the place of the newest, which is thus there to tell of the loss.
func Subscribe[E any](i *Inbox, deliver func(event E, missed int64)) (post func(event E, size int)) {
	type queued struct {
		event        E
		cost, missed int64
	}
	// These are guarded by the inbox's lock.
	var (
		held   int64
		newest *queued
	)
	return func(event E, size int) {
		i.mu.Lock()
		defer i.mu.Unlock()
		cost := int64(size + eventCost)
		if held >= inboxBytes {
			held += cost - newest.cost
			*newest = queued{event, cost, newest.missed + 1}
			return
		}
		q := &queued{event: event, cost: cost}
		held, newest = held+cost, q
		i.pending = append(i.pending, func() {
			i.mu.Lock()
			taken := *q
			held -= taken.cost
			i.mu.Unlock()
			if taken.missed > 0 {
				i.supervisor.log.Warn("a subscriber fell behind, and has missed events", "missed", taken.missed)
			}
			deliver(taken.event, taken.missed)
		})
		// The actor takes all that wait, so only the first has to wake it.
		if len(i.pending) == 1 {
			i.supervisor.system.Root.Send(i.pid, eventsWait{})
		}
	}
}
