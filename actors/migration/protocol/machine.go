package protocol

import (
	"math/rand/v2"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

const (
	// pollEvery paces the waits for states that announce no change, all of them rare.
	pollEvery = 10 * time.Millisecond
	// retryEvery paces the attempts that cost other nodes work.
	retryEvery = 100 * time.Millisecond
)

// Env is what a machine may read of its node.
type Env struct {
	Log         hclog.Logger
	Rand        rand.Source
	View        func() *cluster.View
	LeaseValid  func(now time.Time) bool
	NodeTimeout func() time.Duration
}

// Machine is one node's part in one move. At any time it waits for one thing:
// the Done of its last effect, or a condition.
//
// Each step of a protocol is a method that begins such a wait, and names the step that follows it.
type Machine struct {
	env Env
	now time.Time

	effect Effect
	onDone func(Done)
	wait   *wait

	heard []Word
	lost  error
}

// wait ends when ready holds, or at a time, if there is one.
type wait struct {
	until time.Time
	ready func() bool
	then  func(ready bool)
}

func newMachine(env Env, now time.Time) *Machine { return &Machine{env: env, now: now} }

// Step gives the machine a message.
func (m *Machine) Step(now time.Time, message Message) {
	m.now = now
	switch in := message.(type) {
	case Done:
		then := m.onDone
		m.onDone = nil
		then(in)
	case Heard:
		m.heard = append(m.heard, in.Word)
	case Lost:
		m.lost = in.Err
	}
}

// Next returns the next effect. If that is nil, ask again after the next message or
// view, or at wake unless that is zero.
func (m *Machine) Next(now time.Time) (effect Effect, wake time.Time) {
	m.now = now
	for m.wait != nil {
		w, ready := m.wait, m.wait.ready()
		if !ready && (w.until.IsZero() || now.Before(w.until)) {
			return nil, w.until
		}
		m.wait = nil
		w.then(ready)
	}
	effect, m.effect = m.effect, nil
	return effect, time.Time{}
}

func (m *Machine) do(effect Effect, then func(Done)) { m.effect, m.onDone = effect, then }

// try is do for an effect whose failure changes nothing.
func (m *Machine) try(effect Effect, then func()) { m.do(effect, func(Done) { then() }) }

// insist repeats an effect until it succeeds.
func (m *Machine) insist(effect Effect, then func()) {
	m.do(effect, func(d Done) {
		if d.Err == nil {
			then()
		} else {
			m.sleep(pollEvery, func() { m.insist(effect, then) })
		}
	})
}

func (m *Machine) end(end End) { m.effect = end }

func (m *Machine) await(until time.Time, ready func() bool, then func(ready bool)) {
	m.wait = &wait{until, ready, then}
}

func (m *Machine) sleep(d time.Duration, then func()) {
	m.await(m.now.Add(d), func() bool { return false }, func(bool) { then() })
}

// hasNews reports whether the other end has spoken, or is lost.
func (m *Machine) hasNews() bool { return len(m.heard) > 0 || m.lost != nil }

// nextWord takes the oldest word that has been heard, or returns "".
func (m *Machine) nextWord() (word Word) {
	if len(m.heard) > 0 {
		word, m.heard = m.heard[0], m.heard[1:]
	}
	return word
}

// awaitKnown waits until no failover can undo what this master's view says of its slots and open migrations.
func (m *Machine) awaitKnown(then func()) {
	m.insist(Ask{msg.AwaitReplicas{Timeout: m.env.NodeTimeout()}}, then)
}

// bid bids for as long as this master has slots at stake.
func (m *Machine) bid(atStake func() bool, then func()) {
	if !atStake() {
		then()
		return
	}
	m.do(Ask{msg.Bid{}}, func(d Done) {
		if d.Err == nil {
			m.awaitKnown(then)
			return
		}
		// Two bidders that kept in step would outbid each other for ever.
		jitter := time.Duration(m.env.Rand.Uint64() % uint64(retryEvery))
		m.sleep(pollEvery+jitter, func() { m.bid(atStake, then) })
	})
}
