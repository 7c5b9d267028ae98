package abi

import (
	"time"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/durable"
)

// StringType is the one built-in type whose values a module reads and writes directly.
const StringType = "string"

// Call is what a module is told of one run of a command.
type Call struct {
	Handler, Now, Database, ClientID int64
	RESP3, CanBlock                  bool
	User                             []byte
	Args                             [][]byte
	// Opened is the index of a key that the node has opened for writing unasked, or 0. Stored is that key.
	Opened int64
	Stored Stored
}

// Call appends one.
func (m Message) Call(c *Call) Message {
	m = m.Int(c.Handler).Int(c.Now).Int(c.Database).Int(c.ClientID).Bool(c.RESP3).Bool(c.CanBlock)
	m = m.Int(c.Opened).Int(int64(c.Stored.Type)).Int(c.Stored.ExpiresAt).Int(int64(len(c.Args)))
	for _, arg := range c.Args {
		m = m.Bytes(arg)
	}
	return m.Bytes(c.User).Bytes(c.Stored.Value)
}

// Read sets c to what Message.Call appended. It is for a module, which can trust the node, so it panics at a flaw.
func (c *Call) Read(m Message) {
	const numbers = 10
	head, rest := m[:numbers*IntSize], m[numbers*IntSize:]
	c.Handler, c.Now, c.Database, c.ClientID = head.number(0), head.number(IntSize), head.number(2*IntSize), head.number(3*IntSize)
	c.RESP3, c.CanBlock = head.number(4*IntSize) != 0, head.number(5*IntSize) != 0
	c.Opened, c.Stored.Type, c.Stored.ExpiresAt = head.number(6*IntSize), Type(head.number(7*IntSize)), head.number(8*IntSize)
	count := int(head.number(9 * IntSize))
	if count > cap(c.Args) {
		c.Args = make([][]byte, count)
	}
	c.Args = c.Args[:count]
	for i := range c.Args {
		c.Args[i], rest = rest.cutText()
	}
	c.User, rest = rest.cutText()
	c.Stored.Value, _ = rest.cutText()
}

// Type says what a key holds.
type Type int64

// The module's own types are numbered from FirstOwn, in the order of its Description.
const (
	None Type = iota
	String
	// Other is any type that the module cannot read.
	Other
	FirstOwn
)

// Stored is a key as the node has it. Value is a string's bytes, the payload of a module's own type, or the name of an Other type.
type Stored struct {
	Type      Type
	Value     []byte
	ExpiresAt int64
}

// Stored appends one.
func (m Message) Stored(s Stored) Message {
	return m.Int(int64(s.Type)).Bytes(s.Value).Int(s.ExpiresAt)
}

// Stored reads one.
func (r *Reader) Stored() Stored { return Stored{Type(r.Int()), r.Bytes(), r.Int()} }

// Change is what a module has done to a key.
type Change struct {
	Key []byte
	Stored
	// KeepsValue tells that only the expiry may have changed.
	KeepsValue bool
	Events     []Event
}

// Event is a keyspace notification.
type Event struct {
	Class plugins.EventClass
	Name  string
}

// Change appends one.
func (m Message) Change(c *Change) Message {
	m = m.Bytes(c.Key).Stored(c.Stored).Bool(c.KeepsValue).Int(int64(len(c.Events)))
	for _, event := range c.Events {
		m = m.Int(int64(event.Class)).Text(event.Name)
	}
	return m
}

// Change reads one into c. It keeps the names of c's events where they are the same, which spares their allocation.
func (r *Reader) Change(c *Change) {
	c.Key, c.Stored, c.KeepsValue = r.Bytes(), r.Stored(), r.Bool()
	count := r.Len()
	for i := 0; i < count && r.Err() == nil; i++ {
		if i == len(c.Events) {
			c.Events = append(c.Events, Event{})
		}
		c.Events[i].Class = plugins.EventClass(r.Int())
		if name := r.Bytes(); string(name) != c.Events[i].Name {
			c.Events[i].Name = string(name)
		}
	}
	c.Events = c.Events[:min(count, len(c.Events))]
}

// Wait appends one.
func (m Message) Wait(w plugins.Wait) Message {
	return List(m, w.Keys, Message.Bytes).Text(w.Type).Int(int64(w.Timeout)).Int(int64(w.Poll)).Int(w.Until).Bool(w.WakeOnDelete)
}

