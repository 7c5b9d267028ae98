package protocol

import (
	"errors"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

// Message is what a machine hears.
type Message interface{ message() }

type (
	// Done answers an effect. Empty tells that TakeToken got no token, or that the target took no key of a Restore.
	Done struct {
		Err   error
		Empty bool
	}
	// Heard is a word from the other end of a move.
	Heard struct{ Word Word }
	// Lost tells that the link has ended. A Refusal is the other end's promise that it has no claim.
	Lost struct{ Err error }
)

func (Done) message()  {}
func (Heard) message() {}
func (Lost) message()  {}

// Word is what one end of a move says to the other.
type Word string

// The source says the first three, which the package's comment explains, and the target answers.
const (
	Sync     Word = "SYNC"
	Claim    Word = "CLAIM"
	Finished Word = "DONE"
	OK       Word = "OK"
	// Late answers a CLAIM that came after claimWindow.
	Late Word = "LATE"
)

// Effect is what a machine asks of its node. Each but End is answered by a Done, and only then does the next follow.
type Effect interface{ effect() }

type (
	// Ask gives a command to topology.
	Ask struct{ Command msg.Command }
	// Commit waits, until a time if there is one, for the node's writes so far to be
	// committed. The source of a slot move first sends the target those of the slots.
	Commit struct{ Until time.Time }
	// End is a machine's last effect.
	End struct {
		Err error
		// Confirmed tells a source that the target has the data for good, so that it may delete its own.
		Confirmed bool
		// InDoubt tells that the target of a transfer may have keys that have stayed here, now or later.
		InDoubt bool
	}

	// Equip gives the target the users and functions that it lacks.
	Equip struct{}
	// Pause parks the slots' writes, and perhaps their reads, until Resume. A pause
	// of writes alone first waits out a manual failover.
	Pause struct{ Reads bool }
	// Resume ends any Pause.
	Resume struct{}
	// BeginClaim fails if the move has been stopped. Afterwards it cannot be.
	BeginClaim struct{}
	// Say sends a word to the other end.
	Say struct{ Word Word }
	// Listen has the target pass on the source's next word. Writes allows for writes before it.
	Listen struct{ Writes bool }
	// Hangup closes the link without a word.
	Hangup struct{}

	// TakeToken asks the target of a transfer for a token.
	TakeToken struct{}
	// Restore sends the keys. After a Refusal the target may have taken some of them.
	Restore struct{}
	// AwaitTarget waits until the target has committed what it was sent.
	AwaitTarget struct{}
	// DropCopies has the slot's target delete the keys in doubt, under a new token, and commit that.
	DropCopies struct{}
)

func (Ask) effect()         {}
func (Commit) effect()      {}
func (End) effect()         {}
func (Equip) effect()       {}
func (Pause) effect()       {}
func (Resume) effect()      {}
func (BeginClaim) effect()  {}
func (Say) effect()         {}
func (Listen) effect()      {}
func (Hangup) effect()      {}
func (TakeToken) effect()   {}
func (Restore) effect()     {}
func (AwaitTarget) effect() {}
func (DropCopies) effect()  {}

// Refusal is an error reply. Unlike a broken link, it shows what the other end has done.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// IsRefusal reports whether err is or wraps a Refusal.
func IsRefusal(err error) bool {
	_, is := errors.AsType[Refusal](err)
	return is
}

// Interruptible reports whether the command may be given up when its move stops. One that
// changes the view must not be, or the machine would not see what it has to undo.
func (a Ask) Interruptible() bool {
	switch a.Command.(type) {
	case msg.AwaitReplicas, msg.Bid:
		return true
	}
	return false
}
