// Package abi is what a node and a sandboxed plugin say to each other. Authors of plugins need only package wasm.
//
// The node calls the module's export Run with the length of a message. The module passes its questions
// to the import Send, whose result is the length of the answer, and returns the address of its outcome,
// which stands after its length.
//
// The node lays a run's messages end to end in the module's inbox, whose address the export Inbox gives.
// One that does not fit there, the module fetches with the import Receive.
//
// A message is a list of fields, each a number of eight bytes or a text after its length, and starts with its kind.
package abi

import (
	"encoding/binary"
	"errors"
)

// The names of the imports and exports. Module changes whenever the messages do.
const (
	Module  = "troupe_2"
	Receive = "receive"
	Send    = "send"
	// Tick is what the node has a module call now and then, to see whether its time is up.
	Tick  = "tick"
	Run   = "troupe_run"
	Inbox = "troupe_inbox"
)

const (
	// InboxSize is the room in a module's inbox.
	InboxSize = 64 << 10
	// IntSize is the bytes that a number takes.
	IntSize = 8
)

// The kinds of message from the node.
const (
	// Describe asks for a Description.
	Describe = iota + 1
	// Command has a Call.
	Command
	// Turn has the fields: kind of actor, key, now, message, body, state.
	Turn
)

// The kinds of message from the module. An answer starts with an error's text, which is empty if there is none.
const (
	// Open has the fields key and for writing. Its answer is a Stored.
	Open = iota + 1
	// Invoke has Changes, RESP3 and the arguments. Its answer is the reply.
	Invoke
	// Log has a line.
	Log
	// Failed ends a run with an error's text, and tells whether that is about a bad message to an actor.
	Failed
	// Done ends a run. For a Command it has Changes and the reply, for a Turn its outcome, and for Describe a Description.
	Done
	// Blocked ends a Command. It has Changes and a Wait.
	Blocked
	// Standalone has no fields. Its answer is a truth value.
	Standalone
)

// ErrMalformed is for a message that lacks a field.
var ErrMalformed = errors.New("a malformed message")

// Message is a list of fields.
type Message []byte

// Int appends a number.
func (m Message) Int(n int64) Message { return binary.LittleEndian.AppendUint64(m, uint64(n)) }

// SetInt overwrites the number that starts at an offset.
func (m Message) SetInt(at int, n int64) { binary.LittleEndian.PutUint64(m[at:], uint64(n)) }

// Bool appends a truth value.
func (m Message) Bool(b bool) Message {
	var n int64
	if b {
		n = 1
	}
	return m.Int(n)
}

// Bytes appends a text.
func (m Message) Bytes(b []byte) Message { return append(m.Int(int64(len(b))), b...) }

// Text appends a text.
func (m Message) Text(s string) Message { return append(m.Int(int64(len(s))), s...) }

// List appends the number of items, and each by add.
func List[T any](m Message, items []T, add func(Message, T) Message) Message {
	m = m.Int(int64(len(items)))
	for _, item := range items {
		m = add(m, item)
	}
	return m
}

// Reader takes a message apart. After a flaw it returns zeros, and Err tells.
type Reader struct {
	message Message
	// at is where the next field starts, and is beyond the message after a flaw.
	at int
}

// Read begins to read a message.
func Read(m Message) Reader { return Reader{message: m} }

// Err returns ErrMalformed if a field was missing.
func (r *Reader) Err() error {
	if r.at > len(r.message) {
		return ErrMalformed
	}
	return nil
}

func (r *Reader) fail() { r.at = len(r.message) + 1 }

// hasNumber moves past a number, and reports whether it is there.
func (r *Reader) hasNumber() bool {
	r.at += IntSize
	return r.at <= len(r.message)
}

// number returns the one that starts at an offset.
func (m Message) number(at int) int64 { return int64(binary.LittleEndian.Uint64(m[at:])) }

// Kind splits a message from the node into its kind and its fields.
func (m Message) Kind() (int64, Message) { return m.number(0), m[IntSize:] }

func (m Message) cutText() (text []byte, rest Message) {
	end := IntSize + m.number(0)
	return m[IntSize:end:end], m[end:]
}

// Int reads a number.
func (r *Reader) Int() int64 {
	if !r.hasNumber() {
		return 0
	}
	return r.message.number(r.at - IntSize)
}

// Bool reads a truth value.
func (r *Reader) Bool() bool { return r.Int() != 0 }

// Len reads a length, which cannot be more than the bytes that are left.
func (r *Reader) Len() int {
	if n := r.Int(); n >= 0 && n <= int64(len(r.message)-r.at) {
		return int(n)
	}
	r.fail()
	return 0
}

// Bytes reads a text, which points into the message.
func (r *Reader) Bytes() []byte {
	if r.hasNumber() {
		if start, n := r.at, r.message.number(r.at-IntSize); uint64(n) <= uint64(len(r.message)-start) {
			r.at += int(n)
			return r.message[start:r.at:r.at]
		}
	}
	r.fail()
	return nil
}

// Text reads a text.
func (r *Reader) Text() string { return string(r.Bytes()) }

// ReadList reads what List wrote, and appends it to items.
func ReadList[T any](r *Reader, items []T, read func(*Reader) T) []T {
	for n := r.Len(); n > 0 && r.Err() == nil; n-- {
		items = append(items, read(r))
	}
	return items
}
