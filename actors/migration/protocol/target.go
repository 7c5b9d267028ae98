package protocol

import (
	"errors"
	"fmt"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

const (
	// claimWindow is how soon a CLAIM must follow the answer to a SYNC. An older
	// one could be from a source that has restarted since, and takes writes.
	claimWindow = 100 * time.Millisecond
	// leaseLapse is how long a target waits for its lease, which a reopened bus link suspends.
	leaseLapse = time.Second
)

var errClaimLost = errors.New("the claim lost to a newer epoch")

// target is the end of a move that gets the slots. It serves nothing of them while the source's shard may still win them back.
type target struct {
	handover
	// synced is the time of the last answer to SYNC, and syncedEpoch the current epoch then.
	synced      time.Time
	syncedEpoch uint64
}

// NewTarget returns the target of a move whose snapshot has been stored. If it
// ends with an error and has not hung up, the source must get a Refusal.
func NewTarget(env Env, now time.Time, move Move) *Machine {
	t := &target{handover: handover{Machine: newMachine(env, now), Move: move}}
	t.record(msg.Importing, t.listen)
	return t.Machine
}

func (t *target) listen() {
	t.try(Listen{Writes: true}, func() { t.await(time.Time{}, t.hasNews, func(bool) { t.hear(t.nextWord()) }) })
}

func (t *target) hear(word Word) {
	switch {
	case word == "":
		t.finish(End{Err: t.lost})
	case word == Sync:
		t.must(Commit{t.now.Add(LinkTimeout / 2)}, func() { t.answerSync(t.now.Add(leaseLapse)) })
	case word != Claim:
		t.finish(End{Err: fmt.Errorf("the source sent %.20q out of turn", word)})
	case t.now.Sub(t.synced) > claimWindow:
		t.must(Say{Late}, t.listen)
	default:
		t.must(Pause{Reads: true}, func() { t.must(BeginClaim{}, t.claim) })
	}
}

// answerSync waits a while for the lease, without which the claim would fail.
func (t *target) answerSync(until time.Time) {
	if !t.env.LeaseValid(t.now) && t.now.Before(until) {
		t.sleep(pollEvery, func() { t.answerSync(until) })
		return
	}
	t.synced, t.syncedEpoch = t.now, t.env.View().CurrentEpoch()
	t.must(Say{OK}, t.listen)
}

// claim fails if the epoch has leapt since the last SYNC, as it does in a bid.
func (t *target) claim() {
	claim := msg.ClaimSlots{Slots: new(*t.Slots), From: t.Source, EpochLimit: t.syncedEpoch + msg.BidMargin/2}
	t.must(Ask{claim}, func() { t.awaitKnown(t.confirm) })
}

func (t *target) confirm() {
	if !t.owns() {
		t.conclude()
		return
	}
	t.do(Say{OK}, func(d Done) {
		if d.Err != nil {
			t.loseSource()
		} else {
			t.try(Listen{}, t.awaitDone)
		}
	})
}

func (t *target) awaitDone() {
	t.await(t.now.Add(maxPause), func() bool { return t.hasNews() || !t.owns() }, func(bool) {
		if t.nextWord() == Finished {
			t.finish(End{})
		} else {
			t.loseSource()
		}
	})
}

func (t *target) loseSource() {
	if t.owns() {
		t.settle(t.conclude)
	} else {
		t.conclude()
	}
}

func (t *target) conclude() {
	fail := func() { t.finish(End{Err: errClaimLost}) }
	switch regained := t.env.View().Slots(t.Source); {
	case t.owns():
		t.finish(End{})
	case t.Slots.Minus(&regained).Len() > 0:
		// This node's successor may have the slots, so the source must not be told that the claim is void.
		t.try(Hangup{}, fail)
	default:
		fail()
	}
}
