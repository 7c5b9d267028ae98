package vm

// Chunk is compiled code. It never changes.
type Chunk struct {
	name     string
	main     *proto
	size     int
	captures int
}

// Size is about the memory that the code takes.
func (c *Chunk) Size() int { return c.size }

// Function returns the chunk as a function whose globals are env.
func (c *Chunk) Function(env *Table) Value { return (&Function{proto: c.main, Env: env}).Value() }

// proto is the code of one function.
type proto struct {
	chunk     *Chunk
	code      []instruction
	constants []Value
	inner     []*proto
	// captures says where a new closure finds each of its cells: in a register of
	// the function that makes it or, if negative, in that function's cell ^i.
	captures []int32

	params, registers int
	variadic          bool

	// lines and names, which is in order of pc, are for error messages.
	lines []int32
	names []operandName
}

// operandName is what the source calls an operand of an instruction.
type operandName struct {
	pc, operand int32
	kind, text  string
}

const namedMethod = "method"

// instruction's operands are described at each opcode. R[i] is a register, and
// V[i] is that or, if i is negative, the constant ^i.
type instruction struct {
	op opcode
	// when is the outcome of its test on which a conditional jump goes to c.
	when    bool
	a, b, c int32
}

type opcode uint8

const (
	opMove opcode = iota // R[a] = V[b]

	opAdd // R[a] = V[b] + V[c], and so on
	opSubtract
	opMultiply
	opDivide
	opModulo
	opPower
	opNegate // R[a] = -V[b]; c is b again
	opNot    // R[a] = not V[b]
	opLength // R[a] = #V[b]
	opConcat // R[a] = R[b] .. … .. R[c]

	opNewCell    // R[a] = a cell that holds R[a]
	opGetCell    // R[a] = the cell R[b]
	opSetCell    // the cell R[a] = V[b]
	opGetUpvalue // R[a] = the closure's cell b
	opSetUpvalue // the closure's cell a = V[b]
	opGetGlobal  // R[a] = the global V[b]
	opSetGlobal  // the global V[a] = V[b]

	opIndex    // R[a] = V[b][V[c]]
	opStore    // V[a][V[b]] = V[c]
	opNewTable // R[a] = a table with room for b items and c other keys
	opFill     // R[a][c+1], … = the b values that follow R[a]

	opJump          // goes to c
	opJumpTrue      // tests V[a]
	opJumpEqual     // tests V[a] == V[b]
	opJumpLess      // tests V[a] < V[b]
	opJumpLessEqual // tests V[a] <= V[b]
	opLoop          // goes back to c
	opStartCount    // checks a loop's counter, limit and step at R[a], and takes a step back
	opCount         // takes a step; within the limit, R[a+3] = the counter, and it goes back to c
	opIterate       // unless R[a+3] is nil, R[a+2] = R[a+3], and it goes back to c

	opClosure  // R[a] = a closure of the inner function b
	opVararg   // R[a], … = b of the extra arguments
	opArgTable // R[a] = a table of the extra arguments
	opCall     // R[a], … = c results of R[a] called with the b values that follow it
	opTailCall // the same, in place of this call if R[a] is a closure
	opReturn   // returns b values from R[a] on
)
