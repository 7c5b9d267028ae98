package wasm

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/wasm/abi"
	"github.com/troupekv/troupe/transport/resp"
)

var errBlocked = errors.New("the command has not finished")

// call implements plugins.Call. It works on copies of keys, and tells the node of their changes at its end.
type call struct {
	guest *guest
	args  [][]byte
	reply resp.Writer
	wait  plugins.Wait

	now, database, clientID int64
	user                    []byte
	canBlock, changed       bool

	entries []*entry
	opened  int
	scratch []byte
	encoder *rdb.Encoder
}

func (c *call) run(g *guest, in *abi.Reader) error {
	handler := g.handlers[in.Int()]
	c.guest, c.opened, c.changed = g, 0, false
	c.reply.Truncate(0)
	c.now, c.reply.RESP3, c.canBlock, c.database, c.clientID, c.user = in.Int(), in.Bool(), in.Bool(), in.Int(), in.Int(), in.Bytes()
	c.args = abi.ReadList(in, c.args[:0], (*abi.Reader).Bytes)
	err := handler(c)
	switch {
	case err == nil:
		g.out = c.closeEntries(abi.Done).Bytes(c.reply.Bytes())
	case errors.Is(err, errBlocked):
		g.out, err = c.closeEntries(abi.Blocked).Wait(c.wait), nil
	}
	return err
}

// closeEntries begins a message with the changes so far.
func (c *call) closeEntries(kind int64) abi.Message {
	count := int64(0)
	for _, e := range c.entries[:c.opened] {
		if e.hasChanged() {
			count++
		}
	}
	m := c.guest.begin(kind).Int(count)
	for _, e := range c.entries[:c.opened] {
		if e.hasChanged() {
			m = m.Change(e.change())
		}
	}
	c.opened, c.changed = 0, c.changed || count > 0
	return m
}

func (c *call) open(key []byte, writing bool) (*entry, error) {
	at := slices.IndexFunc(c.entries[:c.opened], func(e *entry) bool { return bytes.Equal(e.key, key) })
	if at >= 0 && (c.entries[at].writable || !writing) {
		return c.entries[at], nil
	}
	answer, err := c.guest.ask(c.guest.begin(abi.Open).Bytes(key).Bool(writing))
	if err != nil {
		return &entry{call: c, key: key}, err
	}
	if at < 0 {
		if at, c.opened = c.opened, c.opened+1; at == len(c.entries) {
			c.entries = append(c.entries, &entry{call: c})
		}
		c.entries[at].reset(key, answer.Stored())
	}
	c.entries[at].writable = writing
	return c.entries[at], nil
}

func (c *call) Read(key []byte, typ string) (plugins.Value, error) {
	e, err := c.open(key, false)
	if err != nil {
		return e, err
	}
	return e, e.load(typ)
}

func (c *call) Write(key []byte, typ string) (plugins.Entry, error) {
	e, err := c.open(key, true)
	if err == nil {
		err = e.load(typ)
	}
	e.stores = typ
	return e, err
}

func (c *call) Peek(key []byte) plugins.Value { return must(c.Read(key, plugins.Any)) }

func (c *call) Overwrite(key []byte, typ string) plugins.Entry {
	e := must(c.Write(key, plugins.Any))
	e.(*entry).stores = typ
	return e
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(refusal{err})
	}
	return value
}

func (c *call) Invoke(reply *resp.Writer, args [][]byte) error {
	answer, err := c.guest.ask(abi.List(c.closeEntries(abi.Invoke).Bool(reply.RESP3), args, abi.Message.Bytes))
	if err == nil {
		reply.Raw(answer.Bytes())
		c.changed = answer.Bool() || c.changed
	}
	return err
}

func (c *call) Block(wait plugins.Wait) error {
	if wait.Args != nil {
		return unsupported("Wait.Args")
	}
	if c.wait = wait; c.canBlock {
		return errBlocked
	}
	c.reply.NullArray()
	return nil
}

func (c *call) Standalone() bool {
	answer := must(c.guest.ask(c.guest.begin(abi.Standalone)))
	return answer.Bool()
}

func (c *call) Changed() bool {
	return c.changed || slices.ContainsFunc(c.entries[:c.opened], (*entry).hasChanged)
}

func (c *call) Scratch(n int) []byte {
	c.scratch = slices.Grow(c.scratch[:0], n)
	return c.scratch
}

func (c *call) Dump(v plugins.Value) []byte {
	if c.guest.typeNamed(v.Type()) == nil {
		panic(unsupported("Dump of a built-in type"))
	}
	return slices.Clone(v.(*entry).save())
}

func (c *call) Args() [][]byte          { return c.args }
func (c *call) Reply() *resp.Writer     { return &c.reply }
func (c *call) Now() int64              { return c.now }
func (c *call) Database() int           { return int(c.database) }
func (c *call) CanBlock() bool          { return c.canBlock }
func (c *call) HasPassed(at int64) bool { return at != 0 && at <= c.now }
func (c *call) Client() plugins.Client  { return (*client)(c) }

type client call

func (c *client) ID() int64    { return c.clientID }
func (c *client) User() string { return string(c.user) }

// Replicas get the values that a module leaves, and never run it.

func (*call) Effect(string) *resp.Request       { return nil }
func (*call) EffectStore(plugins.Value)         {}
func (*call) Replicate()                        {}
func (*call) Replaying() bool                   { return false }
func (*call) Replicable([]byte, rdb.Kind) error { return nil }

// The rest reaches beyond the call's keys.

func (*call) Select(int) error                        { return unsupported("Select") }
func (*call) Permitted([][]byte) error                { return unsupported("Permitted") }
func (*call) Copy(plugins.Entry, plugins.Value) error { return unsupported("Copy") }
func (*call) Move(_, _ plugins.Entry)                 { panic(unsupported("Move")) }
func (*call) AfterCommit(func())                      { panic(unsupported("AfterCommit")) }
func (*call) Keyspace() plugins.Keyspace              { panic(unsupported("Keyspace")) }

func (*call) Restore(_, _ []byte) (plugins.Entry, error) { return nil, unsupported("Restore") }

func (*call) Defer(func(context.Context, *resp.Writer) error) error { return unsupported("Defer") }
