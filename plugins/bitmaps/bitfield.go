package bitmaps

import (
	"bytes"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/strings"
	"github.com/troupekv/troupe/transport/resp"
)

type verb int

const (
	get verb = iota
	set
	incrby
)

// step is one of BITFIELD's operations.
type step struct {
	field
	verb    verb
	operand int64
	policy  overflow
}

// usualSteps is how many steps are parsed without allocating.
const usualSteps = 8

func (p *plugin) bitfield(c plugins.Call) error {
	steps, err := p.parseSteps(c, make([]step, 0, usualSteps))
	if err != nil {
		return err
	}
	if size := writtenSize(steps); size > 0 {
		return writeFields(c, steps, size)
	}
	return readFields(c, steps)
}

func (p *plugin) bitfieldReadOnly(c plugins.Call) error {
	steps, err := p.parseSteps(c, make([]step, 0, usualSteps))
	if err != nil {
		return err
	}
	if writtenSize(steps) > 0 {
		return plugins.Error("ERR BITFIELD_RO only supports the GET subcommand")
	}
	return readFields(c, steps)
}

// writtenSize is the length that the string needs, or 0 if the steps only read.
func writtenSize(steps []step) (size int) {
	for _, s := range steps {
		if s.verb != get {
			size = max(size, s.size())
		}
	}
	return size
}

func readFields(c plugins.Call, steps []step) error {
	v, err := c.Read(c.Args()[1], strings.TypeName)
	if err != nil {
		return err
	}
	c.Reply().Array(len(steps))
	for _, s := range steps {
		c.Reply().Int(s.get(v.Bytes()))
	}
	return nil
}

func writeFields(c plugins.Call, steps []step, size int) error {
	e, err := c.Write(c.Args()[1], strings.TypeName)
	if err != nil {
		return err
	}
	// The string is opened for writing only once something changes.
	value, changed := e.Bytes(), size > len(e.Bytes())
	if changed {
		value = e.Edit(size, 0)
	}
	c.Reply().Array(len(steps))
	for _, s := range steps {
		old := s.get(value)
		if next := s.apply(old, c.Reply()); next != old {
			value, changed = e.Edit(s.offset/8, s.size()-s.offset/8), true
			s.put(value, next)
		}
	}
	if changed {
		e.Changed(plugins.EventString, "setbit")
	}
	return nil
}

// apply writes the step's answer and returns the field's next value.
func (s step) apply(old int64, w *resp.Writer) int64 {
	next, answer, ok := old, old, true
	switch s.verb {
	case set:
		next, ok = s.fit(s.operand, s.policy)
	case incrby:
		next, ok = s.add(old, s.operand, s.policy)
		answer = next
	}
	if !ok {
		w.Null()
		return old
	}
	w.Int(answer)
	return next
}

func (p *plugin) parseSteps(c plugins.Call, steps []step) ([]step, error) {
	policy := wrap
	for args := c.Args()[2:]; len(args) > 0; {
		var err error
		s, words := step{policy: policy}, 4
		switch {
		case len(args) >= 2 && plugins.Is(args[0], "overflow"):
			if policy, err = parseOverflow(args[1]); err != nil {
				return nil, err
			}
			args = args[2:]
			continue
		case len(args) >= 3 && plugins.Is(args[0], "get"):
			s.verb, words = get, 3
		case len(args) >= 4 && plugins.Is(args[0], "set"):
			s.verb = set
		case len(args) >= 4 && plugins.Is(args[0], "incrby"):
			s.verb = incrby
		default:
			return nil, plugins.ErrSyntax
		}
		if s.field, err = p.parseField(c, args[1], args[2]); err == nil && s.verb != get {
			s.operand, err = plugins.Int(args[3])
		}
		if err != nil {
			return nil, err
		}
		steps, args = append(steps, s), args[words:]
	}
	return steps, nil
}

func parseOverflow(word []byte) (overflow, error) {
	switch {
	case plugins.Is(word, "wrap"):
		return wrap, nil
	case plugins.Is(word, "sat"):
		return saturate, nil
	case plugins.Is(word, "fail"):
		return fail, nil
	}
	return 0, plugins.Error("ERR Invalid OVERFLOW type specified")
}

func (p *plugin) parseField(c plugins.Call, encoding, offset []byte) (f field, err error) {
	var width, widest int64
	if len(encoding) > 1 {
		width, _ = resp.ParseInt(encoding[1:])
		switch encoding[0] {
		case 'i':
			f.signed, widest = true, 64
		case 'u':
			widest = 63
		}
	}
	if width < 1 || width > widest {
		return f, plugins.Error("ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.")
	}
	f.width = int(width)
	if index, ok := bytes.CutPrefix(offset, []byte("#")); ok {
		f.offset, err = p.offset(c, index, f.width)
	} else {
		f.offset, err = p.offset(c, offset, 1)
	}
	return f, err
}

// keyUseOfBitfield asks for permission to write only when a step may.
func keyUseOfBitfield(args [][]byte) plugins.KeyUse {
	for _, arg := range args[2:] {
		if plugins.Is(arg, "set") || plugins.Is(arg, "incrby") {
			return plugins.RW | plugins.Access | plugins.Update
		}
	}
	return plugins.RO | plugins.Access
}
