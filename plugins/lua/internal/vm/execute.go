package vm

// execute runs closures until only floor frames are left, or the thread yields.
func (th *Thread) execute(floor int) {
	for len(th.frames) > floor && th.state != suspended {
		th.perform(th.runPlain())
	}
}

// runPlain runs the last frame's instructions for as long as they need no call,
// no memory and no error, and returns the first that may.
func (th *Thread) runPlain() *instruction {
	f := th.frame
	fn, registers := f.function, th.stack[f.base:]
	code, constants := fn.proto.code, fn.proto.constants
	value := func(i int32) *Value {
		if i < 0 {
			return &constants[^i]
		}
		return &registers[i]
	}
	for pc := f.pc; ; {
		in := &code[pc]
		pc++
		switch in.op {
		case opMove:
			registers[in.a] = *value(in.b)
			continue
		case opAdd:
			if b, c := value(in.b), value(in.c); b.isNumber() && c.isNumber() {
				registers[in.a] = Number(b.number + c.number)
				continue
			}
		case opSubtract, opMultiply, opDivide, opModulo, opPower, opNegate:
			if b, c := value(in.b), value(in.c); b.isNumber() && c.isNumber() {
				registers[in.a] = Number(calculate(in.op, b.number, c.number))
				continue
			}
		case opNot:
			registers[in.a] = Bool(!value(in.b).IsTrue())
			continue
		case opGetCell:
			registers[in.a] = registers[in.b].object.(*cell).value
			continue
		case opSetCell:
			registers[in.a].object.(*cell).value = *value(in.b)
			continue
		case opGetUpvalue:
			registers[in.a] = fn.cells[in.b].value
			continue
		case opSetUpvalue:
			fn.cells[in.a].value = *value(in.b)
			continue
		case opGetGlobal:
			if found := fn.Env.field(value(in.b).object.(*str)); !found.IsNil() {
				registers[in.a] = found
				continue
			}
		case opIndex:
			if t, key := value(in.b).AsTable(), value(in.c); t != nil && !key.isLongText() {
				if found := t.Get(*key); !found.IsNil() || t.Metatable == nil {
					registers[in.a] = found
					continue
				}
			}
		case opStore:
			if t := value(in.a).AsTable(); t != nil && t.Metatable == nil && !t.frozen {
				if item := t.item(*value(in.b)); item != nil {
					*item = *value(in.c)
					continue
				}
			}
		case opJump:
			pc = int(in.c)
			continue
		case opJumpTrue:
			pc = in.next(pc, value(in.a).IsTrue())
			continue
		case opJumpEqual, opJumpLess, opJumpLessEqual:
			if a, b := value(in.a), value(in.b); a.isNumber() && b.isNumber() {
				pc = in.next(pc, a.number == b.number && in.op != opJumpLess || a.number < b.number && in.op != opJumpEqual)
				continue
			}
		case opLoop, opCount, opIterate:
			if in.op != opLoop && !advance(in.op, registers[in.a:]) {
				continue
			}
			f.pc = pc
			th.Charge(instructionCost * (pc - int(in.c)))
			pc = int(in.c)
			continue
		}
		f.pc = pc
		return in
	}
}

// next returns where a conditional jump leads, given the outcome of its test.
func (in *instruction) next(pc int, outcome bool) int {
	if outcome == in.when {
		return int(in.c)
	}
	return pc
}

// advance prepares the next round of a for loop, and reports whether there is one.
func advance(op opcode, loop []Value) bool {
	if op == opIterate {
		loop[2] = loop[3]
		return !loop[3].IsNil()
	}
	limit, step := loop[1].number, loop[2].number
	counter := loop[0].number + step
	loop[0].number, loop[3] = counter, Number(counter)
	if step > 0 {
		return counter <= limit
	}
	return counter >= limit
}

func (th *Thread) register(i int32) *Value { return &th.stack[th.frame.base+int(i)] }

func (th *Thread) value(i int32) Value {
	if i < 0 {
		return th.frame.function.proto.constants[^i]
	}
	return *th.register(i)
}

