package actorhost

import (
	"cmp"
	"maps"
	"slices"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/durable"
)

// itemOverhead is about what a letter, a receipt or a reminder takes beside its texts.
const itemOverhead = 96

// record is all that an actor's key holds. That of an idle actor is stored packed, as a patch.
type record struct {
	kind, state []byte
	// clock is the last stamp that the actor has given to a letter.
	clock int64
	// incarnation is drawn with its first letter, and tells it from an earlier actor of the same key.
	incarnation int64
	// horizon is the highest stamp of a receipt that it has forgotten.
	horizon int64

	// outbox holds letters until their receivers have committed them.
	outbox   []posted
	receipts map[sender]receipt
	// reminders is ordered by time.
	reminders []durable.Reminder
	failures  []failed
	// mailBytes is the size of those four, and outboxBytes that of the first.
	mailBytes, outboxBytes int

	// The rest is each node's own. resendAt and reviewAt are when to see to the outbox and to the receipts.
	resendAt, reviewAt int64
	resends            int
}

type posted struct {
	durable.Letter
	stamp int64
}

// sender is one incarnation of an actor. The stamps of two have nothing to do with each other.
type sender struct {
	key         string
	incarnation int64
}

func (s sender) compare(other sender) int {
	return cmp.Or(cmp.Compare(s.key, other.key), cmp.Compare(s.incarnation, other.incarnation))
}

// receipt says which of one sender's letters have taken effect: those stamped up to last.
type receipt struct {
	last int64
	// failures counts the tries of the next letter.
	failures int64
	// at is when the receipt last changed on this node.
	at int64
}

// failed is a letter that has been set aside.
type failed struct {
	durable.Letter
	from, reason string
	at           int64
}

func letterSize(l durable.Letter) int {
	return itemOverhead + len(l.To) + len(l.Kind) + len(l.Message) + len(l.Body)
}

func reminderSize(r durable.Reminder) int {
	return itemOverhead + len(r.Name) + len(r.Message) + len(r.Body)
}

// Size implements plugins.Object.
func (r *record) Size() int { return 2*itemOverhead + cap(r.kind) + cap(r.state) + r.mailBytes }

// NextExpiry implements plugins.Timed. The node's timers wake the actor then, so nothing polls it.
func (r *record) NextExpiry() (at int64) {
	consider := func(time int64) {
		if time = max(time, 1); at == 0 || time < at {
			at = time
		}
	}
	if len(r.reminders) > 0 {
		consider(r.reminders[0].At)
	}
	if len(r.outbox) > 0 {
		consider(r.resendAt)
	}
	if len(r.receipts) > 0 {
		consider(r.reviewAt)
	}
	return at
}

func (r *record) isIdle() bool { return r.mailBytes == 0 }

// hasRoom reports whether the outbox, with these letters too, would hold at most limit and not be too large.
func (r *record) hasRoom(limit int, letters ...durable.Letter) bool {
	size := r.outboxBytes
	for _, l := range letters {
		size += letterSize(l)
	}
	return len(r.outbox)+len(letters) <= limit && size <= maxOutboxBytes
}

// apply changes the record. now is 0 for one that is being loaded, whose mail is then due at once.
func (r *record) apply(p patch, now int64) error {
	in := reader{rest: p}
	for len(in.rest) > 0 {
		switch op := in.op(); op {
		case opKind:
			r.kind = append(r.kind[:0], in.bytes()...)
		case opState:
			r.state = append(r.state[:0], in.bytes()...)
		case opClock:
			r.clock = in.number()
		case opIncarnation:
			r.incarnation = in.number()
		case opHorizon:
			r.horizon = in.number()
		default:
			r.applyToMail(op, &in, now)
		}
	}
	if in.flawed || len(r.kind) == 0 {
		return errMalformed
	}
	return nil
}

func (r *record) applyToMail(op byte, in *reader, now int64) {
	switch op {
	case opPost:
		r.post(posted{stamp: in.number(), Letter: in.letter()}, now)
	case opTaken:
		r.dropTaken(in.bytes(), in.number(), now)
	case opRestamp:
		r.restamp(in.text(), in.number())
	case opReceipt, opOldReceipt:
		r.keepReceipt(in.sender(op), receipt{last: in.number(), failures: in.number(), at: now})
	case opForget, opOldForget:
		r.forget(in.sender(op))
	case opRemind:
		r.remind(durable.Reminder{Name: in.text(), At: in.number(), Message: in.text(), Body: in.text()})
	case opSetAside:
		f := failed{Letter: in.letter(), from: in.text(), reason: in.text(), at: in.number()}
		r.failures, r.mailBytes = append(r.failures, f), r.mailBytes+letterSize(f.Letter)
	case opClear:
		for _, f := range r.failures {
			r.mailBytes -= letterSize(f.Letter)
		}
		r.failures = nil
	default:
		in.fail()
	}
}

func (r *record) post(l posted, now int64) {
	if len(r.outbox) == 0 {
		r.resendAt, r.resends = now+firstResend, 0
	}
	r.outbox, r.clock = append(r.outbox, l), max(r.clock, l.stamp)
	r.mailBytes, r.outboxBytes = r.mailBytes+letterSize(l.Letter), r.outboxBytes+letterSize(l.Letter)
}

