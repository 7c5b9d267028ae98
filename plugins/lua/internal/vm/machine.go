// Package vm runs untrusted Lua 5.1 on gopher-lua.
//
// It adds what gopher-lua lacks: read-only tables, sparse arrays, C Lua's
// conversions between numbers and strings, and limits on time, memory and
// depth. [Compile] routes the operations concerned through this package, and
// library functions must do the same: they reach tables through [Get], [Set]
// and [Next], and call [Charge] before work whose size a script chooses.
//
// A [Chunk] may be shared by any number of machines. A [Machine] serves one
// goroutine at a time.
package vm

import (
	"fmt"
	"runtime"

	lua "github.com/yuin/gopher-lua"
)

const (
	maxCallDepth = 20000
	// Nested threads multiply the depth of Go's stack, whose overflow is fatal.
	maxThreadCallDepth = 1000
	maxThreadDepth     = 200
	maxRegisters       = 1 << 18
)

// Machine is one Lua interpreter.
type Machine struct {
	meter

	// Globals is the environment of code that scripts load.
	Globals *lua.LTable

	main   *lua.LState
	frozen map[*lua.LTable]bool

	body      func(*lua.LState)
	runBody   *lua.LFunction
	callFirst *lua.LFunction
	failedAt  Position

	spareThreads []*lua.LState
	threadDepth  int
}

// Failure is an error that a script raised and did not catch.
type Failure struct {
	Value lua.LValue
	At    Position
}

// Position is a line of a chunk. It is zero if no Lua code was running.
type Position struct {
	Source string
	Line   int
}

// New returns a machine with empty globals. While a script runs, watch is
// called every few microseconds of work, and may end it with an error.
func New(watch func() error) *Machine {
	L := lua.NewState(lua.Options{
		SkipOpenLibs:        true,
		MinimizeStackMemory: true,
		CallStackSize:       maxCallDepth,
		RegistrySize:        256,
		RegistryGrowStep:    4096,
		RegistryMaxSize:     maxRegisters,
	})
	L.Options.CallStackSize = maxThreadCallDepth // New threads copy the options.
	m := &Machine{main: L, Globals: L.NewTable(), frozen: map[*lua.LTable]bool{}}
	m.watch = watch
	m.runBody = L.NewFunction(func(L *lua.LState) int {
		defer m.noteFailure(L)
		m.body(L)
		return 0
	})
	m.callFirst = L.NewFunction(func(L *lua.LState) int {
		defer m.noteFailure(L)
		L.Call(L.GetTop()-1, lua.MultRet)
		return L.GetTop()
	})
	L.SetContext((*hook)(m))
	m.installOperators()
	return m
}

// Of returns the machine that a thread belongs to.
func Of(L *lua.LState) *Machine { return (*Machine)(L.Context().(*hook)) }

// State is the main thread, for building libraries.
func (m *Machine) State() *lua.LState { return m.main }

// Run calls body, in which Lua errors may be raised, and lets the heap grow
// by at most memoryLimit bytes meanwhile.
func (m *Machine) Run(memoryLimit int64, body func(*lua.LState)) *Failure {
	m.reset(memoryLimit)
	m.body = body
	m.main.Push(m.runBody)
	err := m.main.PCall(0, 0, nil)
	if m.collected != 0 {
		runtime.GC() // Else this run's garbage would be added to the next one's allowance.
	}
	if err != nil {
		return &Failure{Value: errorValue(err), At: m.failedAt}
	}
	return nil
}

// Try calls the function at the bottom of L's stack with the rest as its
// arguments, and replaces them all with its results or its error.
//
// The call gets a thread of its own, because an error makes gopher-lua close
// every upvalue of its thread, also those of functions that live on.
func Try(L *lua.LState) (ok bool) {
	m := Of(L)
	m.Descend(L)
	defer m.Ascend()
	thread := m.takeThread()
	thread.Push(m.callFirst)
	L.XMoveTo(thread, L.GetTop())
	err := thread.PCall(thread.GetTop()-1, lua.MultRet, nil)
	thread.XMoveTo(L, thread.GetTop())
	m.spareThreads = append(m.spareThreads, thread)
	if err != nil {
		m.raiseIfAborted(L)
		L.Push(errorValue(err))
	}
	return err == nil
}

func (m *Machine) takeThread() *lua.LState {
	if last := len(m.spareThreads) - 1; last >= 0 {
		thread := m.spareThreads[last]
		m.spareThreads = m.spareThreads[:last]
		return thread
	}
	thread, _ := m.main.NewThread()
	m.Adopt(thread)
	return thread
}

// Adopt puts a new thread under the machine's limits.
func (m *Machine) Adopt(thread *lua.LState) { thread.SetContext((*hook)(m)) }

// Descend precedes running another thread, and Ascend follows it.
func (m *Machine) Descend(L *lua.LState) {
	if m.threadDepth >= maxThreadDepth {
		Raise(L, "C stack overflow")
	}
	m.threadDepth++
}

// Ascend undoes Descend.
func (m *Machine) Ascend() { m.threadDepth-- }

// noteFailure is deferred, and so sees the call stack as the error left it.
func (m *Machine) noteFailure(L *lua.LState) {
	cause := recover()
	if cause == nil {
		return
	}
	m.failedAt = Position{}
	for level := 0; level < 3 && m.failedAt.Line == 0; level++ {
		m.failedAt = position(L, level)
	}
	err, ok := cause.(*lua.ApiError)
	if !ok {
		// A full call stack is a plain panic. Raising it anew closes the upvalues.
		defer m.noteFailure(L)
		if cause == "lua callstack overflow" {
			cause = "stack overflow"
		}
		L.RaiseError("%v", cause)
	}
	// Otherwise PCall builds a trace, with a line for every tail call ever made.
	err.StackTrace = "omitted"
	panic(err)
}

func errorValue(err error) lua.LValue {
	return err.(*lua.ApiError).Object //nolint:errorlint // PCall returns no other type.
}

// FunctionAt returns the function that is level calls up the stack, or nil.
func FunctionAt(L *lua.LState, level int) *lua.LFunction {
	fn, _ := frameAt(L, level, "f")
	return fn
}

func frameAt(L *lua.LState, level int, what string) (*lua.LFunction, *lua.Debug) {
	frame, ok := L.GetStack(level)
	if !ok {
		return nil, frame
	}
	value, _ := L.GetInfo(what, frame, lua.LNil)
	fn, _ := value.(*lua.LFunction)
	return fn, frame
}

func position(L *lua.LState, level int) Position {
	fn, frame := frameAt(L, level, "fl")
	if fn == nil || fn.IsG {
		return Position{}
	}
	return Position{fn.Proto.SourceName, frame.CurrentLine}
}

// Where is the prefix that an error message gets from the given level.
func Where(L *lua.LState, level int) string {
	at := position(L, level)
	if at.Line == 0 {
		return ""
	}
	return fmt.Sprintf("%s:%d: ", at.Source, at.Line)
}

// Raise throws a message that starts with the caller's position.
func Raise(L *lua.LState, format string, args ...any) {
	L.Error(lua.LString(Where(L, 1)+fmt.Sprintf(format, args...)), 0)
}
