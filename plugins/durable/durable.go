// Package durable runs actors that live in keys. An actor is a Go type with
// exported fields for its state, and a method for each message that it takes:
//
//	type Account struct{ Balance int64 }
//	type Deposit struct{ Amount int64 }
//
//	func (a *Account) Deposit(t *durable.Turn, m Deposit) (int64, error) {
//		a.Balance += m.Amount
//		return a.Balance, nil
//	}
//
//	bank := durable.Plugin("bank", durable.KindOf(durable.On((*Account).Deposit)))
//
// A client then sends ACTOR ASK account alice deposit '{"Amount":5}'. Kinds and
// messages have the names of their Go types, in any letter case. States,
// messages and replies are stored and sent as JSON.
//
// A handler runs in its key's slot, one message at a time. Its new state, the
// messages that it sends and its reminders commit together, or not at all if it
// returns an error or panics. Between two actors, each message takes effect
// exactly once and in order.
package durable

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"
)

// Handler is how an actor with the state S takes one type of message.
type Handler[S any] struct {
	message string
	// take is given the JSON of the zero state.
	take func(t *Turn, initial []byte) error
}

// On makes a Handler of a method. Its result is the reply to ACTOR ASK.
func On[S, M, R any](method func(*S, *Turn, M) (R, error)) Handler[S] {
	return Handler[S]{nameOf[M](), func(t *Turn, initial []byte) (err error) {
		// One allocation holds all three.
		var values struct {
			state   S
			message M
			reply   R
		}
		before := initial
		if t.failure = nil; len(t.State) > 0 {
			before = t.State
			if _, err := json.Parse(before, &values.state, 0); err != nil {
				return fmt.Errorf("the stored state is no %s: %w", nameOf[S](), err)
			}
		}
		if err := decodeMessage(t.Body, &values.message); err != nil {
			return fmt.Errorf("%w: it is no %s: %w", ErrBadMessage, nameOf[M](), err)
		}
		if values.reply, err = method(&values.state, t, values.message); err != nil || t.failure != nil {
			return errors.Join(err, t.failure)
		}
		if t.Reply, err = json.Append(t.Reply, &values.reply, 0); err != nil {
			return err
		}
		if t.NewState, err = json.Append(t.NewState[:0], &values.state, json.SortMapKeys); bytes.Equal(t.NewState, before) {
			t.NewState = t.NewState[:0]
		}
		return err
	}}
}

func decodeMessage[M any](body []byte, message *M) error {
	if len(body) == 0 {
		return nil
	}
	rest, err := json.Parse(body, message, json.DisallowUnknownFields)
	if err == nil && len(rest) > 0 {
		return errors.New("more follows the JSON value")
	}
	return err
}

// ErrBadMessage is for a message that no handler takes. A client that sends one is told at once.
var ErrBadMessage = errors.New("bad message")

// Kind is a kind of actor.
type Kind struct {
	Name string
	// Run takes the turn's message, and sets what the turn leaves.
	Run func(*Turn) error

	flaw error
}

// KindOf declares the kind whose state is an S. A key that does not exist is an actor with the zero S.
func KindOf[S any](handlers ...Handler[S]) Kind {
	initial, err := json.Append(nil, new(S), json.SortMapKeys)
	return Kind{Name: nameOf[S](), flaw: errors.Join(err, flawOf(handlers)), Run: func(t *Turn) error {
		for _, h := range handlers {
			if strings.EqualFold(h.message, t.Message) {
				return h.take(t, initial)
			}
		}
		return fmt.Errorf("%w: the kind %s has no handler for %.64q", ErrBadMessage, nameOf[S](), t.Message)
	}}
}

func flawOf[S any](handlers []Handler[S]) error {
	typ, taken := reflect.TypeFor[S](), map[string]bool{"": true}
	if typ.Kind() != reflect.Struct || typ.Name() == "" {
		return errors.New("its state must be a named struct")
	}
	for field := range typ.Fields() {
		if !field.IsExported() && !field.Anonymous {
			return fmt.Errorf("its field %s would not be stored, since it is not exported", field.Name)
		}
	}
	for _, h := range handlers {
		name := strings.ToLower(h.message)
		if taken[name] {
			return fmt.Errorf("each handler needs a named type of message of its own, and %q is not", h.message)
		}
		taken[name] = true
	}
	return nil
}

func nameOf[T any]() string { return reflect.TypeFor[T]().Name() }

// Turn is an actor's taking of one message. It is valid until the handler returns.
type Turn struct {
	// Key is the actor's key.
	Key string
	// Now is the node's time, which testcluster can advance.
	Now time.Time

	// Exchange is for a [Kind.Run] that is written by hand. Handlers leave it alone.
	Exchange
	failure error
	// encoded is room for the message that is being sent.
	encoded []byte
}

// Exchange is what a turn is given and what it leaves, with all values as JSON.
type Exchange struct {
	Message     string
	Body, State []byte

	// NewState is empty if the state is as it was.
	NewState, Reply []byte
	Letters         []Letter
	Reminders       []Reminder
}

// Letter is a message to an actor.
type Letter struct {
	To, Kind, Message, Body string
}

// Reminder is a message to the actor itself, at a time in Unix milliseconds. The time 0 cancels it.
type Reminder struct {
	Name          string
	At            int64
	Message, Body string
}

// Send sends a message to the actor at a key, anywhere in the cluster, once the turn has
// committed. The method only says of which kind that actor is, and that it takes such messages.
func Send[S, M, R any](t *Turn, _ func(*S, *Turn, M) (R, error), key string, message M) {
	t.Letters = append(t.Letters, Letter{To: key, Kind: nameOf[S](), Message: nameOf[M](), Body: encode(t, &message)})
}

// Remind has this actor get a message after some time. It replaces any reminder of the same name.
func Remind[S, M, R any](t *Turn, _ func(*S, *Turn, M) (R, error), name string, after time.Duration, message M) {
	at := max(t.Now.Add(after).UnixMilli(), 1)
	t.Reminders = append(t.Reminders, Reminder{Name: name, At: at, Message: nameOf[M](), Body: encode(t, &message)})
}

// Cancel takes back the reminder of that name, if there is one.
func (t *Turn) Cancel(name string) { t.Reminders = append(t.Reminders, Reminder{Name: name}) }

// encode makes the turn fail if it cannot.
func encode[M any](t *Turn, message *M) string {
	var err error
	if t.encoded, err = json.Append(t.encoded[:0], message, 0); err != nil {
		t.failure = errors.Join(t.failure, err)
	}
	return string(t.encoded)
}
