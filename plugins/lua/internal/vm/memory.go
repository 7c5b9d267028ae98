package vm

import (
	"math"
	"strings"
)

// The sizes of the machine's structures, in bytes.
const (
	ValueSize    = 24
	entrySize    = 56
	stringSize   = 24
	cellSize     = 32
	tableSize    = 80
	functionSize = 64
	threadSize   = 96
	frameSize    = 64

	noLimit = math.MaxInt64 / 2
)

// memory holds a run to its limit. Go's heap cannot tell whose memory is whose,
// so the machine counts what a script allocates. When that could be too much, it
// weighs what the script can still reach.
type memory struct {
	limit int64
	// held is what the last weighing found, and all that has been allocated since.
	held    int64
	weighAt int64
	epoch   mark
}

// mark is the number of the last weighing that came by a value.
type mark uint32

// shared marks a value that belongs to no one machine, and must not be written.
const shared mark = math.MaxUint32

func unlimited() memory { return memory{limit: noLimit, weighAt: noLimit} }

func (m *memory) limitTo(limit int64) { m.limit, m.weighAt = limit, limit }

// Held estimates the bytes that the run holds, or that the last one did, garbage included.
func (m *memory) Held() int64 { return m.held }

// Inherit adds memory that a run starts with: its arguments, or what an earlier run Held whose values it can reach.
func (m *memory) Inherit(held int64) { m.held += held }

// Allocate accounts for memory that is about to be taken, and ends the run if it
// does not fit. What a Native allocates counts as in use until that returns.
func (th *Thread) Allocate(size int) {
	if th.held += int64(size); th.held > th.weighAt {
		th.makeSpace(int64(size))
	}
	if th.frame.function.native != nil {
		th.frame.allocated += size
	}
	th.Charge(size)
}

// checkMemory ends the run if what it has already taken, such as a longer stack, does not fit.
func (th *Thread) checkMemory() {
	if th.held > th.weighAt {
		th.makeSpace(0)
	}
}

func (th *Thread) makeSpace(wanted int64) {
	if wanted <= th.limit {
		th.Collect()
	}
	if th.held += wanted; th.held > th.limit {
		th.Abort(ErrMemory)
	}
	// The slack keeps a script that lives near its limit from being weighed at every step.
	th.weighAt = max(th.limit, th.held+th.limit/8)
}

// Briefly runs a part of a Native that keeps nothing of what it allocates.
func (th *Thread) Briefly(part func()) {
	before := th.frame.allocated
	part()
	th.frame.allocated = before
}

// NewString returns a copy of text. A part of a string would keep all of it alive.
func (th *Thread) NewString(text string) Value {
	th.Allocate(stringSize + len(text))
	return String(strings.Clone(text))
}

// Collect weighs the values that the script can reach, and takes the others out of weak tables.
func (th *Thread) Collect() {
	th.epoch = th.epoch%(shared-1) + 1
	s := scale{epoch: th.epoch, constants: map[*str]bool{}, chunks: map[*Chunk]bool{}}
	s.add(th.Globals.Value())
	s.add(th.main.Value())
	for len(s.pending) > 0 {
		last := s.pending[len(s.pending)-1]
		s.pending = s.pending[:len(s.pending)-1]
		s.open(last)
	}
	for _, t := range s.weak {
		s.sweep(t)
	}
	th.held = int64(s.weight)
	th.Charge(s.weight)
}

// scale is one weighing.
type scale struct {
	epoch   mark
	weight  int
	pending []object
	weak    []*Table

	constants map[*str]bool
	chunks    map[*Chunk]bool
}

// markOf returns the mark of an object that holds other values, or nil.
func markOf(o object) *mark {
	switch o := o.(type) {
	case *Table:
		return &o.mark
	case *Function:
		return &o.mark
	case *Thread:
		return &o.mark
	case *cell:
		return &o.mark
	}
	return nil
}

func (s *scale) add(v Value) {
	if text, ok := v.object.(*str); ok {
		s.addString(text)
	} else if mark := markOf(v.object); mark != nil && *mark != s.epoch {
		*mark = s.epoch
		s.pending = append(s.pending, v.object)
	}
}

func (s *scale) addString(text *str) {
	switch {
	case text.mark == s.epoch:
		return
	case text.mark != shared:
		text.mark = s.epoch
	case s.constants[text]:
		return
	default:
		s.constants[text] = true
	}
	s.weight += stringSize + len(text.text)
}

func (s *scale) open(o object) {
	switch o := o.(type) {
	case *Table:
		s.openTable(o)
	case *Thread:
		s.openThread(o)
	case *cell:
		s.weight += cellSize
		s.add(o.value)
	case *Function:
		s.weight += functionSize + 8*len(o.cells)
		s.add(o.Env.Value())
		for _, c := range o.cells {
			s.add(Value{object: c})
		}
		if o.proto != nil && !s.chunks[o.proto.chunk] {
			s.chunks[o.proto.chunk] = true
			s.weight += o.proto.chunk.size
		}
	}
}

func (t *Table) weakness() (keys, values bool) {
	mode, _ := t.Metatable.field(eventMode).AsString()
	mode = mode[:min(len(mode), 64)] // A weighing cannot be interrupted.
	return strings.Contains(mode, "k"), strings.Contains(mode, "v")
}

func (s *scale) openTable(t *Table) {
	s.weight += tableSize + ValueSize*len(t.array) + entrySize*len(t.entries)
	s.add(t.Metatable.Value())
	weakKeys, weakValues := t.weakness()
	if weakKeys || weakValues {
		s.weak = append(s.weak, t)
	}
	add := func(v Value, weak bool) {
		if !weak || markOf(v.object) == nil {
			s.add(v)
		}
	}
	for _, item := range t.array {
		add(item, weakValues)
	}
	for i := range t.used {
		e := &t.entries[i]
		add(e.key, weakKeys)
		add(e.value, weakValues)
	}
}

// sweep deletes the entries of a weak table whose key or value is out of reach.
func (s *scale) sweep(t *Table) {
	lost := func(v Value) bool {
		mark := markOf(v.object)
		return mark != nil && *mark != s.epoch
	}
	for i, item := range t.array {
		if lost(item) {
			t.array[i] = Value{}
		}
	}
	for i := range t.used {
		if e := &t.entries[i]; lost(e.key) {
			e.key, e.value = Value{}, Value{}
		} else if lost(e.value) {
			e.value = Value{}
		}
	}
}

func (s *scale) openThread(th *Thread) {
	s.weight += threadSize + ValueSize*cap(th.stack) + frameSize*cap(th.frames)
	for i := range th.frames {
		s.weight += th.frames[i].allocated
		s.add(th.frames[i].function.Value())
	}
	inUse := max(th.top, th.frame.limit())
	for _, v := range th.stack[:inUse] {
		s.add(v)
	}
	clear(th.stack[inUse:])
}

// Builder builds a string at the script's expense.
type Builder struct {
	Thread *Thread
	text   strings.Builder
}

// Add appends text.
func (b *Builder) Add(text string) {
	b.Thread.Charge(8)
	b.Thread.Allocate(len(text))
	b.text.WriteString(text)
}

// AddByte appends one byte.
func (b *Builder) AddByte(c byte) { b.Add(string([]byte{c})) }

// Len is the length so far.
func (b *Builder) Len() int { return b.text.Len() }

// String returns what was built.
func (b *Builder) String() string { return b.text.String() }

// Value is String as a value.
func (b *Builder) Value() Value { return String(b.String()) }
