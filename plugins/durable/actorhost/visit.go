package actorhost

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/durable"
)

// The bounds of one actor's mail.
const (
	// A client may fill only a quarter of an outbox, so that actors which answer each other still can.
	maxLetters, maxClientLetters = 4096, 1024
	maxOutboxBytes               = 16 << 20
	maxReminders                 = 1024
	maxReceipts                  = 1 << 16
	maxSetAside                  = 1024
)

// incarnations is how many an actor draws from. One then takes seven bytes.
const incarnations = 1 << 48

const (
	errMailboxFull  plugins.Error = "MAILBOXFULL The actor has too many messages that are not delivered yet"
	errTooMuchAhead plugins.Error = "MAILBOXFULL The actor has too many reminders"
	errOtherKind    plugins.Error = "WRONGTYPE The key holds another kind of actor"
)

var errOtherDatabase = errors.New("actors live in database 0")

// visit is one command's work on one actor. Its buffers are used again by the next.
type visit struct {
	*runtime
	call  plugins.Call
	entry plugins.Entry
	key   string
	// record is either the key's Object, or spare.
	record *record
	spare  record
	// changes has been applied to the record, and is what replicas get.
	changes, room patch
	// errands go to the courier once the changes are committed.
	errands []errand
	turn    durable.Turn
}

// open begins a visit, which close must end.
func (rt *runtime) open(c plugins.Call, key []byte) (*visit, error) {
	if c.Database() != 0 && !c.Replaying() {
		return nil, errOtherDatabase
	}
	entry, err := c.Write(key, typeName)
	if err != nil {
		return nil, err
	}
	return rt.begin(c, entry), nil
}

func (rt *runtime) begin(c plugins.Call, entry plugins.Entry) *visit {
	v := rt.visits.Get().(*visit)
	v.runtime, v.call, v.entry, v.key = rt, c, entry, string(entry.Key())
	v.record, v.changes = recordOf(entry, &v.spare), v.changes[:0]
	return v
}

// close stores and replicates what has changed.
func (v *visit) close() {
	if len(v.changes) > 0 {
		v.room = v.record.storeIn(v.entry, v.room)
		v.entry.Changed(plugins.EventPlugin, "actor")
		v.call.Effect("ACTOR.MAIL").Text("PATCH").Bytes(v.entry.Key(), v.changes)
	}
	if errands, courier := v.errands, v.courier; len(errands) > 0 {
		v.call.AfterCommit(func() { courier.take(errands) })
	}
	const largeBuffer = 64 << 10
	if v.errands, v.record = nil, nil; cap(v.changes)+cap(v.spare.state)+cap(v.turn.Reply) < largeBuffer {
		v.visits.Put(v)
	}
}

// change applies what was appended to v.changes to make extended.
func (v *visit) change(extended patch) {
	_ = v.record.apply(extended[len(v.changes):], v.call.Now()) // It has just been encoded.
	v.changes = extended
}

// claim makes sure that the record has its kind. Nothing is stored for a key until it has more.
func (v *visit) claim(kind string) {
	if len(v.record.kind) == 0 {
		v.change(v.changes.op(opKind).text(kind))
	}
}

// messageNamed spares an allocation if the name is that of the last turn's message.
func (v *visit) messageNamed(name []byte) string {
	if v.turn.Message == string(name) {
		return v.turn.Message
	}
	return string(name)
}

func (v *visit) isOf(kind []byte) bool {
	return len(v.record.kind) == 0 || bytes.EqualFold(kind, v.record.kind)
}

