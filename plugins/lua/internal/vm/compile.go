package vm

import (
	"fmt"
	"math"
	"slices"

	"github.com/troupekv/troupe/plugins/lua/internal/syntax"
)

const (
	maxSource = 4 << 20
	// maxCaptures bounds the upvalues of all of a chunk's functions. Each function
	// between a variable and its use has one, so they can far outnumber the source's bytes.
	maxCaptures = 1 << 19
)

// Compile turns source text into code. Error messages, its own and the code's, start with name.
func Compile(source, name string) (*Chunk, error) {
	if len(source) > maxSource {
		return nil, fmt.Errorf("%s: the source is longer than %d bytes", name, maxSource)
	}
	tree, err := syntax.Parse(source)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", name, err)
	}
	chunk := &Chunk{name: name}
	if chunk.main = compileFunction(tree, nil, chunk); chunk.captures > maxCaptures {
		return nil, fmt.Errorf("%s: the functions have more than %d upvalues", name, maxCaptures)
	}
	return chunk, nil
}

// compiler makes the code of one function. Its registers are a stack: first the
// variables in scope, and above them the temporaries of the present statement.
type compiler struct {
	*proto
	outer *compiler

	// variables holds the registers of the function's own, and upvalues the cells of others'.
	variables, upvalues map[*syntax.Variable]int32
	constantsByKey      map[constantKey]int32

	// temporaries is the first register of those, and free the first that is not in use.
	temporaries, free int32
	line              int
	// breaks lists the jumps out of the innermost loop.
	breaks []int
}

// constantKey tells 0 from -0, which as a literal would be equal.
type constantKey struct {
	literal syntax.Expr
	minus   bool
}

func compileFunction(source *syntax.Function, outer *compiler, chunk *Chunk) *proto {
	c := &compiler{
		proto: &proto{chunk: chunk, params: len(source.Params), variadic: source.Variadic}, outer: outer, line: max(source.Line, 1),
		variables: map[*syntax.Variable]int32{}, upvalues: map[*syntax.Variable]int32{}, constantsByKey: map[constantKey]int32{},
	}
	c.declare(c.reserve(len(source.Params)), source.Params...)
	if arg := source.Arg; arg != nil && arg.Used {
		if source.UsesVararg {
			c.push(syntax.Nil{})
		} else {
			c.emit(opArgTable, c.reserve(1), 0, 0)
		}
		c.declare(c.free-1, arg)
	}
	c.block(source.Body)
	c.emit(opReturn, 0, 0, 0)

	const protoSize, instructionSize, nameSize = 208, 20, 48
	c.code, c.lines, c.names = slices.Clone(c.code), slices.Clone(c.lines), slices.Clone(c.names)
	chunk.size += protoSize + instructionSize*len(c.code) + nameSize*len(c.names) + ValueSize*len(c.constants) + 4*len(c.captures)
	return c.proto
}

// emit adds an instruction and returns its position.
func (c *compiler) emit(op opcode, a, b, third int32) int {
	c.code, c.lines = append(c.code, instruction{op: op, a: a, b: b, c: third}), append(c.lines, int32(c.line))
	return len(c.code) - 1
}

func (c *compiler) here() int32 { return int32(len(c.code)) }

// land makes jumps lead to the next instruction.
func (c *compiler) land(jumps ...int) {
	for _, jump := range jumps {
		c.code[jump].c = c.here()
	}
}

// reserve takes some registers and returns the first.
func (c *compiler) reserve(count int) int32 {
	first := c.free
	c.free += int32(count)
	c.registers = max(c.registers, int(c.free))
	return first
}

// constant returns the operand for a literal.
func (c *compiler) constant(literal syntax.Expr) int32 {
	n, _ := literal.(syntax.Number)
	key := constantKey{literal, math.Signbit(float64(n))}
	if at, known := c.constantsByKey[key]; known {
		return at
	}
	var value Value
	switch literal := literal.(type) {
	case syntax.Bool:
		value = Bool(bool(literal))
	case syntax.Number:
		value = Number(literal)
	case syntax.String:
		value = Value{object: constant(string(literal))}
		c.chunk.size += stringSize + len(literal)
	}
	c.constantsByKey[key], c.constants = ^int32(len(c.constants)), append(c.constants, value)
	return c.constantsByKey[key]
}

// declare makes variables of the values in the registers from first on.
func (c *compiler) declare(first int32, variables ...*syntax.Variable) {
	for i, v := range variables {
		if c.variables[v] = first + int32(i); v.Captured {
			c.emit(opNewCell, c.variables[v], 0, 0)
		}
	}
}

// upvalue returns the number of the closure's cell for another function's variable.
func (c *compiler) upvalue(v *syntax.Variable) int32 {
	if _, known := c.upvalues[v]; !known && c.chunk.captures <= maxCaptures {
		c.chunk.captures++
		from, own := c.outer.variables[v]
		if !own {
			from = ^c.outer.upvalue(v)
		}
		c.upvalues[v], c.captures = int32(len(c.captures)), append(c.captures, from)
	}
	return c.upvalues[v]
}

func (c *compiler) block(body []syntax.Stmt) {
	outer := c.free
	c.statements(body)
	c.temporaries, c.free = outer, outer
}

func (c *compiler) statements(body []syntax.Stmt) {
	for _, s := range body {
		first := c.free
		c.temporaries = first
		c.free = first + int32(c.statement(s))
	}
	c.temporaries = c.free
}

