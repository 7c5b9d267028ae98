package lua

import (
	"errors"
	"fmt"
	"strings"
	"time"

	glua "github.com/yuin/gopher-lua"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/lua/internal/extlib"
	"github.com/troupekv/troupe/plugins/lua/internal/stdlib"
	"github.com/troupekv/troupe/plugins/lua/internal/vm"
	"github.com/troupekv/troupe/transport/resp"
)

// maxKeptBuffer bounds the buffers that an idle runner holds on to.
const maxKeptBuffer = 64 << 10

type jobKind uint8

const (
	kindScript jobKind = iota
	kindFunction
	kindLoad
)

// job is one run of a script, of a function or of a library's top level.
type job struct {
	kind       jobKind
	name       string
	call       plugins.Call // nil for kindLoad
	keys, args [][]byte

	script   *script
	function *function
	library  *library
	// timeout, if set, ends a load early.
	timeout time.Duration

	started time.Time
	slow    *slowRun
	// crash is a panic of an invoked command, on its way past the interpreter.
	crash any
	// returned is the error that the script gave as its result.
	returned error
}

// runner is an interpreter with the server's API. It runs one job at a time.
type runner struct {
	job
	plugin  *plugin
	machine *vm.Machine
	resets  []func()
	body    func(*glua.LState)
	loader

	invokeArgs [][]byte
	invokeText []byte
	answer     resp.Writer
}

func newRunner(p *plugin) *runner {
	r := &runner{plugin: p}
	r.body = r.perform
	r.machine = vm.New(r.watch)
	r.resets = []func(){stdlib.Open(r.machine), extlib.Open(r.machine)}
	L, globals := r.machine.State(), r.machine.Globals
	exposeAPI(globals, r.runtimeAPI(L))
	globals.Metatable = strictMetatable(L)
	r.machine.Freeze(globals)
	r.openLoader(L)
	return r
}

func exposeAPI(globals, api *glua.LTable) {
	globals.RawSetString("redis", api)
	globals.RawSetString("server", api)
}

// strictMetatable makes reading a missing name an error.
func strictMetatable(L *glua.LState) *glua.LTable {
	return vm.Library(L, map[string]glua.LGFunction{"__index": func(L *glua.LState) int {
		vm.Raise(L, "Script attempted to access nonexistent global variable '%.128s'", vm.String(L, 2))
		return 0
	}})
}

func (r *runner) run(j job) error {
	r.job, r.started, r.returned = j, time.Now(), nil
	r.answer.RESP3 = false
	for _, reset := range r.resets {
		reset()
	}
	defer r.finish()
	failure := r.machine.Run(r.plugin.memoryLimit.Get(), r.body)
	if r.crash != nil {
		panic(r.crash) // The node decides whether it can go on.
	}
	if failure != nil {
		return r.explain(failure)
	}
	return r.returned
}

func (r *runner) finish() {
	if r.slow != nil {
		r.plugin.slow.remove(r.slow)
	}
	r.job = job{}
	r.machine.Globals.RawSetString("KEYS", glua.LNil)
	r.machine.Globals.RawSetString("ARGV", glua.LNil)
	if cap(r.invokeText) > maxKeptBuffer || cap(r.invokeArgs) > maxKeptBuffer/32 {
		r.invokeText, r.invokeArgs = nil, nil
	}
	if cap(r.answer.Bytes()) > maxKeptBuffer {
		r.answer.Reset(nil)
	}
}

func (r *runner) perform(L *glua.LState) {
	var result glua.LValue
	switch r.kind {
	case kindLoad:
		r.library.functions = r.instantiate(L, r.library).declared
		return
	case kindFunction:
		result = vm.Call(L, r.callback(L, r.function), stringList(L, r.keys), stringList(L, r.args))
	case kindScript:
		globals := r.machine.Globals
		globals.RawSetString("KEYS", stringList(L, r.keys))
		globals.RawSetString("ARGV", stringList(L, r.args))
		result = vm.Call(L, r.script.chunk.Function(globals))
	}
	// The node counts an error only if it is the handler's.
	if t, ok := result.(*glua.LTable); ok && t.RawGetString("err").Type() == glua.LTString {
		r.returned = plugins.Error(errorMessage(t))
		return
	}
	replier{L, r.call.Reply(), r.answer.RESP3}.value(result, 0)
}

// stringList copies the items into one allocation, and lists them.
func stringList(L *glua.LState, items [][]byte) *glua.LTable {
	size := 0
	for _, item := range items {
		size += len(item)
	}
	var text strings.Builder
	text.Grow(size)
	list := L.CreateTable(len(items), 0)
	for _, item := range items {
		text.Write(item)
		list.Append(glua.LString(text.String()[text.Len()-len(item):]))
	}
	return list
}

// explain turns an uncaught Lua error into a reply.
func (r *runner) explain(failure *vm.Failure) error {
	message := errorMessage(failure.Value)
	if cause := r.machine.Aborted(); errors.Is(cause, plugins.ErrSlotMoving) {
		return cause
	} else if cause != nil {
		message = plugins.ErrorText(cause)
		r.plugin.host.Logger().Warn("ended a script", "script", r.name, "reason", cause)
	}
	switch {
	case r.kind == kindLoad:
		message = "ERR Error registering functions: " + message
	case failure.At.Line > 0:
		message = fmt.Sprintf("%s script: %s, on @%s:%d.", message, r.name, failure.At.Source, failure.At.Line)
	}
	return plugins.Error(message)
}

func errorMessage(value glua.LValue) string {
	if t, ok := value.(*glua.LTable); ok {
		if message, ok := vm.ToString(t.RawGetString("err")); ok {
			return strings.TrimPrefix(message, "-")
		}
		return "ERR unknown error"
	}
	if message, ok := vm.ToString(value); ok {
		return "ERR " + message
	}
	return "ERR " + value.String()
}
