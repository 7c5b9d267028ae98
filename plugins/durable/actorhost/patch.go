package actorhost

import (
	"encoding/binary"
	"errors"

	"github.com/troupekv/troupe/plugins/durable"
)

// patch is a list of changes to a record. A turn changes a record only by applying
// one, and sends replicas the same. A stored record is the patch that makes it from nothing.
//
// Each change is a letter and its fields. Numbers are varints, and texts follow their length.
type patch []byte

const (
	opKind        = 'k' // name
	opState       = 's' // JSON
	opClock       = 'c' // stamp
	opIncarnation = 'i' // number
	opHorizon     = 'h' // stamp
	opPost        = 'p' // stamp, letter
	opTaken       = 't' // receiver, last stamp
	opRestamp     = 'n' // receiver, first stamp
	opReceipt     = 'R' // sender, its incarnation, stamp, failures
	opForget      = 'F' // sender, its incarnation
	opRemind      = 'm' // name, time, message, body
	opSetAside    = 'a' // letter, sender, reason, time
	opClear       = 'e' // of what is set aside

	// Older files have these, without the incarnation.
	opOldReceipt, opOldForget = 'r', 'f'
)

var errMalformed = errors.New("the actor's record is malformed")

func (p patch) op(op byte) patch { return append(p, op) }

func (p patch) number(n int64) patch { return binary.AppendVarint(p, n) }

func (p patch) text(text string) patch { return append(p.number(int64(len(text))), text...) }

func (p patch) bytes(b []byte) patch { return append(p.number(int64(len(b))), b...) }

func (p patch) letter(l durable.Letter) patch {
	return p.text(l.To).text(l.Kind).text(l.Message).text(l.Body)
}

func (p patch) post(l posted) patch { return p.op(opPost).number(l.stamp).letter(l.Letter) }

func (p patch) sender(s sender) patch { return p.text(s.key).number(s.incarnation) }

func (p patch) receipt(from sender, r receipt) patch {
	return p.op(opReceipt).sender(from).number(r.last).number(r.failures)
}

func (p patch) remind(r durable.Reminder) patch {
	return p.op(opRemind).text(r.Name).number(r.At).text(r.Message).text(r.Body)
}

func (p patch) setAside(f failed) patch {
	return p.op(opSetAside).letter(f.Letter).text(f.from).text(f.reason).number(f.at)
}

// reader takes a patch apart. After a flaw it returns zeros.
type reader struct {
	rest   patch
	flawed bool
}

func (r *reader) op() byte {
	op := r.rest[0]
	r.rest = r.rest[1:]
	return op
}

func (r *reader) fail() { r.rest, r.flawed = nil, true }

func (r *reader) number() int64 {
	n, length := binary.Varint(r.rest)
	if length <= 0 || n < 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[length:]
	return n
}

func (r *reader) bytes() []byte {
	length := r.number()
	if length > int64(len(r.rest)) {
		r.fail()
		return nil
	}
	b := r.rest[:length]
	r.rest = r.rest[length:]
	return b
}

func (r *reader) text() string { return string(r.bytes()) }

func (r *reader) sender(op byte) sender {
	if op == opOldReceipt || op == opOldForget {
		return sender{key: r.text()}
	}
	return sender{r.text(), r.number()}
}

func (r *reader) letter() durable.Letter {
	to, kind, message, body := r.bytes(), r.bytes(), r.bytes(), r.bytes()
	all := string(to) + string(kind) + string(message) + string(body) // One allocation holds the four.
	next := func(field []byte) (text string) {
		text, all = all[:len(field)], all[len(field):]
		return text
	}
	return durable.Letter{To: next(to), Kind: next(kind), Message: next(message), Body: next(body)}
}
