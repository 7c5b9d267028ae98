package lists

import (
	"bytes"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/argument"
	"github.com/troupekv/troupe/transport/resp"
)

func llen(c plugins.Call) error {
	l, err := read(c)
	c.Reply().Int(int64(l.len()))
	return err
}

// position reads an index, which counts from the tail if it is negative.
func (l *list) position(arg []byte) (index int, inside bool, err error) {
	n, err := plugins.Int(arg)
	if index = int(n); index < 0 {
		index += l.len()
	}
	return index, err == nil && index >= 0 && index < l.len(), err
}

func lindex(c plugins.Call) error {
	l, err := read(c)
	if err != nil || l.len() == 0 {
		c.Reply().Null()
		return err
	}
	index, inside, err := l.position(c.Args()[2])
	if inside {
		c.Reply().Bulk(l.at(index, head))
	} else {
		c.Reply().Null()
	}
	return err
}

func (p *plugin) lset(c plugins.Call) error {
	args := c.Args()
	l, err := p.edit(c, args[1])
	if err != nil {
		return err
	}
	if l.len() == 0 {
		return plugins.ErrNoSuchKey
	}
	index, inside, err := l.position(args[2])
	if err != nil {
		return err
	}
	if !inside {
		return plugins.Error("ERR index out of range")
	}
	l.replace(index, args[3])
	l.settle("lset")
	c.Reply().OK()
	return nil
}

func lrange(c plugins.Call) error {
	wanted, err := argument.ParseSpan(c.Args()[2], c.Args()[3])
	if err != nil {
		return err
	}
	l, err := read(c)
	from, to := wanted.Within(l.len())
	l.write(c.Reply(), from, to-from, head)
	return err
}

// write replies with count elements, after skipping some at one end.
func (l *list) write(reply *resp.Writer, skip, count int, from end) {
	reply.Array(count)
	for c := l.seek(skip, from); count > 0 && !reply.Full(); count-- {
		reply.Bulk(c.next())
	}
}

func (p *plugin) ltrim(c plugins.Call) error {
	kept, err := argument.ParseSpan(c.Args()[2], c.Args()[3])
	if err != nil {
		return err
	}
	l, err := p.edit(c, c.Args()[1])
	if l.len() > 0 {
		from, to := kept.Within(l.len())
		l.drop(head, from)
		l.drop(tail, l.len()-(to-from))
		l.settle("ltrim")
	}
	c.Reply().OK()
	return err
}

func (p *plugin) linsert(c plugins.Call) error {
	args, offset := c.Args(), 0
	if plugins.Is(args[2], "AFTER") {
		offset = 1
	} else if !plugins.Is(args[2], "BEFORE") {
		return plugins.ErrSyntax
	}
	l, err := p.edit(c, args[1])
	if err != nil || l.len() == 0 {
		c.Reply().Int(0)
		return err
	}
	elements := l.seek(0, head)
	for index := range l.len() {
		if bytes.Equal(elements.next(), args[3]) {
			l.insert(index+offset, args[4])
			l.entry.Changed(plugins.EventList, "linsert")
			c.Reply().Int(int64(l.len()))
			return nil
		}
	}
	c.Reply().Int(-1)
	return nil
}

// parseDirected reads a number whose sign says from which end to count.
func parseDirected(arg []byte) (n int, from end, err error) {
	n, err = argument.Signed(arg)
	return max(n, -n), n < 0, err
}

func (p *plugin) lrem(c plugins.Call) error {
	args := c.Args()
	most, from, err := parseDirected(args[2])
	if err != nil {
		return err
	}
	l, err := p.edit(c, args[1])
	if err != nil {
		return err
	}
	if most == 0 {
		most = l.len()
	}
	removed := l.removeCopies(args[3], most, from)
	if removed > 0 {
		l.settle("lrem")
	}
	c.Reply().Int(int64(removed))
	return nil
}

// search holds the options of LPOS, where a count or maxLen of 0 is no limit.
type search struct {
	from                end
	rank, count, maxLen int
}

func parseSearch(options [][]byte) (s search, err error) {
	s = search{rank: 1, count: single}
	for ; len(options) > 0 && err == nil; options = options[2:] {
		switch {
		case len(options) == 1:
			return s, plugins.ErrSyntax
		case plugins.Is(options[0], "RANK"):
			if s.rank, s.from, err = parseDirected(options[1]); err == nil && s.rank == 0 {
				err = plugins.Error("ERR RANK can't be zero: use 1 to start from the first match, " +
					"2 from the second ... or use negative to start from the end of the list")
			}
		case plugins.Is(options[0], "COUNT"):
			s.count, err = argument.AtLeast(options[1], 0, "ERR COUNT can't be negative")
		case plugins.Is(options[0], "MAXLEN"):
			s.maxLen, err = argument.AtLeast(options[1], 0, "ERR MAXLEN can't be negative")
		default:
			err = plugins.ErrSyntax
		}
	}
	return s, err
}

func lpos(c plugins.Call) error {
	s, err := parseSearch(c.Args()[3:])
	if err != nil {
		return err
	}
	l, err := read(c)
	reply := c.Reply()
	start := reply.Len()
	if found := s.write(reply, &l, c.Args()[2]); s.count != single {
		reply.ArrayAt(start, found)
	} else if found == 0 {
		reply.Null()
	}
	return err
}

// write replies with the index of each match, and returns their number.
func (s search) write(reply *resp.Writer, l *list, element []byte) (found int) {
	length := l.len()
	if s.maxLen > 0 {
		length = min(length, s.maxLen)
	}
	elements := l.seek(0, s.from)
	for index := range length {
		if !bytes.Equal(elements.next(), element) {
			continue
		}
		if s.rank--; s.rank > 0 {
			continue
		}
		if s.from == tail {
			index = l.len() - 1 - index
		}
		reply.Int(int64(index))
		if found++; found == s.count || s.count == single {
			break
		}
	}
	return found
}