// statement returns the number of variables that it has added to the scope.
func (c *compiler) statement(s syntax.Stmt) (declared int) {
	switch first := c.free; s := s.(type) {
	case *syntax.Declare:
		c.pushExactly(s.Values, len(s.Variables))
		c.declare(first, s.Variables...)
		return len(s.Variables)
	case *syntax.DeclareFunction:
		c.declare(c.push(syntax.Nil{}), s.Variable)
		c.assignOne(syntax.Local{Variable: s.Variable}, s.Function, s.Function.Line)
		return 1
	case *syntax.Call:
		c.pushAll(s, 0)
	case *syntax.Assign:
		c.assign(s)
	case *syntax.Do:
		c.block(s.Body)
	case *syntax.If:
		c.conditional(s)
	case *syntax.Return:
		c.leave(s.Values)
	case syntax.Break:
		c.breaks = append(c.breaks, c.emit(opJump, 0, 0, 0))
	default:
		outer := c.breaks
		c.breaks = nil
		c.loop(s)
		c.land(c.breaks...)
		c.breaks = outer
	}
	return 0
}

// target is the left side of an assignment, with the operands that it has.
type target struct {
	syntax.Expr
	object, key operand
}

func (c *compiler) target(e syntax.Expr, evaluate func(syntax.Expr) operand) target {
	if index, ok := e.(*syntax.Index); ok {
		return target{e, evaluate(index.Object), evaluate(index.Key)}
	}
	return target{Expr: e}
}

func (c *compiler) assign(s *syntax.Assign) {
	if len(s.Targets) == 1 && len(s.Values) == 1 {
		c.assignOne(s.Targets[0], s.Values[0], s.Line)
		return
	}
	// Targets are stored from right to left, so one needs a copy of a variable that is assigned to its right.
	rightmost := map[syntax.Expr]int{}
	for i, e := range s.Targets {
		rightmost[e] = i
	}
	var targets []target
	for i, e := range s.Targets {
		targets = append(targets, c.target(e, func(part syntax.Expr) operand {
			if rightmost[part] > i {
				return operand{at: c.push(part), source: part}
			}
			return c.operand(part)
		}))
	}
	first := c.free
	c.pushExactly(s.Values, len(targets))
	c.line = s.Line
	for i, t := range slices.Backward(targets) {
		c.store(t, first+int32(i))
	}
}

func (c *compiler) assignOne(left, right syntax.Expr, line int) {
	if local, ok := left.(syntax.Local); ok && !local.Captured {
		c.evaluate(right, c.variables[local.Variable])
		return
	}
	t := c.target(left, c.operand)
	value := c.ready(c.operand(right))
	c.line = line
	c.store(t, value.at)
}

func (c *compiler) store(t target, value int32) {
	switch e := t.Expr.(type) {
	case *syntax.Global:
		c.emit(opSetGlobal, c.constant(syntax.String(e.Name)), value, 0)
	case *syntax.Index:
		object := c.ready(t.object)
		c.emit(opStore, object.at, c.ready(t.key).at, value)
		c.name(object)
	case syntax.Local:
		if register, own := c.variables[e.Variable]; !own {
			c.emit(opSetUpvalue, c.upvalue(e.Variable), value, 0)
		} else if e.Captured {
			c.emit(opSetCell, register, value, 0)
		} else {
			c.move(register, value)
		}
	}
}

func (c *compiler) conditional(s *syntax.If) {
	var exits []int
	for i, branch := range s.Branches {
		skips := c.jumpIf(branch.Condition, false)
		if c.block(branch.Body); i < len(s.Branches)-1 || s.Else != nil {
			exits = append(exits, c.emit(opJump, 0, 0, 0))
		}
		c.land(skips...)
	}
	c.block(s.Else)
	c.land(exits...)
}

func (c *compiler) loop(s syntax.Stmt) {
	switch start, first := c.here(), c.free; s := s.(type) {
	case *syntax.While:
		c.breaks = c.jumpIf(s.Condition, false)
		c.block(s.Body)
		c.line = s.Line
		c.emit(opLoop, 0, 0, start)
	case *syntax.Repeat:
		c.statements(s.Body)
		c.breaks = append(c.breaks, c.jumpIf(s.Condition, true)...)
		c.line = s.Line
		c.emit(opLoop, 0, 0, start)
	case *syntax.NumericFor:
		c.pushExactly([]syntax.Expr{s.Start, s.Limit, s.Step}, 3)
		c.line = s.DoLine
		c.emit(opStartCount, first, 0, 0)
		c.emit(opCount, first, 0, c.forBody(s.Body, s.Line, s.Variable))
	case *syntax.GenericFor:
		c.pushExactly(s.Values, 3)
		body := c.forBody(s.Body, s.Line, s.Variables...)
		call := c.reserve(3)
		for i := range int32(3) {
			c.move(call+i, first+i)
		}
		c.emit(opCall, call, 2, int32(len(s.Variables)))
		c.emit(opIterate, first, 0, body)
	}
}

// forBody returns where the body starts. The loop is entered at what follows it.
func (c *compiler) forBody(body []syntax.Stmt, line int, variables ...*syntax.Variable) (start int32) {
	entry := c.emit(opJump, 0, 0, 0)
	start = c.here()
	first := c.reserve(len(variables))
	c.declare(first, variables...)
	c.block(body)
	c.land(entry)
	c.free, c.line = first, line
	return start
}

func (c *compiler) leave(values []syntax.Expr) {
	first := c.free
	count := c.pushList(values)
	if last := len(c.code) - 1; len(values) == 1 && count == all && c.code[last].op == opCall {
		c.code[last].op = opTailCall
	}
	c.emit(opReturn, first, count, 0)
}
