// Package abi is what a node and a sandboxed plugin say to each other. Authors of plugins need only package wasm.
//
// The node calls the module's export Run with the length of a message, which the module
// fetches with the import Receive. The module passes its questions, and last its outcome,
// to the import Send, whose result is the length of the answer. A message is a list of
// fields, each a varint or a text after its length, and starts with its kind.
package abi

import (
	"encoding/binary"
	"errors"
)

// The names of the imports and of the export.
const (
	Module  = "troupe_1"
	Receive = "receive"
	Send    = "send"
	// Tick is what the node has a module call now and then, to see whether its time is up.
	Tick = "tick"
	Run  = "troupe_run"
)

// The kinds of message from the node.
const (
	// Describe asks for a Description.
	Describe = iota + 1
	// Command has the fields: handler, now, RESP3, may block, database, client id, user, arguments.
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
func (m Message) Int(n int64) Message { return binary.AppendVarint(m, n) }

// Bool appends a truth value.
func (m Message) Bool(b bool) Message {
	if b {
		return m.Int(1)
	}
	return m.Int(0)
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

// shortest has the bits of the varints of 0 to 63.
const shortest = 0x7e

// Reader takes a message apart. After a flaw it returns zeros, and Err tells.
type Reader struct {
	rest   Message
	flawed bool
}

// Read begins to read a message.
func Read(m Message) Reader { return Reader{rest: m} }

// Err returns ErrMalformed if a field was missing.
func (r *Reader) Err() error {
	if r.flawed {
		return ErrMalformed
	}
	return nil
}

// Int reads a number.
func (r *Reader) Int() int64 {
	if len(r.rest) > 0 && r.rest[0]&^shortest == 0 { // Calls are dear in a module.
		n := r.rest[0] >> 1
		r.rest = r.rest[1:]
		return int64(n)
	}
	n, length := binary.Varint(r.rest)
	if length <= 0 {
		r.rest, r.flawed = nil, true
		return 0
	}
	r.rest = r.rest[length:]
	return n
}

// Bool reads a truth value.
func (r *Reader) Bool() bool { return r.Int() != 0 }

// Len reads a length, which cannot be more than the bytes that are left.
func (r *Reader) Len() int {
	n := r.Int()
	if n < 0 || n > int64(len(r.rest)) {
		r.rest, r.flawed = nil, true
		return 0
	}
	return int(n)
}

// Bytes reads a text, which points into the message.
func (r *Reader) Bytes() []byte {
	var n int
	if len(r.rest) > 0 && r.rest[0]&^shortest == 0 && int(r.rest[0]>>1) < len(r.rest) {
		n, r.rest = int(r.rest[0]>>1), r.rest[1:]
	} else {
		n = r.Len()
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Text reads a text.
func (r *Reader) Text() string { return string(r.Bytes()) }

// ReadList reads what List wrote, and appends it to items.
func ReadList[T any](r *Reader, items []T, read func(*Reader) T) []T {
	for n := r.Len(); n > 0 && !r.flawed; n-- {
		items = append(items, read(r))
	}
	return items
}
