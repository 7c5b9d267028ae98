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
	guest   *guest
	given   abi.Call
	reply   resp.Writer
	wait    plugins.Wait
	changed bool

	entries []*entry
	opened  int
	scratch []byte
	encoder rdb.Encoder
}

func (c *call) run(g *guest, fields abi.Message) error {
	c.given.Read(fields)
	c.guest, c.opened, c.changed, c.reply.RESP3 = g, 0, false, c.given.RESP3
	c.reply.Truncate(0)
	err := g.handlers[c.given.Handler](c)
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
	m, count := c.guest.begin(kind).Int(0), int64(0)
	countAt := len(m) - abi.IntSize
	for _, e := range c.entries[:c.opened] {
		if kind == abi.Blocked {
			e.forgetExposure() // A change would wake the others that wait for the key.
		}
		if e.hasChanged() {
			m, count = e.appendChange(m), count+1
		}
	}
	m.SetInt(countAt, count)
	c.opened, c.given.Opened, c.changed = 0, 0, c.changed || count > 0
	return m
}

func (c *call) open(key []byte, writing bool) (*entry, error) {
	at := 0
	for at < c.opened && !bytes.Equal(c.entries[at].key, key) {
		at++
	}
	if at == len(c.entries) {
		c.entries = append(c.entries, &entry{call: c})
	}
	e, given := c.entries[at], &c.given
	switch ahead := given.Args[given.Opened]; {
	case at < c.opened && (e.writable || !writing):
		return e, nil
	case writing && given.Opened != 0 && isSameSlice(key, ahead):
		if at == c.opened {
			e.reset(ahead, &given.Stored)
		}
	default:
		answer, err := c.guest.ask(c.guest.begin(abi.Open).Bytes(key).Bool(writing))
		if err != nil {
			return &entry{call: c, key: key}, err
		}
		if stored := answer.Stored(); at == c.opened {
			e.keyCopy = append(e.keyCopy[:0], key...)
			e.reset(e.keyCopy, &stored)
		}
	}
	c.opened, e.writable = max(c.opened, at+1), writing
	return e, nil
}

// isSameSlice is far cheaper in a module than bytes.Equal, and a handler mostly passes the argument itself.
func isSameSlice(a, b []byte) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

func (c *call) Read(key []byte, typ string) (plugins.Value, error) {
	e, err := c.open(key, false)
	if err != nil {
		return e, err
	}
	return e, e.load(c.guest.codeOf(typ), typ)
}

func (c *call) Write(key []byte, typ string) (plugins.Entry, error) {
	e, err := c.open(key, true)
	if e.stores, e.storesName = c.guest.codeOf(typ), typ; err != nil {
		return e, err
	}
	return e, e.load(e.stores, typ)
}

func (c *call) Peek(key []byte) plugins.Value { return must(c.Read(key, plugins.Any)) }

func (c *call) Overwrite(key []byte, typ string) plugins.Entry {
	e := must(c.Write(key, plugins.Any)).(*entry)
	e.stores, e.storesName = c.guest.codeOf(typ), typ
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
	if c.wait = wait; c.given.CanBlock {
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
	own := v.(*entry).own()
	if own == nil {
		panic(unsupported("Dump of a built-in type"))
	}
	out := rdb.NewEncoder(nil, rdb.Version10)
	out.TypeVersion = own.Version
	out.BeginPayload(rdb.Module, own.Name)
	v.(*entry).save(own, out)
	out.EndValue()
	_ = out.Seal() // It has no writer that could fail.
	return out.Buffered()
}

func (c *call) Args() [][]byte          { return c.given.Args }
func (c *call) Reply() *resp.Writer     { return &c.reply }
func (c *call) Now() int64              { return c.given.Now }
func (c *call) Database() int           { return int(c.given.Database) }
func (c *call) CanBlock() bool          { return c.given.CanBlock }
func (c *call) HasPassed(at int64) bool { return at != 0 && at <= c.given.Now }
func (c *call) Client() plugins.Client  { return (*client)(c) }

type client call

func (c *client) ID() int64    { return c.given.ClientID }
func (c *client) User() string { return string(c.given.User) }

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
