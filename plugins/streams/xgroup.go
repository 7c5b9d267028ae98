package streams

import "github.com/troupekv/troupe/plugins"

const errNeedsKey plugins.Error = "ERR The XGROUP subcommand requires the key to exist. " +
	"Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically."

// groupOptions are those of XGROUP CREATE and SETID.
type groupOptions struct {
	makeStream bool
	read       int64
}

func parseGroupOptions(args [][]byte, creating bool) (o groupOptions, err error) {
	o.read = unknown
	for options := args[5:]; len(options) > 0 && err == nil; options = options[1:] {
		switch {
		case creating && plugins.Is(options[0], "MKSTREAM"):
			o.makeStream = true
		case len(options) > 1 && plugins.Is(options[0], "ENTRIESREAD"):
			options = options[1:]
			o.read, err = atLeast(options[0], unknown, "ERR value for ENTRIESREAD must be positive or -1")
		default:
			err = subcommandSyntaxError(args)
		}
	}
	return o, err
}

func createGroup(c plugins.Call) error {
	args := c.Args()
	options, err := parseGroupOptions(args, true)
	if err != nil {
		return err
	}
	s, err := edit(c, args[2])
	if err != nil {
		return err
	}
	g := &group{named: named{string(args[3])}}
	switch {
	case s.stream == nil && !options.makeStream:
		return errNeedsKey
	case string(args[4]) != "$":
		if g.last, err = parseID(args[4]); err != nil {
			return err
		}
	case s.stream != nil:
		g.last = s.last
	}
	s.createIfMissing()
	g.read = min(options.read, s.added)
	if !s.addGroup(g) {
		return plugins.Error("BUSYGROUP Consumer Group name already exists")
	}
	s.changed("xgroup-create")
	c.Reply().OK()
	return nil
}

// editGroup opens the key and the group that an XGROUP subcommand names.
func editGroup(c plugins.Call) (s editor, g *group, err error) {
	args := c.Args()
	if s, err = edit(c, args[2]); err != nil {
		return s, nil, err
	}
	if s.stream == nil {
		return s, nil, errNeedsKey
	}
	if g = s.findGroup(args[3]); g == nil {
		return s, nil, noGroup(args[2], args[3])
	}
	return s, g, nil
}

func setGroupID(c plugins.Call) error {
	args := c.Args()
	options, err := parseGroupOptions(args, false)
	if err != nil {
		return err
	}
	s, g, err := editGroup(c)
	if err != nil {
		return err
	}
	last := s.last
	if string(args[4]) != "$" {
		if last, err = parseBound(args[4], 0); err != nil {
			return err
		}
	}
	g.last, g.read = last, min(options.read, s.added)
	s.changedForReaders("xgroup-setid")
	c.Reply().OK()
	return nil
}

func destroyGroup(c plugins.Call) error {
	s, g, err := editGroup(c)
	switch {
	case s.stream == nil:
		return err
	case g == nil:
		c.Reply().Int(0)
	default:
		s.removeGroup(g)
		s.changedForReaders("xgroup-destroy")
		c.Reply().Int(1)
	}
	return nil
}

func createConsumer(c plugins.Call) error {
	s, g, err := editGroup(c)
	switch name := c.Args()[4]; {
	case err != nil:
		return err
	case g.consumers.find(name) != nil:
		c.Reply().Int(0)
	default:
		s.join(g, name)
		c.Reply().Int(1)
	}
	return nil
}

func deleteConsumer(c plugins.Call) error {
	s, g, err := editGroup(c)
	if err != nil {
		return err
	}
	member := g.consumers.find(c.Args()[4])
	if member == nil {
		c.Reply().Int(0)
		return nil
	}
	s.removeConsumer(g, member)
	s.changed("xgroup-delconsumer")
	c.Reply().Int(int64(member.pending.len))
	return nil
}
