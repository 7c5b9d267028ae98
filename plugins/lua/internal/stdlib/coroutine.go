package stdlib

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

const (
	threadCost  = 8 << 10
	preludeName = "[coroutine]"

	// gopher-lua does not pad the results of yield to the number that its
	// caller wants, so they pass through a call that takes any number.
	prelude = `
		local yield = ...
		local function pass(...) return ... end
		return function(...) return pass(yield(...)) end`
)

// coroutines puts gopher-lua's coroutines under the machine's limits.
type coroutines struct {
	rawCreate, rawResume lua.LGFunction
	running              lua.LValue
}

func openCoroutine(m *vm.Machine) *lua.LTable {
	L := m.State()
	raw := vm.Call(L, L.NewFunction(lua.OpenCoroutine)).(*lua.LTable)
	c := &coroutines{
		rawCreate: raw.RawGetString("create").(*lua.LFunction).GFunction,
		rawResume: raw.RawGetString("resume").(*lua.LFunction).GFunction,
		running:   lua.LNil,
	}
	library := vm.Library(L, map[string]lua.LGFunction{
		"create": c.create, "resume": c.resume, "wrap": c.wrap,
		"status":  func(L *lua.LState) int { return vm.Return(L, lua.LString(c.status(L))) },
		"running": func(L *lua.LState) int { return vm.Return(L, c.running) },
	})
	chunk, err := vm.Compile(prelude, preludeName)
	if err != nil {
		panic(err)
	}
	library.RawSetString("yield", vm.Call(L, chunk.Function(m.Globals), raw.RawGetString("yield")))
	return library
}

func (c *coroutines) create(L *lua.LState) int {
	if fn, ok := L.Get(1).(*lua.LFunction); !ok || fn.IsG {
		vm.ArgError(L, 1, "Lua function expected")
	}
	vm.Charge(L, threadCost)
	c.rawCreate(L)
	vm.Of(L).Adopt(L.ToThread(-1))
	return 1
}

func (c *coroutines) status(L *lua.LState) string {
	thread := L.ToThread(1)
	switch {
	case thread == nil:
		vm.ArgError(L, 1, "coroutine expected")
	case thread.Dead:
		return "dead"
	case c.running == thread:
		return "running"
	case thread.Parent != nil:
		return "normal"
	}
	return "suspended"
}

func (c *coroutines) resume(L *lua.LState) int {
	if status := c.status(L); status != "suspended" {
		return vm.Return(L, lua.LFalse, lua.LString("cannot resume "+status+" coroutine"))
	}
	m, outer := vm.Of(L), c.running
	m.Descend(L)
	c.running = L.Get(1)
	defer func() {
		c.running = outer
		m.Ascend()
	}()
	return c.rawResume(L)
}

func (c *coroutines) wrap(L *lua.LState) int {
	c.create(L)
	thread := L.Get(-1)
	return vm.Return(L, L.NewFunction(func(L *lua.LState) int {
		L.Insert(thread, 1)
		results := c.resume(L)
		if L.Get(L.GetTop()-results+1) == lua.LFalse {
			if message, ok := L.Get(-1).(lua.LString); ok {
				vm.Raise(L, "%s", string(message))
			}
			L.Error(L.Get(-1), 0)
		}
		return results - 1
	}))
}
