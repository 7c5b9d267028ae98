package lists

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/argument"
	"github.com/troupekv/troupe/transport/resp"
)

func (e end) pick(atHead, atTail string) string {
	if e == head {
		return atHead
	}
	return atTail
}

func parseEnd(arg []byte) (end, error) {
	switch {
	case plugins.Is(arg, "LEFT"):
		return head, nil
	case plugins.Is(arg, "RIGHT"):
		return tail, nil
	}
	return head, plugins.ErrSyntax
}

func (p *plugin) push(to end, create bool) plugins.Handler {
	return func(c plugins.Call) error {
		args := c.Args()
		l, err := p.edit(c, args[1])
		if err != nil {
			return err
		}
		if create || l.len() > 0 {
			l.pushAll(to, args[2:]...)
		}
		c.Reply().Int(int64(l.len()))
		return nil
	}
}

func (e *editor) pushAll(to end, elements ...[]byte) {
	for _, element := range elements {
		e.push(to, element)
	}
	e.entry.Changed(plugins.EventList, to.pick("lpush", "rpush"))
}

// single stands for a count that was not given: one element, not in an array.
const single = -1

func (p *plugin) pop(from end) plugins.Handler {
	return func(c plugins.Call) (err error) {
		args, count := c.Args(), single
		if len(args) > 3 {
			return plugins.ErrWrongArity
		}
		if len(args) == 3 {
			if count, err = argument.PopCount(args[2]); err != nil {
				return err
			}
		}
		l, err := p.edit(c, args[1])
		switch {
		case err != nil:
			return err
		case l.len() == 0 && count == single:
			c.Reply().Null()
		case l.len() == 0:
			c.Reply().NullArray()
		case count == 0:
			c.Reply().Array(0)
		default:
			l.take(c.Reply(), from, count)
		}
		return nil
	}
}

// take moves elements of a list that is not empty into the reply.
func (e *editor) take(reply *resp.Writer, from end, count int) int {
	if count == single {
		count = 1
		reply.Bulk(e.at(0, from))
	} else {
		count = min(count, e.len())
		e.write(reply, 0, count, from)
	}
	e.drop(from, count)
	e.settle(from.pick("lpop", "rpop"))
	return count
}

// popFirst takes from the first of several lists that is not empty.
func (p *plugin) popFirst(c plugins.Call, pop argument.MultiPop) (served bool, err error) {
	from := end(pop.FromBack)
	for _, key := range pop.Keys {
		l, err := p.edit(c, key)
		if err != nil {
			return false, err
		}
		if l.len() == 0 {
			continue
		}
		c.Reply().Array(2)
		c.Reply().Bulk(key)
		taken := l.take(c.Reply(), from, pop.Count)
		if effect := c.Effect(from.pick("LPOP", "RPOP")).Bytes(key); pop.Count != single {
			effect.Int(int64(taken))
		}
		return true, nil
	}
	return false, nil
}

func (p *plugin) popOrBlock(c plugins.Call, pop argument.MultiPop, timeoutArg []byte) error {
	timeout, err := plugins.Timeout(timeoutArg)
	if err != nil {
		return err
	}
	if served, err := p.popFirst(c, pop); served || err != nil {
		return err
	}
	return c.Block(plugins.Wait{Keys: pop.Keys, Type: Type, Timeout: timeout})
}

func (p *plugin) blockingPop(from end) plugins.Handler {
	return func(c plugins.Call) error {
		args := c.Args()
		last := len(args) - 1
		return p.popOrBlock(c, argument.MultiPop{Keys: args[1:last], FromBack: from == tail, Count: single}, args[last])
	}
}

func (p *plugin) lmpop(c plugins.Call) error {
	pop, err := argument.ParseMultiPop(c.Args()[1:], "left", "right")
	if err != nil {
		return err
	}
	served, err := p.popFirst(c, pop)
	if !served {
		c.Reply().NullArray()
	}
	return err
}

func (p *plugin) blmpop(c plugins.Call) error {
	pop, err := argument.ParseMultiPop(c.Args()[2:], "left", "right")
	if err != nil {
		return err
	}
	return p.popOrBlock(c, pop, c.Args()[1])
}
