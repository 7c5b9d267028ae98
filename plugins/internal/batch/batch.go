// Package batch gathers a collection's elements into commands of a modest size, for [plugins.Type.Rebuild].
package batch

import (
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/transport/resp"
)

// A command is run once it has this many arguments, or this many bytes in them.
const (
	maxArgs  = 512
	maxBytes = 32 << 10
)

// Command is a command that takes a key and any number of elements. Flush must follow the last Add.
type Command struct {
	name    string
	key     []byte
	run     func(*resp.Request)
	request resp.Request
	bytes   int
}

// New returns a command that passes itself to run whenever it is full.
func New(name string, key []byte, run func(*resp.Request)) *Command {
	return &Command{name: name, key: key, run: run}
}

// Elements returns the Rebuild of a list or a set, whose elements the named command adds.
func Elements(name string) func(in *rdb.Value, key []byte, run func(*resp.Request)) error {
	return func(in *rdb.Value, key []byte, run func(*resp.Request)) error {
		command := New(name, key, run)
		for element := range in.Elements() {
			command.Add(element)
		}
		command.Flush()
		return nil
	}
}

// Add adds the arguments of one element.
func (c *Command) Add(args ...[]byte) {
	if c.request.Len() == 0 {
		c.request.Text(c.name).Bytes(c.key)
	}
	for _, arg := range args {
		c.bytes += len(arg)
	}
	if c.request.Bytes(args...); c.request.Len() >= maxArgs || c.bytes >= maxBytes {
		c.Flush()
	}
}

// Flush runs the command, unless it has no elements.
func (c *Command) Flush() {
	if c.request.Len() > 0 {
		c.run(&c.request)
	}
	c.request.Reset()
	c.bytes = 0
}
