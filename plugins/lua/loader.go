package lua

import (
	"strings"

	glua "github.com/yuin/gopher-lua"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

// instance is a library as loaded into one runner. Each runner runs a
// library's top level for itself, when it first calls one of its functions.
type instance struct {
	library   *library
	declared  []*function
	callbacks map[string]*glua.LFunction
}

// loader is the part of a runner that loads libraries.
type loader struct {
	// libraryEnv is every library's environment. It is empty, and inherits
	// from loadGlobals during a load and from the usual globals afterwards.
	libraryEnv, inheritance, loadGlobals *glua.LTable

	loading   *instance
	instances map[*library]*instance
	prunedFor *catalog
}

func (r *runner) openLoader(L *glua.LState) {
	api := L.SetFuncs(r.commonAPI(L), map[string]glua.LGFunction{"register_function": r.register})
	r.loadGlobals = L.CreateTable(0, 2)
	exposeAPI(r.loadGlobals, api)
	api.Metatable, r.loadGlobals.Metatable = r.machine.Globals.Metatable, r.machine.Globals.Metatable
	r.machine.Freeze(r.loadGlobals)

	r.inheritance = tagged(L, "__index", r.machine.Globals)
	r.libraryEnv = L.CreateTable(0, 0)
	r.libraryEnv.Metatable = r.inheritance
	r.machine.Freeze(r.libraryEnv)
	r.instances = map[*library]*instance{}
}

// instantiate runs a library's top level.
func (r *runner) instantiate(L *glua.LState, lib *library) *instance {
	r.loading = &instance{library: lib, callbacks: map[string]*glua.LFunction{}}
	r.inheritance.RawSetString("__index", r.loadGlobals)
	defer func() {
		r.loading = nil
		r.inheritance.RawSetString("__index", r.machine.Globals)
	}()
	vm.Call(L, lib.chunk.Function(r.libraryEnv))
	return r.loading
}

// callback returns a function's code in this runner.
func (r *runner) callback(L *glua.LState, f *function) glua.LValue {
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
		loaded = r.instantiate(L, f.library)
		r.instances[f.library] = loaded
	}
	callback := loaded.callbacks[f.name]
	if callback == nil {
		refuse(L, "The library did not register this function when it was loaded again")
	}
	return callback
}

// register is redis.register_function.
func (r *runner) register(L *glua.LState) int {
	if r.loading == nil {
		refuse(L, "server.register_function can only be called on FUNCTION LOAD command")
	}
	f := &function{library: r.loading.library}
	var callback *glua.LFunction
	switch L.GetTop() {
	case 1:
		callback = f.readNamed(L)
	case 2:
		f.name = wantString(L, L.Get(1), "first argument to")
		callback = wantFunction(L, L.Get(2), "second argument to")
	default:
		refuse(L, "wrong number of arguments to server.register_function")
	}
	if !isName(f.name) {
		refuse(L, badName)
	}
	if r.loading.callbacks[f.name] != nil {
		refuse(L, "Function already exists in the library")
	}
	r.loading.callbacks[f.name] = callback
	r.loading.declared = append(r.loading.declared, f)
	return 0
}

func (f *function) readNamed(L *glua.LState) (callback *glua.LFunction) {
	named, ok := L.Get(1).(*glua.LTable)
	if !ok {
		refuse(L, "calling server.register_function with a single argument is only applicable to Lua table (representing named arguments).")
	}
	hasName := false
	for key, value := range vm.Entries(named) {
		switch strings.ToLower(key.String()) {
		case "function_name":
			f.name, hasName = wantString(L, value, "function_name argument given to"), true
		case "description":
			f.description = new(wantString(L, value, "description argument given to"))
		case "callback":
			callback = wantFunction(L, value, "callback argument given to")
		case "flags":
			f.flags = wantFlags(L, value)
		default:
			refuse(L, "unknown argument given to server.register_function")
		}
	}
	if !hasName {
		refuse(L, "server.register_function must get a function name argument")
	}
	if callback == nil {
		refuse(L, "server.register_function must get a callback argument")
	}
	return callback
}

func wantString(L *glua.LState, value glua.LValue, role string) string {
	text, ok := vm.ToString(value)
	if !ok {
		refuse(L, role+" server.register_function must be a string")
	}
	return text
}

func wantFunction(L *glua.LState, value glua.LValue, role string) *glua.LFunction {
	fn, ok := value.(*glua.LFunction)
	if !ok {
		refuse(L, role+" server.register_function must be a function")
	}
	return fn
}

func wantFlags(L *glua.LState, value glua.LValue) (flags scriptFlags) {
	list, ok := value.(*glua.LTable)
	if !ok {
		refuse(L, "flags argument to server.register_function must be a table representing function flags")
	}
	for i := 1; vm.At(list, i) != glua.LNil; i++ {
		flag, ok := parseFlag(vm.At(list, i).String())
		if !ok {
			refuse(L, "unknown flag given")
		}
		flags |= flag
	}
	return flags
}