// run has the actor take a message. After an error nothing has changed. room is how many letters the outbox may then hold.
func (v *visit) run(kind *registered, message string, body []byte, room int) (reply []byte, err error) {
	t, r := &v.turn, v.record
	t.Key, t.Now, t.Message, t.Body, t.State = v.key, time.UnixMilli(v.call.Now()), message, body, r.state
	t.NewState, t.Reply, t.Letters, t.Reminders = t.NewState[:0], t.Reply[:0], t.Letters[:0], t.Reminders[:0]
	if err := v.runHandler(kind, t); err != nil {
		return nil, err
	}
	switch {
	case len(t.Letters) > 0 && !r.hasRoom(room, t.Letters...):
		return nil, errMailboxFull
	case len(r.reminders)+len(t.Reminders) > maxReminders && v.remindersLeft() > maxReminders:
		return nil, errTooMuchAhead
	case len(t.NewState)+len(t.Letters)+len(t.Reminders) == 0:
		return t.Reply, nil
	}
	if v.claim(kind.Name); len(t.NewState) > 0 {
		v.change(v.changes.op(opState).bytes(t.NewState))
	}
	for _, letter := range t.Letters {
		v.post(letter)
	}
	for _, reminder := range t.Reminders {
		if reminder.At < 0 {
			reminder.At = 1 // A patch holds no negative number.
		}
		v.change(v.changes.remind(reminder))
	}
	return t.Reply, nil
}

// remindersLeft counts those that the actor would have after the turn.
func (v *visit) remindersLeft() int {
	names := map[string]bool{}
	for _, reminder := range slices.Concat(v.record.reminders, v.turn.Reminders) {
		if names[reminder.Name] = true; reminder.At == 0 {
			delete(names, reminder.Name)
		}
	}
	return len(names)
}

// runHandler turns a panic into an error. The handler has only its own copy of the state, so nothing is half done.
func (v *visit) runHandler(kind *registered, t *durable.Turn) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			v.log.Error("an actor panicked", "plugin", kind.plugin, "kind", kind.Name, "reason", fmt.Sprint(reason), "stack", string(debug.Stack()))
			err = fmt.Errorf("plugin %s panicked: %.200s", kind.plugin, fmt.Sprint(reason))
		}
	}()
	return kind.Run(t)
}

// tell has the actor take a message now. If that fails, or others are waiting, it becomes a letter to the actor itself.
func (v *visit) tell(kind *registered, message string, body []byte) error {
	if v.record.firstTo(v.key) == nil {
		if _, err := v.run(kind, message, body, maxClientLetters); err == nil || errors.Is(err, durable.ErrBadMessage) {
			return err
		}
	}
	letter := durable.Letter{To: v.key, Kind: kind.Name, Message: message, Body: string(body)}
	if !v.record.hasRoom(maxClientLetters, letter) {
		return errMailboxFull
	}
	v.claim(kind.Name)
	v.post(letter)
	return nil
}

// post puts a letter into the outbox. Stamps follow the clock, which keeps most of them above their receivers' horizons.
func (v *visit) post(letter durable.Letter) {
	if v.record.clock == 0 {
		v.change(v.changes.op(opIncarnation).number(rand.Int64N(incarnations)))
	}
	stamped := posted{letter, max(v.record.clock+1, time.Now().UnixNano())}
	v.errands = append(v.errands, &delivery{v.asSender(), stamped, v.record.lastStampTo(letter.To)})
	v.change(v.changes.post(stamped))
}

func (v *visit) asSender() sender { return sender{v.key, v.record.incarnation} }

// resend sends the letters to the chosen receivers again.
func (v *visit) resend(chosen func(receiver string) bool) {
	previous := map[string]int64{}
	for _, letter := range v.record.outbox {
		if chosen(letter.To) {
			v.errands, previous[letter.To] = append(v.errands, &delivery{v.asSender(), letter, previous[letter.To]}), letter.stamp
		}
	}
}

// setLetterAside reports false if there is no room for it.
func (v *visit) setLetterAside(letter durable.Letter, from, reason string) bool {
	if len(v.record.failures) >= maxSetAside {
		return false
	}
	v.change(v.changes.setAside(failed{letter, from, reason, v.call.Now()}))
	v.setAside.Add(1)
	v.log.Warn("a message is set aside; see ACTOR INSPECT", "key", v.key, "from", from, "to", letter.To, "message", letter.Message, "reason", reason)
	return true
}
