package protocol

import (
	"errors"
	"fmt"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

const (
	// The slots are paused once a round of catching up takes less than closeEnough, or after maxRounds.
	closeEnough = 10 * time.Millisecond
	maxRounds   = 16
	// doneTimeout bounds the wait for the answer to DONE.
	doneTimeout = time.Second
)

// source is the end of a move that has the slots. It takes no write while the target may claim them.
type source struct {
	handover
	rounds int
	paused time.Time
	// claimed tells that the target has said that it has claimed the slots.
	claimed bool
}

// NewSource returns the source of a move whose snapshot has been sent.
func NewSource(env Env, now time.Time, move Move) *Machine {
	s := &source{handover: handover{Machine: newMachine(env, now), Move: move}}
	s.catchUp()
	return s.Machine
}

// catchUp goes on until the target is only moments behind.
func (s *source) catchUp() {
	began := s.now
	s.sync(began.Add(LinkTimeout), func() {
		s.must(Equip{}, func() {
			if s.rounds++; s.rounds < maxRounds && s.now.Sub(began) >= closeEnough {
				s.catchUp()
			} else {
				s.record(msg.Migrating, s.pause)
			}
		})
	})
}

// sync has both ends commit every write so far. Otherwise the target could show a write that a failover of the source then undoes.
func (s *source) sync(until time.Time, then func()) {
	s.must(Commit{until}, func() {
		s.ask(Sync, until, func(_ Word, err error) {
			if err != nil {
				s.finish(End{Err: err})
			} else {
				then()
			}
		})
	})
}

// ask says a word, and waits for the answer.
func (s *source) ask(word Word, until time.Time, then func(answer Word, err error)) {
	s.do(Say{word}, func(d Done) {
		if d.Err != nil {
			then("", d.Err)
			return
		}
		s.await(until, s.hasNews, func(inTime bool) {
			switch answer := s.nextWord(); {
			case !inTime:
				then("", fmt.Errorf("the target did not answer %s in time", word))
			case answer == "":
				then("", s.lost)
			default:
				then(answer, nil)
			}
		})
	})
}

func (s *source) pause() {
	s.must(Pause{}, func() {
		s.paused = s.now
		s.offer()
	})
}

func (s *source) offer() {
	s.sync(s.paused.Add(maxPause), func() {
		if !s.env.LeaseValid(s.now) {
			s.finish(End{Err: errors.New("this master is cut off from the majority")})
			return
		}
		s.must(BeginClaim{}, func() { s.ask(Claim, s.now.Add(maxPause), s.hearClaim) })
	})
}

func (s *source) hearClaim(answer Word, err error) {
	switch {
	case err != nil:
		s.loseTarget(err)
	case answer == Late:
		s.offer()
	default:
		s.claimed = true
		s.awaitClaim()
	}
}

// awaitClaim waits for the claim to come over the bus. It may instead lose to
// an epoch that this node has just taken, and the target then says so.
func (s *source) awaitClaim() {
	s.await(s.now.Add(maxPause), func() bool { return !s.owns() || s.lost != nil }, func(inTime bool) {
		switch {
		case !inTime:
			s.loseTarget(errors.New("the target's claim did not arrive"))
		case s.owns():
			s.loseTarget(s.lost)
		default:
			s.letGo()
		}
	})
}

// loseTarget follows an error after CLAIM. Unless the target has refused, it may have claimed all the same.
func (s *source) loseTarget(cause error) {
	if IsRefusal(cause) {
		s.finish(End{Err: cause})
		return
	}
	s.try(Hangup{}, func() {
		s.settle(func() {
			if s.owns() {
				s.finish(End{Err: cause})
			} else {
				s.letGo()
			}
		})
	})
}

// letGo is for a source that has lost the slots. The target must not begin while a successor of this node could still claim them.
func (s *source) letGo() {
	s.try(Resume{}, func() { s.awaitKnown(s.confirm) })
}

func (s *source) confirm() {
	if err := s.checkOutcome(); err != nil || !s.claimed {
		s.finish(End{Err: err})
		return
	}
	// Without DONE the target only waits longer.
	s.ask(Finished, s.now.Add(doneTimeout), func(Word, error) {
		s.env.Log.Info("handed slots over", "pause", s.now.Sub(s.paused))
		s.finish(End{Confirmed: true})
	})
}

// checkOutcome tells a handover from the loss of the slots to this shard's next master.
func (s *source) checkOutcome() error {
	view := s.env.View()
	for slot := range s.Slots.Runs() {
		owner, target := view.Owner(slot), view.Node(s.Target)
		if owner == nil || target == nil || owner.ShardID != target.ShardID {
			return fmt.Errorf("slot %d did not go to the target", slot)
		}
	}
	return nil
}
