package vm

import (
	"slices"

	"github.com/troupekv/troupe/plugins/lua/internal/syntax"
)

// fillBatch is how many items of a constructor wait in registers.
const fillBatch = 50

// operand is where the value of an expression is: a register or a constant.
type operand struct {
	at int32
	// inCell tells that the register holds a cell. Like any variable of the
	// function, that is read only after the other operands have been evaluated.
	inCell bool
	source syntax.Expr
}

// direct returns an operand that needs no code, if e has one.
func (c *compiler) direct(e syntax.Expr) (operand, bool) {
	switch e := e.(type) {
	case syntax.Nil, syntax.Bool, syntax.Number, syntax.String:
		return operand{at: c.constant(e), source: e}, true
	case syntax.Local:
		register, own := c.variables[e.Variable]
		return operand{register, e.Captured, e}, own
	}
	return operand{}, false
}

func (c *compiler) operand(e syntax.Expr) operand {
	if o, ok := c.direct(e); ok {
		return o
	}
	return operand{at: c.push(e), source: e}
}

// ready returns an operand that an instruction can use.
func (c *compiler) ready(o operand) operand {
	if o.inCell {
		register := c.reserve(1)
		c.load(register, o)
		return operand{at: register, source: o.source}
	}
	return o
}

func (c *compiler) load(register int32, o operand) {
	if o.inCell {
		c.emit(opGetCell, register, o.at, 0)
	} else {
		c.move(register, o.at)
	}
}

func (c *compiler) move(to, from int32) {
	if to != from {
		c.emit(opMove, to, from, 0)
	}
}

// name records what the source calls operands of the last instruction.
func (c *compiler) name(operands ...operand) {
	for _, o := range operands {
		if kind, text := c.describe(o.source); kind != "" {
			c.names = append(c.names, operandName{c.here() - 1, o.at, kind, text})
		}
	}
}

func (c *compiler) describe(e syntax.Expr) (kind, text string) {
	switch e := e.(type) {
	case *syntax.Paren:
		return c.describe(e.Inner)
	case *syntax.Global:
		return "global", e.Name
	case syntax.Local:
		if _, own := c.variables[e.Variable]; own {
			return "local", e.Name
		}
		return "upvalue", e.Name
	case *syntax.Index:
		if key, ok := e.Key.(syntax.String); ok {
			return "field", string(key)
		}
		return "field", "?"
	}
	return "", ""
}

// push evaluates e into a new register, and returns that.
func (c *compiler) push(e syntax.Expr) int32 {
	register := c.reserve(1)
	c.evaluate(e, register)
	return register
}

// pushAll evaluates a call or "..." into as many new registers as values are wanted.
func (c *compiler) pushAll(e syntax.Expr, wanted int) {
	first := c.reserve(1)
	if e == (syntax.Vararg{}) {
		c.emit(opVararg, first, int32(wanted), 0)
	} else {
		c.chain(e, first, wanted)
	}
	c.free = first
	c.reserve(max(wanted, 0))
}

// pushList evaluates a list into new registers, and returns the number of values, or all.
func (c *compiler) pushList(list []syntax.Expr) int32 {
	for i, e := range list {
		if i == len(list)-1 && syntax.IsMultiple(e) {
			c.pushAll(e, all)
			return all
		}
		c.push(e)
	}
	return int32(len(list))
}

// pushExactly is pushList that drops values or adds nils.
func (c *compiler) pushExactly(list []syntax.Expr, count int) {
	end := c.free + int32(count)
	for i, e := range list {
		if i == len(list)-1 && syntax.IsMultiple(e) {
			c.pushAll(e, max(count-i, 0))
		} else {
			c.push(e)
		}
	}
	for c.free < end {
		c.push(syntax.Nil{})
	}
	c.free = end
}

// workplace returns the last register in use, after taking a new one unless
// that is result. A variable must keep its value until the new one is complete.
func (c *compiler) workplace(result int32) int32 {
	if result >= c.temporaries && result == c.free-1 {
		return result
	}
	return c.reserve(1)
}

