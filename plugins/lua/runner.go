package lua

import (
	"errors"
	"fmt"
	"strings"
	"time"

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
	// accepted marks a load from the master or from a file, which this node's limits must not refuse.
	accepted bool

	started time.Time
	slow    *slowRun
	// called is the library whose function runs.
	called *instance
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
	body    func(*vm.Thread)
	// keysName and argsName are "KEYS" and "ARGV".
	keysName, argsName vm.Value
	loader

	invokeArgs [][]byte
	invokeText []byte
	answer     resp.Writer
}

func newRunner(p *plugin) *runner {
	r := &runner{plugin: p, keysName: vm.String("KEYS"), argsName: vm.String("ARGV")}
	r.body = r.perform
	r.machine = vm.New(r.watch)
	r.resets = []func(){stdlib.Open(r.machine), extlib.Open(r.machine)}
	th, globals := r.machine.Main(), r.machine.Globals
	exposeAPI(th, globals, r.runtimeAPI(th))
	globals.Metatable = strictMetatable(th)
	globals.Freeze()
	r.openLoader(th)
	return r
}

func exposeAPI(th *vm.Thread, globals, api *vm.Table) {
	globals.SetField(th, "redis", api.Value())
	globals.SetField(th, "server", api.Value())
}

// strictMetatable makes reading a missing name an error.
func strictMetatable(th *vm.Thread) *vm.Table {
	return th.Library(map[string]vm.Native{"__index": func(th *vm.Thread) int {
		th.Raise("Script attempted to access nonexistent global variable '%.128s'", th.StringArg(2))
		return 0
	}})
}

func (r *runner) run(j job) error {
	r.job, r.started = j, time.Now()
	r.answer.RESP3 = false
	for _, reset := range r.resets {
		reset()
	}
	defer r.finish()
	memoryLimit := r.plugin.memoryLimit.Get()
	if r.accepted {
		memoryLimit = highestMemoryLimit
	}
	failure := r.machine.Run(memoryLimit, r.body)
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
	if r.called != nil {
		r.called.held = r.machine.Held()
	}
	r.job = job{}
	r.exposeArgs(vm.Nil(), vm.Nil())
	if cap(r.invokeText) > maxKeptBuffer || cap(r.invokeArgs) > maxKeptBuffer/32 {
		r.invokeText, r.invokeArgs = nil, nil
	}
	if cap(r.answer.Bytes()) > maxKeptBuffer {
		r.answer.Reset(nil)
	}
}

func (r *runner) perform(th *vm.Thread) {
	var result vm.Value
	switch r.kind {
	case kindLoad:
		r.library.functions = r.instantiate(th, r.library).declared
		return
	case kindFunction:
		result = th.Call(r.callback(th, r.function), stringList(th, r.keys), stringList(th, r.args))
	case kindScript:
		r.exposeArgs(stringList(th, r.keys), stringList(th, r.args))
		result = th.Call(r.script.chunk.Function(th.Globals))
	}
	// The node counts an error only if it is the handler's.
	if result.AsTable().Field("err").Type() == "string" {
		r.returned = plugins.Error(errorMessage(result))
		return
	}
	replier{th, r.call.Reply(), r.answer.RESP3}.value(result, 0)
}

func (r *runner) exposeArgs(keys, args vm.Value) {
	r.machine.Globals.Set(r.machine.Main(), r.keysName, keys)
	r.machine.Globals.Set(r.machine.Main(), r.argsName, args)
}

// stringList lists copies of the items. Only short neighbours share an allocation, since one that a library keeps holds all of that.
func stringList(th *vm.Thread, items [][]byte) vm.Value {
	const sharedSize = 128
	left := 0
	for _, item := range items {
		left += len(item)
	}
	th.Inherit(int64(left))
	var text strings.Builder
	list := th.NewTable(len(items), 0)
	for i, item := range items {
		if text.Len()+len(item) > min(text.Cap(), sharedSize) {
			text.Reset()
			text.Grow(max(len(item), min(left, sharedSize)))
		}
		left -= len(item)
		text.Write(item)
		list.SetAt(th, i+1, vm.String(text.String()[text.Len()-len(item):]))
	}
	return list.Value()
}

// explain turns an uncaught Lua error into a reply.
func (r *runner) explain(failure *vm.Failure) error {
	message := errorMessage(failure.Value)
	if cause := r.machine.Aborted(); errors.Is(cause, plugins.ErrSlotMoving) || errors.Is(cause, plugins.ErrInterrupted) {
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

func errorMessage(value vm.Value) string {
	if t := value.AsTable(); t != nil {
		if message, ok := t.Field("err").ToString(); ok {
			return message
		}
		return "ERR unknown error"
	}
	return "ERR " + value.String()
}
