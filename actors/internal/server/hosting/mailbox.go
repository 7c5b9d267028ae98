package hosting

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"golang.org/x/time/rate"
)

// mailboxSize is how many messages may wait for a plugin's actor.
const mailboxSize = 4096

// boundedMailbox makes a dead letter of each message that finds it full, which
// fails the sender's request. protoactor's bounded mailboxes either spin or drop in silence.
type boundedMailbox struct {
	actor.Mailbox
	supervisor *Supervisor
	owner      *actor.PID
	warning    rate.Sometimes
}

func (s *Supervisor) mailboxOf(name string) actor.MailboxProducer {
	return func() actor.Mailbox {
		return &boundedMailbox{
			Mailbox: actor.Unbounded()(), supervisor: s, owner: s.system.NewLocalPID(s.pid.Id + "/" + name),
			warning: rate.Sometimes{Interval: time.Minute},
		}
	}
}

func (m *boundedMailbox) PostUserMessage(message any) {
	// Whoever poisons an actor waits for it to stop.
	if _, stops := message.(*actor.PoisonPill); stops || m.UserMessageCount() < mailboxSize {
		m.Mailbox.PostUserMessage(message)
		return
	}
	m.warning.Do(func() {
		m.supervisor.log.Warn("refusing messages for an actor whose mailbox is full", "actor", m.owner.Id)
	})
	m.supervisor.system.DeadLetter.SendUserMessage(m.owner, message)
}
