// Package vm compiles and runs untrusted Lua 5.1.
//
// It has read-only tables, and limits on time, memory and depth. Library
// functions take part in those: they call [Thread.Charge] before work whose size
// a script chooses, and [Thread.Allocate] before they take such memory.
//
// A [Chunk] may be shared by any number of machines. A [Machine] serves one
// goroutine at a time.
package vm

import "errors"

const (
	// StepCost is the charge for handling one value. Work is counted in bytes scanned.
	StepCost        = 128
	instructionCost = 32
	watchEvery      = 64 << 10

	// longText is the length from which the use of a string as a key is charged by itself.
	longText = 1 << 10

	// maxIdleStack bounds the stack and the frames that a machine keeps between runs.
	maxIdleStack = 256
)

// ErrMemory ends a script that outgrows its memory limit.
var ErrMemory = errors.New("not enough memory")

var errInterrupted = errors.New("the run has not returned")

// Machine is one Lua interpreter.
type Machine struct {
	// Globals is the environment of code that scripts load.
	Globals *Table
	// StringMetatable is shared by all strings.
	StringMetatable *Table

	main *Thread
	// depth counts the calls from Go into Lua that are under way.
	depth int

	watch   func() error
	credit  int
	aborted error
	memory
}

// Failure is an error that a script raised and did not catch.
type Failure struct {
	Value Value
	At    Position
}

// New returns a machine with empty globals. While a script runs, watch is
// called every few microseconds of work, and may end it with an error.
func New(watch func() error) *Machine {
	m := &Machine{Globals: &Table{}, watch: watch, memory: unlimited()}
	m.main = m.newThread()
	m.main.state = running
	return m
}

// Main is the main thread, for building libraries.
func (m *Machine) Main() *Thread { return m.main }

// Run calls body as a Native without arguments. The values that it
// reaches may take memoryLimit bytes.
func (m *Machine) Run(memoryLimit int64, body func(*Thread)) (failure *Failure) {
	th := m.main
	m.credit, m.aborted, m.held = watchEvery, nil, 0
	m.limitTo(memoryLimit)
	returned := false
	defer func() {
		if !returned {
			m.aborted = errInterrupted
		}
	}()
	if err := protect(func() { body(th) }); err != nil {
		failure = &Failure{Value: err.value, At: th.innermostPosition()}
	}
	returned = true
	m.depth = 0
	m.limitTo(noLimit)
	th.reset()
	return failure
}

// Aborted returns why the last run was ended from outside, or nil.
func (m *Machine) Aborted() error { return m.aborted }

// Abort ends the run. No pcall catches that.
func (th *Thread) Abort(cause error) {
	th.aborted = cause
	th.Throw(String(cause.Error()))
}

// Charge accounts for work, and raises an error if the script must end.
func (th *Thread) Charge(work int) {
	if th.credit -= work; th.credit < 0 {
		th.poll()
	}
}

// chargeText pays for hashing, comparing or searching a value, if that is a string.
func (th *Thread) chargeText(v Value) {
	if s, ok := v.object.(*str); ok {
		th.Charge(len(s.text) / 16)
	}
}

func (th *Thread) poll() {
	th.credit = watchEvery
	if err := th.watch(); err != nil {
		th.Abort(err)
	}
}
