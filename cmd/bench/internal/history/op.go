// Package history judges what clients were told about one key: whether some
// order of their operations explains it, and how many acknowledged writes are gone.
package history

import (
	"fmt"
	"time"
)

// Verb is what an operation does. A key is a register, a counter or a list.
type Verb uint8

// The verbs. Those that add a value add one that the key has never held.
const (
	Get   Verb = iota // reads a register or a counter
	Set               // replaces a register's value, and returns the old one
	Incr              // returns the counter's new value
	Push              // appends to a list, and returns its length
	Pop               // removes the first element of a list, and returns it
	Range             // reads a whole list
	verbs
)

func (v Verb) String() string {
	return [verbs]string{"GET", "SET", "INCR", "RPUSH", "LPOP", "LRANGE"}[v]
}

// Writes reports whether the verb can change its key.
func (v Verb) Writes() bool { return v != Get && v != Range }

// Op is an operation that took effect, or may have. One that was refused is no part of a history.
type Op struct {
	Client int
	Node   string // the one that was asked last
	Verb   Verb
	// Value is what Set and Push add. It is above zero.
	Value int64
	// Result is zero for a nil reply. Range has Elements instead.
	Result   int64
	Elements []int64
	// Unknown marks a write whose reply never came. It may take effect at any time after Call, or never.
	Unknown      bool
	Call, Return time.Time
}

// Acknowledged reports whether the client was told that the op changed its key.
func (o Op) Acknowledged() bool {
	return o.Verb.Writes() && !o.Unknown && (o.Verb != Pop || o.Result != 0)
}

// Clock is the layout of times, which can be matched with the nodes' logs.
const Clock = "15:04:05.000000"

func (o Op) String() string {
	request, reply := o.Verb.String(), fmt.Sprint(o.Result)
	if o.Value != 0 {
		request += fmt.Sprint(" ", o.Value)
	}
	switch {
	case o.Unknown:
		reply = "no reply"
	case o.Verb == Range:
		reply = fmt.Sprint(o.Elements)
	case o.Result == 0:
		reply = "nil"
	}
	return fmt.Sprintf("%s to %s, client %d at %s: %s -> %s", o.Call.Format(Clock), o.Return.Format(Clock), o.Client, o.Node, request, reply)
}

// shown lists the values of Set and Push that the op's reply holds.
func (o Op) shown() []int64 {
	if o.Verb == Get || o.Verb == Set || o.Verb == Pop {
		return []int64{o.Result}
	}
	return o.Elements
}