// evaluate puts the one value of e in a register.
func (c *compiler) evaluate(e syntax.Expr, result int32) {
	if o, ok := c.direct(e); ok {
		c.load(result, o)
		return
	}
	free := c.free
	switch e := e.(type) {
	case syntax.Vararg:
		c.emit(opVararg, result, 1, 0)
	case syntax.Local:
		c.emit(opGetUpvalue, result, c.upvalue(e.Variable), 0)
	case *syntax.Global:
		c.line = e.Line
		c.emit(opGetGlobal, result, c.constant(syntax.String(e.Name)), 0)
	case *syntax.Paren:
		c.evaluate(e.Inner, result)
	case *syntax.Unary:
		o := c.ready(c.operand(e.Operand))
		c.line = e.Line
		c.emit(unaryOpcode(e.Op), result, o.at, o.at)
		c.name(o)
	case *syntax.Concat:
		c.concat(e, result)
	case *syntax.Table:
		c.move(result, c.constructor(e, c.workplace(result)))
	case *syntax.Function:
		c.inner = append(c.inner, compileFunction(e, c, c.chunk))
		c.emit(opClosure, result, int32(len(c.inner)-1), 0)
	default:
		c.chain(e, result, 1)
	}
	c.free = free
}

func unaryOpcode(op string) opcode {
	switch op {
	case "-":
		return opNegate
	case "not":
		return opNot
	}
	return opLength
}

func (c *compiler) concat(e *syntax.Concat, result int32) {
	var operands []operand
	for _, source := range e.Operands {
		operands = append(operands, operand{at: c.push(source), source: source})
	}
	c.line = e.Line
	c.emit(opConcat, result, operands[0].at, c.free-1)
	c.name(operands...)
}

func (c *compiler) constructor(e *syntax.Table, table int32) int32 {
	creation := c.emit(opNewTable, table, 0, 0)
	var items, others, filled int32
	fill := func(count int32) {
		c.emit(opFill, table, count, filled)
		filled, c.free = items, table+1
	}
	for i, field := range e.Fields {
		switch free := c.free; {
		case field.Key != nil:
			key, value := c.operand(field.Key), c.ready(c.operand(field.Value))
			c.line = field.Line
			c.emit(opStore, table, c.ready(key).at, value.at)
			others, c.free = others+1, free
		case i == len(e.Fields)-1 && syntax.IsMultiple(field.Value):
			c.pushAll(field.Value, all)
			fill(all)
		default:
			c.push(field.Value)
			if items++; items-filled == fillBatch {
				fill(fillBatch)
			}
		}
	}
	if items > filled {
		fill(items - filled)
	}
	c.code[creation].b, c.code[creation].c = items, others
	return table
}

// chain evaluates an index, a call or a binary operator. It takes no recursion along their left operands.
func (c *compiler) chain(e syntax.Expr, result int32, wanted int) {
	var links []syntax.Expr
	for ; syntax.Left(e) != nil; e = syntax.Left(e) {
		links = append(links, e)
	}
	work := c.workplace(result)
	left, ok := c.direct(e)
	if !ok {
		c.evaluate(e, work)
		left = operand{at: work, source: e}
	}
	for _, link := range slices.Backward(links[1:]) {
		c.link(link, left, work, work, 1)
		left, c.free = operand{at: work, source: link}, work+1
	}
	c.link(links[0], left, work, result, wanted)
}

// link applies one link of a chain to what is on its left.
func (c *compiler) link(e syntax.Expr, left operand, work, result int32, wanted int) {
	switch e := e.(type) {
	case *syntax.Index:
		key := c.ready(c.operand(e.Key))
		left, c.line = c.ready(left), e.Line
		c.emit(opIndex, result, left.at, key.at)
		c.name(left)
	case *syntax.Call:
		c.call(e, left, work, wanted)
		c.move(result, work)
	case *syntax.Binary:
		c.binary(e, left, work, result)
	}
}

