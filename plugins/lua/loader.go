package lua

import (
	"strings"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

// instance is a library as loaded into one runner. Each runner runs a
// library's top level for itself, when it first calls one of its functions.
type instance struct {
	library   *library
	declared  []*function
	callbacks *vm.Table // by name
	// held is the memory of its last call, which its variables may have kept.
	held int64
}

// loader is the part of a runner that loads libraries.
type loader struct {
	// libraryEnv is every library's environment. It is empty, and inherits
	// from loadGlobals during a load and from the usual globals afterwards.
	libraryEnv, inheritance, loadGlobals *vm.Table

	loading   *instance
	instances map[*library]*instance
	prunedFor *catalog
}

func (r *runner) openLoader(th *vm.Thread) {
	api := r.commonAPI(th).Define(th, map[string]vm.Native{"register_function": r.register})
	r.loadGlobals = th.NewTable(0, 2)
	exposeAPI(th, r.loadGlobals, api)
	api.Metatable, r.loadGlobals.Metatable = r.machine.Globals.Metatable, r.machine.Globals.Metatable
	r.loadGlobals.Freeze()

	r.inheritance = tagged(th, "__index", th.Globals.Value()).AsTable()
	r.libraryEnv = th.NewTable(0, 0)
	r.libraryEnv.Metatable = r.inheritance
	r.libraryEnv.Freeze()
	r.instances = map[*library]*instance{}
}

// instantiate runs a library's top level.
func (r *runner) instantiate(th *vm.Thread, lib *library) *instance {
	r.loading = &instance{library: lib, callbacks: th.NewTable(0, 0)}
	th.Push(r.loading.callbacks.Value())
	r.inheritance.SetField(th, "__index", r.loadGlobals.Value())
	defer func() {
		r.loading = nil
		r.inheritance.SetField(th, "__index", th.Globals.Value())
	}()
	th.Call(lib.chunk.Function(r.libraryEnv))
	return r.loading
}

// callback returns a function's code in this runner.
func (r *runner) callback(th *vm.Thread, f *function) vm.Value {
	if current := r.plugin.catalog.Load(); current != r.prunedFor {
		r.prunedFor = current
		for lib := range r.instances {
			if current.libraries[lib.name] != lib {
				delete(r.instances, lib)
			}
		}
	}
	loaded := r.instances[f.library]
	if loaded == nil {
		loaded = r.instantiate(th, f.library)
		r.instances[f.library] = loaded
	}
	// The whole library counts as in use.
	th.Push(loaded.callbacks.Value())
	th.Inherit(loaded.held)
	r.called = loaded
	callback := loaded.callbacks.Field(f.name)
	if callback.IsNil() {
		refuse(th, "The library did not register this function when it was loaded again")
	}
	return callback
}

// register is redis.register_function.
func (r *runner) register(th *vm.Thread) int {
	if r.loading == nil {
		refuse(th, "server.register_function can only be called on FUNCTION LOAD command")
	}
	f := &function{library: r.loading.library}
	var callback *vm.Function
	switch th.Top() {
	case 1:
		callback = f.readNamed(th)
	case 2:
		f.name = wantString(th, th.Arg(1), "first argument to")
		callback = wantFunction(th, th.Arg(2), "second argument to")
	default:
		refuse(th, "wrong number of arguments to server.register_function")
	}
	if !isName(f.name) {
		refuse(th, "Function"+badName)
	}
	if !r.loading.callbacks.Field(f.name).IsNil() {
		refuse(th, "Function already exists in the library")
	}
	r.loading.callbacks.SetField(th, f.name, callback.Value())
	r.loading.declared = append(r.loading.declared, f)
	return 0
}

func (f *function) readNamed(th *vm.Thread) (callback *vm.Function) {
	named := th.Arg(1).AsTable()
	if named == nil {
		refuse(th, "calling server.register_function with a single argument is only applicable to Lua table (representing named arguments).")
	}
	hasName := false
	for key, value := range named.All {
		switch strings.ToLower(key.String()) {
		case "function_name":
			f.name, hasName = wantString(th, value, "function_name argument given to"), true
		case "description":
			f.description = new(wantString(th, value, "description argument given to"))
		case "callback":
			callback = wantFunction(th, value, "callback argument given to")
		case "flags":
			f.flags = wantFlags(th, value)
		default:
			refuse(th, "unknown argument given to server.register_function")
		}
	}
	if !hasName {
		refuse(th, "server.register_function must get a function name argument")
	}
	if callback == nil {
		refuse(th, "server.register_function must get a callback argument")
	}
	return callback
}

func wantString(th *vm.Thread, value vm.Value, role string) string {
	text, ok := value.ToString()
	if !ok {
		refuse(th, role+" server.register_function must be a string")
	}
	return text
}

func wantFunction(th *vm.Thread, value vm.Value, role string) *vm.Function {
	fn := value.AsFunction()
	if fn == nil {
		refuse(th, role+" server.register_function must be a function")
	}
	return fn
}

func wantFlags(th *vm.Thread, value vm.Value) (flags scriptFlags) {
	list := value.AsTable()
	if list == nil {
		refuse(th, "flags argument to server.register_function must be a table representing function flags")
	}
	for i := 1; !list.At(i).IsNil(); i++ {
		flag, ok := parseFlag(list.At(i).String())
		if !ok {
			refuse(th, "unknown flag given")
		}
		flags |= flag
	}
	return flags
}
