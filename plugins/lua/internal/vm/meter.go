package vm

import (
	"errors"
	"runtime"
	"runtime/metrics"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"
)

// Work is counted in bytes allocated or scanned.
const (
	// StepCost is the charge for an instruction, or for handling one value.
	StepCost = 128

	watchEvery = 64 << 10
	weighEvery = 1 << 20
	heavyWork  = 1 << 30
)

// ErrMemory ends a script that outgrows its memory limit.
var ErrMemory = errors.New("not enough memory")

// meter enforces one run's limits, without a timer or another goroutine.
//
// Go cannot tell whose memory is whose, so a script is held to the growth of
// the whole heap, but only once it has worked enough to be the cause.
type meter struct {
	watch   func() error
	credit  int
	aborted error
	done    chan struct{} // nil until aborted, then closed

	limit     int64
	spent     int64
	weighedAt int64 // spent, when the heap was last read
	baseline  int64
	collected int64 // the heap's growth after the last forced collection
}

func (m *meter) reset(limit int64) {
	*m = meter{watch: m.watch, credit: watchEvery, limit: limit}
}

// Abort ends the run at its next step. No pcall catches that.
func (m *meter) Abort(cause error) {
	if m.aborted == nil {
		m.aborted, m.done = cause, make(chan struct{})
		close(m.done)
	}
}

// Aborted returns why the last run was ended from outside, or nil.
func (m *meter) Aborted() error { return m.aborted }

// Worn reports that the last run may have left large stacks behind.
func (m *meter) Worn() bool { return m.aborted != nil || m.spent > heavyWork }

// Allocated estimates the work of the run so far, in bytes.
func (m *meter) Allocated() int64 { return m.spent + int64(watchEvery-m.credit) }

// Charge accounts for n bytes that are about to be allocated or scanned, and
// raises an error if the script must end.
func Charge(L *lua.LState, n int) {
	m := Of(L)
	if m.credit -= n; m.credit < 0 {
		m.poll(int64(n))
		m.raiseIfAborted(L)
	}
}

func (m *meter) raiseIfAborted(L *lua.LState) {
	if m.aborted != nil {
		L.Error(lua.LString(m.aborted.Error()), 0)
	}
}

func (m *meter) poll(wanted int64) {
	m.spent, m.credit = m.Allocated(), watchEvery
	if err := m.watch(); err != nil {
		m.Abort(err)
	} else if m.spent-m.weighedAt >= weighEvery && !m.fits(wanted) {
		m.Abort(ErrMemory)
	}
}

func (m *meter) fits(wanted int64) bool {
	heap := heapSize()
	if m.weighedAt == 0 {
		m.baseline = heap
	}
	m.weighedAt = m.spent
	// The slack keeps a script that lives near its limit from collecting at every step.
	threshold := max(m.limit, m.collected+m.limit/8)
	if wanted > m.limit {
		return false
	}
	if m.spent < m.limit/16 || heap-m.baseline+wanted <= threshold {
		return true
	}
	runtime.GC()
	m.collected = heapSize() - m.baseline
	return m.collected+wanted <= m.limit
}

func heapSize() int64 {
	samples := [...]metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/stacks:bytes"},
	}
	metrics.Read(samples[:])
	return int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
}

// hook is a Machine as a context.Context. gopher-lua asks for Done before
// every instruction, which is its only way to count or interrupt them.
type hook Machine

func (h *hook) Done() <-chan struct{} {
	if h.credit -= StepCost; h.credit < 0 {
		h.poll(0)
	}
	return h.done
}

func (h *hook) Err() error                  { return h.aborted }
func (h *hook) Deadline() (time.Time, bool) { return time.Time{}, false }
func (h *hook) Value(any) any               { return nil }

// Builder builds a string at the script's expense.
type Builder struct {
	L    *lua.LState
	text strings.Builder
}

// Add appends text.
func (b *Builder) Add(text string) {
	Charge(b.L, len(text)+8)
	b.text.WriteString(text)
}

// AddByte appends one byte.
func (b *Builder) AddByte(c byte) {
	Charge(b.L, 8)
	b.text.WriteByte(c)
}

// Len is the length so far.
func (b *Builder) Len() int { return b.text.Len() }

// Value returns what was built.
func (b *Builder) Value() lua.LString { return lua.LString(b.text.String()) }
