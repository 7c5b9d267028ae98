package streams

import (
	"iter"
	"math"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

const noLimit = math.MaxInt64

func xlen(c plugins.Call) error {
	s, err := view(c, c.Args()[1])
	if s == nil {
		c.Reply().Int(0)
		return err
	}
	c.Reply().Int(s.length)
	return nil
}

func xrange(c plugins.Call) error { return readRange(c, c.Args()[2], c.Args()[3], false) }

func xrevrange(c plugins.Call) error { return readRange(c, c.Args()[3], c.Args()[2], true) }

func readRange(c plugins.Call, start, end []byte, reverse bool) error {
	wanted, err := parseInterval(start, end)
	count := int64(noLimit)
	for options := c.Args()[4:]; len(options) > 0 && err == nil; options = options[2:] {
		if len(options) == 1 || !plugins.Is(options[0], "COUNT") {
			return plugins.ErrSyntax
		}
		count, err = plugins.Int(options[1])
	}
	if err != nil {
		return err
	}
	s, err := view(c, c.Args()[1])
	switch {
	case s == nil:
		c.Reply().Array(0)
	case count <= 0:
		c.Reply().NullArray()
	case reverse:
		writeEntries(c.Reply(), s.descending(wanted), count)
	default:
		writeEntries(c.Reply(), s.ascending(wanted), count)
	}
	return err
}

// writeEntries replies with at most count entries, and count is positive.
func writeEntries(reply *resp.Writer, entries iter.Seq[entry], count int64) {
	list := beginArray(reply)
	for e := range entries {
		e.write(reply)
		if list.added(count) {
			break
		}
	}
	list.end()
}

// array is a reply whose length is known only once it is written.
type array struct {
	reply      *resp.Writer
	start, len int
}

func beginArray(reply *resp.Writer) array { return array{reply: reply, start: reply.Len()} }

// added counts an element, and reports that it should be the last.
func (a *array) added(limit int64) (done bool) {
	a.len++
	return int64(a.len) >= limit || a.reply.Full()
}

func (a *array) end() { a.reply.ArrayAt(a.start, a.len) }
