package lists

import "github.com/troupekv/troupe/plugins"

func (p *plugin) rpoplpush(c plugins.Call) error { return p.moveOrNull(c, tail, head) }

func (p *plugin) brpoplpush(c plugins.Call) error { return p.moveOrBlock(c, tail, head, "RPOPLPUSH") }

func (p *plugin) lmove(c plugins.Call) error {
	from, to, err := parseEnds(c.Args())
	if err != nil {
		return err
	}
	return p.moveOrNull(c, from, to)
}

func (p *plugin) blmove(c plugins.Call) error {
	from, to, err := parseEnds(c.Args())
	if err != nil {
		return err
	}
	return p.moveOrBlock(c, from, to, "LMOVE")
}

func parseEnds(args [][]byte) (from, to end, err error) {
	if from, err = parseEnd(args[3]); err == nil {
		to, err = parseEnd(args[4])
	}
	return from, to, err
}

func (p *plugin) moveOrNull(c plugins.Call, from, to end) error {
	moved, err := p.move(c, from, to)
	if !moved {
		c.Reply().Null()
	}
	return err
}

// moveOrBlock replicates as the command named effect, which lacks only the timeout.
func (p *plugin) moveOrBlock(c plugins.Call, from, to end, effect string) error {
	args := c.Args()
	last := len(args) - 1
	timeout, err := plugins.Timeout(args[last])
	if err != nil {
		return err
	}
	moved, err := p.move(c, from, to)
	switch {
	case err != nil:
		return err
	case moved:
		c.Effect(effect).Bytes(args[1:last]...)
	case c.CanBlock():
		return c.Block(plugins.Wait{Keys: args[1:2], Type: Type, Timeout: timeout})
	default:
		c.Reply().Null()
	}
	return nil
}

// move pushes before it pops, so a list that is rotated keeps its key and expiry.
func (p *plugin) move(c plugins.Call, from, to end) (moved bool, err error) {
	args := c.Args()
	source, err := p.edit(c, args[1])
	if err != nil || source.len() == 0 {
		return false, err
	}
	element := source.at(0, from)
	element = append(c.Scratch(len(element)), element...)
	destination, err := p.edit(c, args[2])
	if err != nil {
		return false, err
	}
	destination.pushAll(to, element)
	source.list = view(source.entry)
	source.take(c.Reply(), from, single)
	return true, nil
}
