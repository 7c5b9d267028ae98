package actorhost

import (
	"time"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/durable"
)

// These are in milliseconds.
const (
	// firstResend is how long a letter waits for its receiver. The wait doubles up to lastResend.
	firstResend, lastResend = 500, 4000
	// receiptLife is how long a sender must be quiet before its receipt is up for forgetting.
	receiptLife = 10_000
)

// remindersPerTurn keeps one actor from holding up its slot.
const remindersPerTurn = 16

// wake runs when the record's NextExpiry has passed.
func (rt *runtime) wake(c plugins.Call, entry plugins.Entry) {
	v := rt.begin(c, entry)
	defer v.close()
	// The node's timer follows the times below, which are not replicated, only after a change.
	entry.Changed(plugins.EventPlugin, "")
	r, now := v.record, c.Now()
	if c.Database() != 0 {
		v.doze()
		return
	}
	if len(r.outbox) > 0 && r.resendAt < now {
		r.resends++
		r.resendAt = now + min(int64(firstResend)<<min(r.resends, 8), lastResend)
		v.resend(func(string) bool { return true })
	}
	if len(r.receipts) > 0 && r.reviewAt < now {
		r.reviewAt = now + receiptLife
		for from, kept := range r.receipts {
			if kept.at+receiptLife <= now {
				v.errands = append(v.errands, &review{v.key, from, kept.last})
			}
		}
	}
	for n := 0; n < remindersPerTurn && len(r.reminders) > 0 && r.reminders[0].At < now; n++ {
		v.fire(r.reminders[0])
	}
}

// fire has the actor take a reminder. One that fails is tried again as a letter, or put off while there is no room for that.
func (v *visit) fire(due durable.Reminder) {
	r := v.record
	v.change(v.changes.remind(durable.Reminder{Name: due.Name}))
	kind, err := v.kindNamed(r.kind)
	if err == nil {
		_, err = v.run(kind, due.Message, []byte(due.Body), maxLetters)
	}
	if err == nil {
		return
	}
	// An empty outbox takes it whatever its size, so that it is set aside in the end.
	letter := durable.Letter{To: v.key, Kind: string(r.kind), Message: due.Message, Body: due.Body}
	if len(r.outbox) == 0 || r.hasRoom(maxLetters, letter) {
		v.post(letter)
		return
	}
	due.At = v.call.Now() + lastResend
	v.change(v.changes.remind(due))
}

// doze puts off all that an actor has to do while MOVE or SWAPDB has it in another database.
func (v *visit) doze() {
	r, later := v.record, v.call.Now()+time.Minute.Milliseconds()
	r.resendAt, r.reviewAt = later, later
	for len(r.reminders) > 0 && r.reminders[0].At < v.call.Now() {
		due := r.reminders[0]
		due.At = later
		v.change(v.changes.remind(due))
	}
}