// Wait reads one.
func (r *Reader) Wait() plugins.Wait {
	return plugins.Wait{
		Keys: ReadList(r, nil, (*Reader).Bytes), Type: r.Text(),
		Timeout: time.Duration(r.Int()), Poll: time.Duration(r.Int()), Until: r.Int(), WakeOnDelete: r.Bool(),
	}
}

// Outcome appends what an actor's turn leaves.
func (m Message) Outcome(x *durable.Exchange) Message {
	m = List(m.Bytes(x.NewState).Bytes(x.Reply), x.Letters, func(m Message, l durable.Letter) Message {
		return m.Text(l.To).Text(l.Kind).Text(l.Message).Text(l.Body)
	})
	return List(m, x.Reminders, func(m Message, r durable.Reminder) Message {
		return m.Text(r.Name).Int(r.At).Text(r.Message).Text(r.Body)
	})
}

// Outcome reads that into x.
func (r *Reader) Outcome(x *durable.Exchange) {
	x.NewState, x.Reply = append(x.NewState[:0], r.Bytes()...), append(x.Reply[:0], r.Bytes()...)
	x.Letters = ReadList(r, x.Letters, func(r *Reader) durable.Letter {
		return durable.Letter{To: r.Text(), Kind: r.Text(), Message: r.Text(), Body: r.Text()}
	})
	x.Reminders = ReadList(r, x.Reminders, func(r *Reader) durable.Reminder {
		return durable.Reminder{Name: r.Text(), At: max(r.Int(), 0), Message: r.Text(), Body: r.Text()}
	})
}

// Description is what a module adds to a node.
type Description struct {
	// Commands have the module's number for their Handler, or -1, in place of Run.
	Commands []Declared
	Types    []string
	Kinds    []string
	// Ignored names the parts of its manifest that have no effect in a sandbox.
	Ignored []string
}

// Declared is a command.
type Declared struct {
	plugins.Command
	Handler  int64
	Children []Declared
}

// Description appends one.
func (m Message) Description(d Description) Message {
	m = List(m, d.Commands, Message.declared)
	return List(List(List(m, d.Types, Message.Text), d.Kinds, Message.Text), d.Ignored, Message.Text)
}

// Description reads one.
func (r *Reader) Description() Description {
	texts := func() []string { return ReadList(r, nil, (*Reader).Text) }
	return Description{ReadList(r, nil, (*Reader).command), texts(), texts(), texts()}
}

func (m Message) declared(d Declared) Message {
	m = m.Text(d.Name).Text(d.Syntax).Text(d.Summary).Int(int64(d.Arity)).Int(int64(d.Flags)).Int(int64(d.Categories)).Int(d.Handler)
	m = List(m, d.Keys, func(m Message, k plugins.KeySpec) Message {
		return m.Int(int64(k.Use)).Int(int64(k.Index)).Text(k.Keyword).Bool(k.Counted).Int(int64(k.Last)).Int(int64(k.Step)).Int(int64(k.Limit))
	})
	return List(List(m, d.Tips, Message.Text), d.Children, Message.declared)
}

func (r *Reader) command() Declared {
	d := r.declared()
	d.Children = ReadList(r, nil, func(r *Reader) Declared {
		child := r.declared()
		if r.Len() > 0 {
			r.fail() // A subcommand has none of its own.
		}
		return child
	})
	return d
}

func (r *Reader) declared() (d Declared) {
	d.Name, d.Syntax, d.Summary, d.Arity = r.Text(), r.Text(), r.Text(), int(r.Int())
	d.Flags, d.Categories, d.Handler = plugins.Flags(r.Int()), plugins.Categories(r.Int()), r.Int()
	d.Keys = ReadList(r, nil, func(r *Reader) plugins.KeySpec {
		return plugins.KeySpec{Use: plugins.KeyUse(r.Int()), Index: int(r.Int()), Keyword: r.Text(), Counted: r.Bool(), Last: int(r.Int()), Step: int(r.Int()), Limit: int(r.Int())}
	})
	d.Tips = ReadList(r, nil, (*Reader).Text)
	return d
}
