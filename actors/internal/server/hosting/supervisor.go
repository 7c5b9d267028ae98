// Package hosting runs what plugins keep going between commands: their
// supervised actors, their subscribers and their HTTP routes.
package hosting

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/internal/data/mailbox"
)

const (
	restartStep, longestPause = 10 * time.Millisecond, 5 * time.Second
	// calmAfter is how long an actor must run for its earlier panics to be forgotten.
	calmAfter = time.Minute
)

// Supervisor is the parent of one plugin's actors.
type Supervisor struct {
	log     hclog.Logger
	system  *actor.ActorSystem
	pid     *actor.PID
	mailbox mailbox.Mailbox
	stopped chan struct{}

	mu       sync.Mutex
	restarts map[string]*time.Timer
}

type spawn struct {
	name  string
	props *actor.Props
	pid   *actor.PID
	err   error
}

// NewSupervisor spawns a supervisor as a child of ctx's actor.
func NewSupervisor(ctx actor.Context, name string, log hclog.Logger) (s *Supervisor, err error) {
	s = &Supervisor{log: log, system: ctx.ActorSystem(), stopped: make(chan struct{}), restarts: map[string]*time.Timer{}}
	s.pid, err = ctx.SpawnNamed(s.mailbox.Props(s), name)
	return s, err
}

func (s *Supervisor) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *spawn:
		// A restart of the supervisor would stop all of the plugin's actors.
		defer func() {
			if reason := recover(); reason != nil {
				message.err = fmt.Errorf("its producer panicked: %v", reason)
			}
		}()
		message.pid, message.err = ctx.SpawnNamed(message.props, message.name)
	case *actor.Stopped:
		close(s.stopped)
	}
}

// Spawn starts an actor that is made anew after every panic.
func (s *Supervisor) Spawn(name string, producer actor.Producer) (*actor.PID, error) {
	if name == inboxName {
		return nil, fmt.Errorf("actor %s: the name is reserved for the one that gets the plugin's events", name)
	}
	return s.spawn(name, producer)
}

func (s *Supervisor) spawn(name string, producer actor.Producer) (*actor.PID, error) {
	request := &spawn{name: name, props: actor.PropsFromProducer(producer, actor.WithMailbox(s.mailboxOf(name)))}
	if !s.mailbox.Run(request) {
		return nil, errors.New("the node has stopped")
	}
	if request.err != nil {
		return nil, fmt.Errorf("actor %s: %w", name, request.err)
	}
	return request.pid, nil
}

// HandleFailure never gives up on an actor, as protoactor would after ten panics.
func (s *Supervisor) HandleFailure(_ *actor.ActorSystem, parent actor.Supervisor, child *actor.PID,
	history *actor.RestartStatistics, reason, _ any) {
	if history.NumberOfFailures(calmAfter) == 0 {
		history.Reset()
	}
	pause := min(restartStep<<history.FailureCount(), longestPause)
	if pause < longestPause {
		history.Fail()
	}
	s.log.Error("restarting an actor that panicked", "actor", child.Id, "reason", fmt.Sprint(reason), "after", pause)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.restarts[child.Id] = time.AfterFunc(pause, func() { parent.RestartChildren(child) })
}

// Stop stops the actors and waits for them.
func (s *Supervisor) Stop() {
	s.system.Root.Stop(s.pid)
	<-s.stopped
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, timer := range s.restarts {
		timer.Stop()
	}
}