// perform runs an instruction that may move the stack or change the frames.
func (th *Thread) perform(in *instruction) {
	f := th.frame
	at := f.base + int(in.a)
	switch in.op {
	case opCall:
		th.top = th.end(at+1, in.b)
		th.begin(at, int(in.c))
	case opTailCall:
		th.top = th.end(at+1, in.b)
		th.tailCall(at)
	case opReturn:
		th.finish(at, th.end(at, in.b)-at)
	case opVararg:
		th.place(at, int(in.b), f.base-f.extra, f.extra)
	case opStore:
		th.store(th.value(in.a), th.value(in.b), th.value(in.c), in.a)
	case opSetGlobal:
		th.store(f.function.Env.Value(), th.value(in.a), th.value(in.b), unnamed)
	case opFill:
		th.fill(th.stack[at].AsTable(), int(in.c), th.stack[at+1:th.end(at+1, in.b)])
		th.top = f.limit()
	case opJumpEqual:
		outcome := th.equal(th.value(in.a), th.value(in.b))
		th.frame.pc = in.next(th.frame.pc, outcome)
	case opJumpLess, opJumpLessEqual:
		outcome := th.ordered(th.value(in.a), th.value(in.b), in.op == opJumpLessEqual)
		th.frame.pc = in.next(th.frame.pc, outcome)
	case opStartCount:
		th.startCount(th.stack[at:])
	default:
		result := th.evaluate(in)
		th.stack[at] = result
	}
}

// end returns where a number of values end on the stack.
func (th *Thread) end(first int, count int32) int {
	if count == all {
		return th.top
	}
	return first + int(count)
}

func (th *Thread) evaluate(in *instruction) Value {
	f := th.frame
	switch in.op {
	case opIndex:
		return th.index(th.value(in.b), th.value(in.c), in.b)
	case opGetGlobal:
		return th.Index(f.function.Env.Value(), th.value(in.b))
	case opLength:
		return th.length(th.value(in.b), in.b)
	case opConcat:
		return th.concat(in.b, in.c)
	case opNewTable:
		return th.NewTable(int(in.b), int(in.c)).Value()
	case opNewCell:
		th.Allocate(cellSize)
		return Value{object: &cell{value: th.value(in.a)}}
	case opClosure:
		return th.closure(f.function.proto.inner[in.b]).Value()
	case opArgTable:
		t := th.NewTable(f.extra, 1)
		copy(t.array, th.stack[f.base-f.extra:])
		t.SetField(th, "n", Number(f.extra))
		return t.Value()
	}
	return th.arithmetic(in, th.value(in.b), th.value(in.c))
}

func (th *Thread) tailCall(at int) {
	fn := th.stack[at].AsFunction()
	if fn == nil {
		fn = th.callable(at)
	}
	if fn.native != nil {
		th.begin(at, all)
		return
	}
	th.checkMemory()
	f := th.frame
	th.top = f.at + copy(th.stack[f.at:], th.stack[at:th.top])
	*f = frame{function: fn, at: f.at, base: f.at + 1, wanted: f.wanted, tailCalls: f.tailCalls + 1}
	th.enter(fn.proto)
}

func (th *Thread) fill(t *Table, after int, values []Value) {
	if length := after + len(values); length > len(t.array) {
		t.resize(th, length, len(t.entries))
	}
	copy(t.array[after:], values)
}

func (th *Thread) startCount(loop []Value) {
	for i, role := range [...]string{"initial value", "limit", "step"} {
		n, ok := th.ToNumber(loop[i])
		if !ok {
			th.fail("'for' %s must be a number", role)
		}
		loop[i] = Number(n)
	}
	loop[0].number -= loop[2].number
}

func (th *Thread) closure(p *proto) *Function {
	th.Allocate(functionSize + 8*len(p.captures))
	maker := th.frame.function
	fn := &Function{proto: p, Env: maker.Env, cells: make([]*cell, len(p.captures))}
	for i, from := range p.captures {
		if from < 0 {
			fn.cells[i] = maker.cells[^from]
		} else {
			fn.cells[i] = th.register(from).object.(*cell)
		}
	}
	return fn
}
