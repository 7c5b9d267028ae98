package slots

import (
	"sync/atomic"

	"github.com/troupekv/troupe/actors/internal/data/mailbox"
)

// Slot is the state of one slot's actor. It fills one cache line.
type Slot struct {
	Mailbox mailbox.Mailbox
	// Commands counts, modulo 2^32, the commands that the slot has run for clients.
	Commands atomic.Uint32

	// The rest belongs to the turn.

	// Snapshots has a bit for each snapshot that has yet to finish this slot.
	Snapshots uint8
	extra     *extras
	lastWrite int64
}

// Key names a key in a database.
type Key struct {
	Database int
	Name     string
}

// extras is what few slots have at any one time.
type extras struct {
	waiters map[Key]*WaitQueue
	// roamers counts the places of waiters that need other slots too.
	roamers  int
	watchers map[Key][]watcher
	// locks holds the keys that are being migrated. A channel closes on unlocking.
	locks map[Key]<-chan struct{}
	// paused and fence, if set, park the slot's writes until they close.
	paused, fence <-chan struct{}
	readsPaused   bool
}

func (s *Slot) extras() *extras {
	if s.extra == nil {
		s.extra = &extras{}
	}
	return s.extra
}

// tidy makes the slot plain again once nothing is left in its extras.
func (s *Slot) tidy() {
	if x := s.extra; x != nil && len(x.waiters)+len(x.watchers)+len(x.locks) == 0 && x.paused == nil && x.fence == nil {
		s.extra = nil
	}
}

// IsPlain reports that the slot has no waiter, watcher, lock, pause or fence, so a command can skip those checks.
func (s *Slot) IsPlain() bool { return s.extra == nil }

// HasRoamers reports whether serving or releasing a waiter of this slot may take other slots.
func (s *Slot) HasRoamers() bool { return s.extra != nil && s.extra.roamers > 0 }

// Wrote notes the position of a write in the stream.
func (s *Slot) Wrote(position int64) { s.lastWrite = position }
