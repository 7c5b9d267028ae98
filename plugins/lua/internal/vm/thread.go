package vm

import "slices"

const (
	maxCalls = 20000
	// maxDepth bounds the calls from Go into Lua, and so Go's own stack, whose overflow is fatal.
	maxDepth = 200

	// all stands for any number of arguments or results. They end at the stack's top.
	all = -1
)

// Thread is a stack of calls: the machine's main one, or a coroutine.
type Thread struct {
	*Machine
	stack []Value
	top   int
	// frames starts with one of no function, and frame is the last.
	frames []frame
	frame  *frame

	// nested counts this thread's calls from Go into Lua, across which it cannot yield.
	nested int32
	state  state
	mark   mark
}

// frame is one call.
type frame struct {
	function *Function
	// at is the function's place on the stack, and that of its results. A Native's arguments
	// and a closure's registers start at base. A variadic closure's extra arguments end there.
	at, base, extra int
	wanted          int
	pc              int
	tailCalls       int
	// allocated is what a Native has taken, and may hold where no weighing looks.
	allocated int
}

// limit is where a closure's registers end.
func (f *frame) limit() int {
	if f.function.proto == nil {
		return f.base
	}
	return f.base + f.function.proto.registers
}

func (m *Machine) newThread() *Thread {
	th := &Thread{Machine: m, frames: []frame{{function: &Function{native: func(*Thread) int { return 0 }}}}}
	th.frame = &th.frames[0]
	return th
}

// Value returns the thread as a value.
func (th *Thread) Value() Value { return Value{object: th} }

// reset lets go of all that the thread holds.
func (th *Thread) reset() {
	clear(th.stack)
	clear(th.frames[1:cap(th.frames)])
	if th.stack = th.stack[:0]; cap(th.stack) > maxIdleStack || cap(th.frames) > maxIdleStack {
		th.stack, th.frames = nil, slices.Clone(th.frames[:1])
	}
	th.unwind(1)
	th.top, th.nested, th.frame.allocated = 0, 0, 0
}

func (th *Thread) unwind(frames int) {
	th.frames = th.frames[:frames]
	th.frame = &th.frames[frames-1]
}

// reach makes the stack at least that long. It may move it.
func (th *Thread) reach(length int) {
	if length > len(th.stack) {
		th.grow(length)
	}
}

func (th *Thread) grow(length int) {
	before := cap(th.stack)
	th.stack = slices.Grow(th.stack, length-len(th.stack))[:length]
	th.held += int64(ValueSize * (cap(th.stack) - before))
}

// begin calls the value at a place of the stack with the arguments above it. A
// Native has returned or yielded by the end, and a closure is ready to execute.
func (th *Thread) begin(at, wanted int) {
	fn := th.stack[at].AsFunction()
	if fn == nil {
		fn = th.callable(at)
	}
	if len(th.frames) == cap(th.frames) {
		th.Allocate(frameSize * len(th.frames))
	}
	if len(th.frames) > maxCalls {
		th.fail("stack overflow")
	}
	th.held += stringSize // This pays for the small results of a Native.
	th.checkMemory()
	th.frames = append(th.frames, frame{function: fn, at: at, base: at + 1, wanted: wanted})
	th.frame = &th.frames[len(th.frames)-1]
	if fn.native == nil {
		th.enter(fn.proto)
		return
	}
	th.Charge(StepCost)
	if results := fn.native(th); th.state != suspended {
		th.finish(th.top-results, results)
	}
}

// enter sets up the registers of the closure whose frame is new.
func (th *Thread) enter(p *proto) {
	f := th.frame
	given := th.top - f.base
	if p.variadic {
		f.base, f.extra = th.top, max(0, given-p.params)
	}
	th.top = f.base + p.registers
	th.reach(th.top)
	if p.variadic {
		copy(th.stack[f.base:], th.stack[f.at+1:][:min(given, p.params)])
	}
	for i := given; i < p.params; i++ {
		th.stack[f.base+i] = Value{}
	}
	th.Charge(instructionCost * len(p.code))
}

// finish ends the last call, whose results are on the stack.
func (th *Thread) finish(first, count int) {
	at, wanted := th.frame.at, th.frame.wanted
	th.unwind(len(th.frames) - 1)
	th.place(at, wanted, first, count)
}

// place copies values within the stack, as many as are wanted, and sets its top.
func (th *Thread) place(at, wanted, first, count int) {
	if wanted == all {
		wanted, th.top = count, at+count
	} else {
		th.top = max(at+wanted, th.frame.limit())
	}
	th.reach(th.top)
	if wanted == 1 && count > 0 {
		th.stack[at] = th.stack[first]
		return
	}
	th.Charge(ValueSize * count)
	copied := copy(th.stack[at:at+wanted], th.stack[first:first+count])
	clear(th.stack[at+copied : at+wanted])
}

// callAt calls the value at a place of the stack to its end.
func (th *Thread) callAt(at, wanted int) {
	if th.depth++; th.depth >= maxDepth {
		th.fail("C stack overflow")
	}
	th.nested++
	floor := len(th.frames)
	th.begin(at, wanted)
	th.execute(floor)
	th.nested--
	th.depth--
}

// Call calls fn and returns its first result.
func (th *Thread) Call(fn Value, args ...Value) Value {
	at := th.top
	th.Push(fn)
	th.Return(args...)
	th.callAt(at, 1)
	th.top = at
	return th.stack[at]
}

// Try calls a Native's nth argument with those after it, and replaces them all with its results or its error.
func (th *Thread) Try(n int) (ok bool) {
	at, frames, depth, nested := th.frame.base+n-1, len(th.frames), th.depth, th.nested
	err := protect(func() { th.callAt(at, all) })
	if err == nil {
		return true
	}
	if th.aborted != nil {
		panic(err)
	}
	th.unwind(frames)
	th.top, th.depth, th.nested = at, depth, nested
	th.Push(err.value)
	return false
}