func (r *record) dropTaken(receiver []byte, last, now int64) {
	isTaken := func(l posted) bool { return l.stamp <= last && l.To == string(receiver) }
	if len(r.outbox) > 0 && isTaken(r.outbox[0]) {
		r.resendAt, r.resends = now+firstResend, 0
	}
	r.outbox = slices.DeleteFunc(r.outbox, func(l posted) bool {
		taken := isTaken(l)
		if taken {
			r.mailBytes, r.outboxBytes = r.mailBytes-letterSize(l.Letter), r.outboxBytes-letterSize(l.Letter)
		}
		return taken
	})
}

// restamp gives the letters to a receiver the stamps from first on.
func (r *record) restamp(receiver string, first int64) {
	for i := range r.outbox {
		if r.outbox[i].To == receiver {
			r.outbox[i].stamp, r.clock = first, max(r.clock, first)
			first++
		}
	}
}

// firstTo returns the oldest letter to a receiver, or nil.
func (r *record) firstTo(receiver string) *posted {
	if at := slices.IndexFunc(r.outbox, func(l posted) bool { return l.To == receiver }); at >= 0 {
		return &r.outbox[at]
	}
	return nil
}

// lastStampTo returns that of the newest letter to a receiver, or 0.
func (r *record) lastStampTo(receiver string) int64 {
	for i := len(r.outbox) - 1; i >= 0; i-- {
		if r.outbox[i].To == receiver {
			return r.outbox[i].stamp
		}
	}
	return 0
}

func (r *record) keepReceipt(from sender, kept receipt) {
	if len(r.receipts) == 0 {
		r.receipts, r.reviewAt = map[sender]receipt{}, kept.at+receiptLife
	}
	if _, known := r.receipts[from]; !known {
		r.mailBytes += itemOverhead + len(from.key)
	}
	r.receipts[from] = kept
}

func (r *record) forget(from sender) {
	if kept, known := r.receipts[from]; known {
		r.horizon, r.mailBytes = max(r.horizon, kept.last), r.mailBytes-itemOverhead-len(from.key)
		delete(r.receipts, from)
	}
}

func (r *record) remind(reminder durable.Reminder) {
	if at := slices.IndexFunc(r.reminders, func(old durable.Reminder) bool { return old.Name == reminder.Name }); at >= 0 {
		r.mailBytes -= reminderSize(r.reminders[at])
		r.reminders = slices.Delete(r.reminders, at, at+1)
	}
	if reminder.At != 0 {
		// Reminders for the same time keep the order in which they were set.
		at, _ := slices.BinarySearchFunc(r.reminders, reminder.At, func(old durable.Reminder, at int64) int { return cmp.Or(cmp.Compare(old.At, at), -1) })
		r.reminders, r.mailBytes = slices.Insert(r.reminders, at, reminder), r.mailBytes+reminderSize(reminder)
	}
}

// appendTo appends the patch that makes the record.
func (r *record) appendTo(p patch) patch {
	if p = p.op(opKind).bytes(r.kind).op(opState).bytes(r.state); r.clock != 0 {
		p = p.op(opClock).number(r.clock).op(opIncarnation).number(r.incarnation)
	}
	if r.horizon != 0 {
		p = p.op(opHorizon).number(r.horizon)
	}
	if r.isIdle() {
		return p
	}
	for _, l := range r.outbox {
		p = p.post(l)
	}
	for _, from := range slices.SortedFunc(maps.Keys(r.receipts), sender.compare) {
		p = p.receipt(from, r.receipts[from])
	}
	for _, reminder := range r.reminders {
		p = p.remind(reminder)
	}
	for _, f := range r.failures {
		p = p.setAside(f)
	}
	return p
}

// recordOf returns what a key holds. A packed record is unpacked into spare, whose buffers are used again.
func recordOf(v plugins.Value, spare *record) *record {
	if stored, ok := v.Object().(*record); ok {
		return stored
	}
	if spare.kind, spare.state, spare.clock, spare.incarnation, spare.horizon = spare.kind[:0], spare.state[:0], 0, 0, 0; !spare.isIdle() {
		*spare = record{} // Its mail belongs to a stored copy by now.
	}
	_ = spare.apply(v.Bytes(), 0) // It was checked before it was stored.
	return spare
}

// storeIn puts a changed record into its key, in the form that suits it. It returns room, which it may have used.
func (r *record) storeIn(entry plugins.Entry, room patch) patch {
	switch {
	case r.isIdle():
		room = r.appendTo(room[:0])
		entry.SetBytes(room)
	case entry.Object() != plugins.Object(r):
		kept := *r
		kept.kind, kept.state = slices.Clone(r.kind), slices.Clone(r.state)
		entry.SetObject(&kept)
	}
	return room
}

func save(out *rdb.Encoder, v plugins.Value) {
	if stored, ok := v.Object().(*record); ok {
		out.Bytes(stored.appendTo(nil))
	} else {
		out.Bytes(v.Bytes())
	}
}

func load(in *rdb.Value, entry plugins.Entry) error {
	var r record
	if err := r.apply(in.Bytes(), 0); err != nil {
		return err
	}
	r.storeIn(entry, nil)
	return nil
}
