package vm

import (
	"cmp"
	"fmt"
	"slices"
)

// thrown is the panic that carries a Lua error.
type thrown struct{ value Value }

// protect returns the Lua error that ends body, or nil. The frames stay as the error left them.
func protect(body func()) (err *thrown) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *thrown:
			err = cause
		default:
			panic(cause)
		}
	}()
	body()
	return nil
}

// Position is a line of a chunk. It is zero if no Lua code was running.
type Position struct {
	Source string
	Line   int
}

func (f *frame) position() Position {
	if f == nil || f.function.native != nil {
		return Position{}
	}
	p := f.function.proto
	return Position{p.chunk.name, int(p.lines[max(f.pc-1, 0)])}
}

func (th *Thread) innermostPosition() (at Position) {
	for i := len(th.frames) - 1; i > 0 && at.Line == 0; i-- {
		at = th.frames[i].position()
	}
	return at
}

// frameAt returns the call that is level calls up the stack. It is nil if a tail call has replaced it.
func (th *Thread) frameAt(level int) (f *frame, exists bool) {
	for i := len(th.frames) - 1; i > 0 && level >= 0; i-- {
		if level == 0 {
			return &th.frames[i], true
		}
		if level -= 1 + th.frames[i].tailCalls; level < 0 {
			return nil, true
		}
	}
	return nil, false
}

// FunctionAt returns the function that is level calls up the stack. It is nil if a tail call has replaced it.
func (th *Thread) FunctionAt(level int) (fn *Function, exists bool) {
	f, exists := th.frameAt(level)
	if f == nil {
		return nil, exists
	}
	return f.function, true
}

// Where is the prefix that an error message gets from the given level.
func (th *Thread) Where(level int) string {
	f, _ := th.frameAt(level)
	if at := f.position(); at.Line > 0 {
		return fmt.Sprintf("%s:%d: ", at.Source, at.Line)
	}
	return ""
}

// Throw raises an error.
func (th *Thread) Throw(value Value) { panic(&thrown{value}) }

// Raise throws a Native's message, which starts with its caller's position.
func (th *Thread) Raise(format string, args ...any) {
	th.Throw(th.NewString(th.Where(1) + fmt.Sprintf(format, args...)))
}

// fail throws a message of the machine's own, which starts with the running function's position.
func (th *Thread) fail(format string, args ...any) {
	message := th.Where(0) + fmt.Sprintf(format, args...)
	th.held += int64(len(message))
	th.Throw(String(message))
}

// nameOf returns what the source calls an operand of the frame's running instruction, or nil.
func (f *frame) nameOf(operand int32) *operandName {
	if f == nil || f.function.native != nil {
		return nil
	}
	names, pc := f.function.proto.names, int32(f.pc-1)
	i, _ := slices.BinarySearchFunc(names, pc, func(name operandName, pc int32) int { return cmp.Compare(name.pc, pc) })
	for ; i < len(names) && names[i].pc == pc; i++ {
		if names[i].operand == operand {
			return &names[i]
		}
	}
	return nil
}

// misuse reports that an operation does not apply to a value, which may be an operand.
func (th *Thread) misuse(operation string, value Value, operand int32) {
	if name := th.frame.nameOf(operand); name != nil {
		th.fail("attempt to %s %s '%s' (a %s value)", operation, name.kind, name.text, value.Type())
	}
	th.fail("attempt to %s a %s value", operation, value.Type())
}

// ArgError raises an error about the running Native's nth argument.
func (th *Thread) ArgError(n int, problem string) {
	called := "?"
	if caller, _ := th.frameAt(1); caller != nil {
		if name := caller.nameOf(int32(th.frame.at - caller.base)); name != nil {
			if called = name.text; name.kind == namedMethod {
				n--
			}
			if n == 0 && name.kind == namedMethod {
				th.Raise("calling '%s' on bad self (%s)", called, problem)
			}
		}
	}
	th.Raise("bad argument #%d to '%s' (%s)", n, called, problem)
}

// TypeError raises an error about the type of the nth argument.
func (th *Thread) TypeError(n int, want string) {
	got := "no value"
	if n <= th.Top() {
		got = th.Arg(n).Type()
	}
	th.ArgError(n, want+" expected, got "+got)
}
