package rebalance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/troupekv/troupe/keyspace/balance"
	"github.com/troupekv/troupe/plugins"
)

const answerTimeout = 10 * time.Second

// The questions that one node asks another.
const (
	askSlots = "slots"
	askStart = "start"
	askState = "state"
)

// letter is a question or, without Ask, the answer that has the same ID.
type letter struct {
	ID  uint64
	Ask string `json:",omitzero"`
	// Ranges and Target name the move to start or to report on.
	Ranges []plugins.SlotRange `json:",omitzero"`
	Target string              `json:",omitzero"`

	Slots []plugins.SlotStats `json:",omitzero"`
	State string              `json:",omitzero"`
	Error string              `json:",omitzero"`
}

// peers asks and answers questions over the bus.
type peers struct {
	host    plugins.Host
	waiting sync.Map // of chan letter, by ID
}

// ask puts a question to a node, which may be this one.
func (p *peers) ask(ctx context.Context, to *balance.Master, question letter) (answer letter, err error) {
	if to.ID == p.host.Topology().Myself {
		answer = p.answer(question)
	} else if answer, err = p.exchange(ctx, to.ID, question); err != nil {
		answer.Error = err.Error()
	}
	if answer.Error != "" {
		return answer, fmt.Errorf("master %s: %s", to.Addr, answer.Error)
	}
	return answer, nil
}

func (p *peers) exchange(ctx context.Context, nodeID string, question letter) (letter, error) {
	if slices.ContainsFunc(p.host.Topology().Nodes, func(n plugins.Node) bool { return n.ID == nodeID && (n.Failed || n.Suspected) }) {
		return letter{}, errors.New("it does not answer")
	}
	question.ID = rand.Uint64() // A counter could match a late answer from before a restart.
	answered := make(chan letter, 1)
	p.waiting.Store(question.ID, answered)
	defer p.waiting.Delete(question.ID)
	if err := p.send(nodeID, question); err != nil {
		return letter{}, err
	}
	select {
	case answer := <-answered:
		return answer, nil
	case <-ctx.Done():
		return letter{}, ctx.Err()
	case <-time.After(answerTimeout):
		return letter{}, errors.New("no answer; it is unreachable or lacks the rebalance plugin")
	}
}

func (p *peers) send(nodeID string, l letter) error {
	payload, err := json.Marshal(l)
	if err != nil {
		return err
	}
	return p.host.Send(nodeID, payload)
}

func (p *peers) receive(message plugins.Message) {
	var l letter
	err := json.Unmarshal(message.Payload, &l)
	if err == nil && l.Ask != "" {
		err = p.send(message.From, p.answer(l))
	} else if answered, ok := p.waiting.LoadAndDelete(l.ID); ok {
		answered.(chan letter) <- l
	}
	if err != nil {
		p.host.Logger().Warn("cannot answer a peer", "node", message.From, "cause", err)
	}
}

func (p *peers) answer(question letter) letter {
	answer := letter{ID: question.ID}
	switch question.Ask {
	case askSlots:
		if slices.ContainsFunc(p.host.Moves(), func(m plugins.Move) bool { return !m.Done }) {
			answer.Error = "slots are being moved; plan again when that has ended"
		} else {
			answer.Slots = p.host.Slots()
		}
	case askStart:
		// Asking again starts only what is neither under way nor done.
		if m, found := p.latest(question); !found || m.Failure != "" {
			if err := p.host.MoveSlots(question.Ranges, question.Target); err != nil {
				answer.Error = err.Error()
			}
		}
	case askState:
		if m, found := p.latest(question); !found {
			answer.State = "planned"
		} else if answer.State = m.State; m.Failure != "" {
			answer.State += ": " + m.Failure
		}
	default:
		answer.Error = fmt.Sprintf("it does not know the question %q", question.Ask)
	}
	return answer
}

// latest finds this node's last attempt at a move, unless that was undone since.
func (p *peers) latest(about letter) (plugins.Move, bool) {
	for _, m := range p.host.Moves() {
		if m.Atomic && m.Target == about.Target && slices.Equal(m.Slots, about.Ranges) {
			return m, !m.Done || m.Failure != "" || !p.owns(m.Slots[0].First)
		}
	}
	return plugins.Move{}, false
}

func (p *peers) owns(slot int) bool {
	t := p.host.Topology()
	return slices.ContainsFunc(t.Nodes, func(n plugins.Node) bool { return n.ID == t.Myself && contains(n.Slots, slot) })
}