func (c *compiler) call(e *syntax.Call, callee operand, at int32, wanted int) {
	if e.Method == "" {
		c.load(at, callee)
	} else {
		self := c.reserve(1)
		c.load(self, callee)
		c.line = e.Line
		c.emit(opIndex, at, self, c.constant(syntax.String(e.Method)))
		c.name(operand{at: self, source: callee.source})
	}
	count := c.pushList(e.Args)
	if count != all {
		count = c.free - at - 1
	}
	c.line = e.Line
	if pc := c.emit(opCall, at, count, int32(wanted)); e.Method != "" {
		c.names = append(c.names, operandName{int32(pc), at, namedMethod, e.Method})
	} else {
		c.name(operand{at: at, source: callee.source})
	}
}

func isLogical(op string) bool { return op == "and" || op == "or" }

func arithmeticOpcode(op string) (code opcode, ok bool) {
	i := slices.Index([]string{"+", "-", "*", "/", "%", "^"}, op)
	return opAdd + opcode(i), i >= 0
}

func (c *compiler) binary(e *syntax.Binary, left operand, work, result int32) {
	if op, ok := arithmeticOpcode(e.Op); ok {
		right := c.ready(c.operand(e.Right))
		left, c.line = c.ready(left), e.Line
		c.emit(op, result, left.at, right.at)
		c.name(left, right)
		return
	}
	if isLogical(e.Op) {
		c.load(work, left)
		decided := c.test(opJumpTrue, work, 0, e.Op == "or")
		c.evaluate(e.Right, work)
		c.land(decided)
		c.move(result, work)
		return
	}
	holds := c.compare(e, left, true)
	c.move(result, c.constant(syntax.Bool(false)))
	done := c.emit(opJump, 0, 0, 0)
	c.land(holds)
	c.move(result, c.constant(syntax.Bool(true)))
	c.land(done)
}

// test emits a conditional jump.
func (c *compiler) test(op opcode, a, b int32, when bool) int {
	jump := c.emit(op, a, b, 0)
	c.code[jump].when = when
	return jump
}

func (c *compiler) compare(e *syntax.Binary, left operand, when bool) (jump int) {
	b := c.ready(c.operand(e.Right)).at
	a := c.ready(left).at
	if c.line = e.Line; e.Op[0] == '>' {
		a, b = b, a
	}
	switch e.Op {
	case "<", ">":
		return c.test(opJumpLess, a, b, when)
	case "<=", ">=":
		return c.test(opJumpLessEqual, a, b, when)
	}
	return c.test(opJumpEqual, a, b, when == (e.Op == "=="))
}

// jumpIf returns the jumps that are taken if e is true, or if it is false.
func (c *compiler) jumpIf(e syntax.Expr, when bool) []int {
	defer func(free int32) { c.free = free }(c.free)
	switch e := e.(type) {
	case *syntax.Paren:
		return c.jumpIf(e.Inner, when)
	case *syntax.Unary:
		if e.Op == "not" {
			return c.jumpIf(e.Operand, !when)
		}
	case *syntax.Binary:
		if isLogical(e.Op) {
			return c.jumpIfLogical(e, when)
		}
		if _, arithmetic := arithmeticOpcode(e.Op); !arithmetic {
			return []int{c.compare(e, c.operand(e.Left), when)}
		}
	}
	return []int{c.test(opJumpTrue, c.ready(c.operand(e)).at, 0, when)}
}

func (c *compiler) jumpIfLogical(e *syntax.Binary, when bool) []int {
	var earlier []syntax.Expr
	rest := e.Left
	for link, ok := rest.(*syntax.Binary); ok && link.Op == e.Op; link, ok = rest.(*syntax.Binary) {
		earlier, rest = append(earlier, link.Right), link.Left
	}
	decisive := e.Op == "or"
	var decided []int
	for _, operand := range slices.Backward(append(earlier, rest)) {
		decided = append(decided, c.jumpIf(operand, decisive)...)
	}
	jumps := c.jumpIf(e.Right, when)
	if when == decisive {
		return append(decided, jumps...)
	}
	c.land(decided...)
	return jumps
}
