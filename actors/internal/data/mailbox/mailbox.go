// Package mailbox is a protoactor mailbox whose senders can run their own
// message. A sender claims an idle actor with one compare-and-swap and takes
// the turn on its own goroutine, with no allocation and no hand-over.
//
// Messages are still handled one at a time. The queue is bounded by its users:
// a caller of Run waits for its message, and the few asynchronous senders keep
// at most one message of a kind in flight.
package mailbox

import (
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
)

const (
	idle uint32 = iota
	busy
	queued // busy, and letters wait
)

// The bits of an actor's life.
const (
	started uint32 = 1 << iota
	stopped
)

const (
	// spins outlasts a short command on another core, which is far cheaper than parking.
	spins = 400
	// favours is how many waiting letters a sender handles before it leaves
	// them to a goroutine. Handling them at once keeps a hot actor from forming a convoy.
	favours = 32
)

// Mailbox implements actor.Mailbox. The zero value is ready to be spawned with.
type Mailbox struct {
	state   atomic.Uint32
	life    atomic.Uint32
	mu      sync.Mutex
	invoker actor.MessageInvoker
	last    *letter // of a circular list
}

// Turner is a message that knows what its turn does. It bypasses the actor's
// context, which for one of thousands of actors would be a cache miss.
type Turner interface{ Turn() }

type letter struct {
	next    *letter
	message any
	system  bool
	// claims marks a letter whose sender wants the turn itself.
	claims  bool
	handled chan bool // nil if nobody waits
}

// Props returns what spawns a with this mailbox.
func (m *Mailbox) Props(a actor.Actor) *actor.Props {
	return actor.PropsFromProducer(func() actor.Actor { return a }, actor.WithMailbox(func() actor.Mailbox { return m }))
}

// Run has the actor handle message, and returns when it has. It reports false
// if the actor has stopped or panicked. It must not be called from the same
// actor's turn.
func (m *Mailbox) Run(message any) bool {
	if m.TryClaim() || m.spin() {
		return m.RunClaimed(message)
	}
	l := &letter{message: message, handled: make(chan bool, 1)}
	if m.claimOrQueue(l) {
		return m.RunClaimed(message)
	}
	return <-l.handled
}

// TryRun has an idle actor handle message, and reports whether it was idle. The
// caller neither waits for a turn nor handles another's message.
func (m *Mailbox) TryRun(message any) bool {
	if !m.TryClaim() {
		return false
	}
	m.deliver(message, false)
	m.Release()
	return true
}

// TryClaim takes the actor's turn if it is idle. RunClaimed or Release must follow.
func (m *Mailbox) TryClaim() bool { return m.state.CompareAndSwap(idle, busy) }

// Claim is TryClaim that waits in line for the turn.
func (m *Mailbox) Claim() {
	if m.TryClaim() || m.spin() {
		return
	}
	if l := (&letter{claims: true, handled: make(chan bool, 1)}); !m.claimOrQueue(l) {
		<-l.handled
	}
}

func (m *Mailbox) spin() (claimed bool) {
	for range spins {
		if m.state.Load() == idle && m.TryClaim() {
			return true
		}
	}
	return false
}

// RunAndKeep is RunClaimed for a caller that keeps the turn.
func (m *Mailbox) RunAndKeep(message any) bool { return m.deliver(message, false) }

// RunClaimed is Run for a caller that has claimed the turn.
func (m *Mailbox) RunClaimed(message any) bool {
	handled := m.deliver(message, false)
	if !m.state.CompareAndSwap(busy, idle) {
		m.drain(favours)
	}
	return handled
}

// Release gives up a claimed turn. Another goroutine handles what has queued meanwhile.
func (m *Mailbox) Release() {
	if !m.state.CompareAndSwap(busy, idle) {
		m.drain(0)
	}
}

// Idle reports that no turn is running.
func (m *Mailbox) Idle() bool { return m.state.Load() == idle }

// PostUserMessage queues a message, which another goroutine handles.
func (m *Mailbox) PostUserMessage(message any) {
	if m.claimOrQueue(&letter{message: message}) {
		go m.RunClaimed(message)
	}
}

// PostSystemMessage handles a message at once if the actor is idle, so that
// starting and stopping thousands of actors takes no goroutines.
func (m *Mailbox) PostSystemMessage(message any) {
	if m.TryClaim() || m.claimOrQueue(&letter{message: message, system: true}) {
		m.deliver(message, true)
		m.drain(0)
	}
}

// RegisterHandlers is called by protoactor before any message.
func (m *Mailbox) RegisterHandlers(invoker actor.MessageInvoker, _ actor.Dispatcher) {
	m.invoker = invoker
}

// Start is called by protoactor once the actor runs.
func (m *Mailbox) Start() { m.life.Or(started) }

// Started reports whether the actor has been spawned.
func (m *Mailbox) Started() bool { return m.life.Load()&started != 0 }

// UserMessageCount is the number of messages that wait.
func (m *Mailbox) UserMessageCount() int {
	if m.state.Load() != queued {
		return 0
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.last == nil {
		return 0
	}
	count := 1
	for l := m.last.next; l != m.last; l = l.next {
		count++
	}
	return count
}

func (m *Mailbox) claimOrQueue(l *letter) (claimed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.state.Load() != queued && !m.state.CompareAndSwap(busy, queued) {
		if m.TryClaim() {
			return true
		}
	}
	l.next = l
	if m.last != nil {
		l.next, m.last.next = m.last.next, l
	}
	m.last = l
	return false
}

// drain handles up to limit letters and then gives up the turn.
func (m *Mailbox) drain(limit int) {
	for l := m.nextOrRelease(); l != nil; l = m.nextOrRelease() {
		if l.claims {
			l.handled <- true
			return
		}
		if limit--; limit < 0 {
			go func() {
				m.open(l)
				m.drain(favours)
			}()
			return
		}
		m.open(l)
	}
}

func (m *Mailbox) nextOrRelease() *letter {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.last == nil {
		m.state.Store(idle)
		return nil
	}
	first := m.last.next
	m.last.next = first.next
	if first == m.last {
		m.last = nil
	}
	return first
}

func (m *Mailbox) open(l *letter) {
	handled := m.deliver(l.message, l.system)
	if l.handled != nil {
		l.handled <- handled
	}
}

func (m *Mailbox) deliver(message any, system bool) (handled bool) {
	defer func() {
		if !handled {
			if reason := recover(); reason != nil {
				m.invoker.EscalateFailure(reason, message)
			}
		}
	}()
	if system {
		m.deliverSystem(message)
		return true
	}
	if m.life.Load()&stopped != 0 {
		return false
	}
	if turner, ok := message.(Turner); ok {
		turner.Turn()
	} else {
		m.invoker.InvokeUserMessage(message)
	}
	return true
}

func (m *Mailbox) deliverSystem(message any) {
	switch message.(type) {
	case *actor.SuspendMailbox, *actor.ResumeMailbox:
		// Senders wait on this mailbox, so it keeps going while the supervisor decides.
		return
	case *actor.Stop:
		m.life.Or(stopped)
	}
	m.invoker.InvokeSystemMessage(message)
}
