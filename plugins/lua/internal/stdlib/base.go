// Package stdlib is the part of Lua 5.1's standard library that scripts may
// use. Nothing in it reaches a file, a process or the network.
//
// gopher-lua's own library is not used, because it differs from C Lua in
// conversions, formats and patterns, and can be neither limited nor interrupted.
package stdlib

import (
	"runtime/metrics"
	"strconv"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

// maxResults is how many values C Lua lets a library function return.
const maxResults = 8000

// Open adds the library to a machine's globals. Call reset before each script.
func Open(m *vm.Machine) (reset func()) {
	L := m.State()
	nextFunction, step := L.NewFunction(next), L.NewFunction(nextIndex)
	L.SetFuncs(m.Globals, map[string]lua.LGFunction{
		"assert": assert, "error": throw, "pcall": pcall, "xpcall": xpcall,
		"getmetatable": getMetatable, "setmetatable": setMetatable, "getfenv": getEnv, "setfenv": setEnv,
		"load": load, "loadstring": loadString, "collectgarbage": collectGarbage, "gcinfo": heapKilobytes,
		"select": selectArgs, "unpack": unpack, "tonumber": toNumber, "tostring": toString, "rawset": rawSet,
		"type":     typeNamer(),
		"rawget":   func(L *lua.LState) int { return vm.Return(L, vm.Get(vm.Table(L, 1), vm.Any(L, 2))) },
		"rawequal": func(L *lua.LState) int { return vm.Return(L, lua.LBool(vm.Any(L, 1) == vm.Any(L, 2))) },
		"pairs":    func(L *lua.LState) int { return vm.Return(L, nextFunction, vm.Table(L, 1), lua.LNil) },
		"ipairs":   func(L *lua.LState) int { return vm.Return(L, step, vm.Table(L, 1), lua.LNumber(0)) },
	})
	started, random := time.Now(), &generator{}
	clock := func(L *lua.LState) int { return vm.Return(L, lua.LNumber(time.Since(started).Seconds())) }
	for name, value := range map[string]lua.LValue{
		"_G": m.Globals, "_VERSION": lua.LString("Lua 5.1"), "next": nextFunction,
		"string": openString(m), "table": openTable(L), "math": openMath(L, random), "coroutine": openCoroutine(m),
		"os": vm.Library(L, map[string]lua.LGFunction{"clock": clock}),
	} {
		m.Globals.RawSetString(name, value)
	}
	return func() { random.seeded = false }
}

func typeNamer() lua.LGFunction {
	var names [lua.LTChannel]lua.LValue // Boxed once, to spare an allocation a call.
	for i := range names {
		names[i] = lua.LString(lua.LValueType(i).String())
	}
	return func(L *lua.LState) int { return vm.Return(L, names[vm.Any(L, 1).Type()]) }
}

func assert(L *lua.LState) int {
	if lua.LVIsFalse(vm.Any(L, 1)) {
		vm.Raise(L, "%s", vm.OptString(L, 2, "assertion failed!"))
	}
	return L.GetTop()
}

func throw(L *lua.LState) int {
	value, level := L.Get(1), vm.OptInt(L, 2, 1)
	if message, ok := vm.ToString(value); ok && level > 0 {
		vm.Charge(L, len(message))
		value = lua.LString(vm.Where(L, level) + message)
	}
	L.Error(value, 0)
	return 0
}

func pcall(L *lua.LState) int {
	vm.Any(L, 1)
	ok := vm.Try(L)
	// Scripts older than Redis 7 expect a failed command's error to be a string.
	if failure, isTable := L.Get(1).(*lua.LTable); !ok && isTable {
		if message, isText := failure.RawGetString("err").(lua.LString); isText {
			L.Replace(1, message)
		}
	}
	L.Insert(lua.LBool(ok), 1)
	return L.GetTop()
}

func xpcall(L *lua.LState) int {
	handler := vm.Any(L, 2)
	L.SetTop(1)
	ok := vm.Try(L)
	if !ok {
		L.Insert(handler, 1)
		vm.Try(L)
		L.SetTop(1)
	}
	L.Insert(lua.LBool(ok), 1)
	return L.GetTop()
}

func getMetatable(L *lua.LState) int {
	value := vm.Any(L, 1)
	if t, ok := value.(*lua.LTable); ok && t.Metatable.Type() == lua.LTTable || value.Type() == lua.LTString {
		return vm.Return(L, L.GetMetatable(value))
	}
	return vm.Return(L, lua.LNil)
}

func setMetatable(L *lua.LState) int {
	t, metatable := vm.WritableTable(L, 1), L.Get(2)
	if L.GetTop() < 2 || metatable != lua.LNil && metatable.Type() != lua.LTTable {
		vm.ArgError(L, 2, "nil or table expected")
	}
	if L.GetMetaField(t, "__metatable") != lua.LNil {
		vm.Raise(L, "cannot change a protected metatable")
	}
	t.Metatable = metatable
	return vm.Return(L, t)
}

func functionOrLevel(L *lua.LState) *lua.LFunction {
	if fn, ok := L.Get(1).(*lua.LFunction); ok {
		return fn
	}
	level := vm.OptInt(L, 1, 1)
	fn := vm.FunctionAt(L, level)
	if level < 0 || fn == nil {
		vm.ArgError(L, 1, "invalid level")
	}
	return fn
}

func getEnv(L *lua.LState) int {
	if fn := functionOrLevel(L); !fn.IsG {
		return vm.Return(L, fn.Env)
	}
	return vm.Return(L, vm.Of(L).Globals)
}

func setEnv(L *lua.LState) int {
	env, fn := vm.Table(L, 2), functionOrLevel(L)
	if fn.IsG || fn.Proto.SourceName == preludeName {
		vm.Raise(L, "'setfenv' cannot change environment of given object")
	}
	fn.Env = env
	return vm.Return(L, fn)
}

func loadString(L *lua.LState) int {
	source := vm.String(L, 1)
	name, _, multiline := strings.Cut(vm.OptString(L, 2, source), "\n")
	if strings.HasPrefix(name, "=") || strings.HasPrefix(name, "@") {
		return compile(L, source, name[1:])
	}
	if multiline || len(name) > 43 {
		name = name[:min(len(name), 43)] + "..."
	}
	return compile(L, source, `[string "`+name+`"]`)
}

func load(L *lua.LState) int {
	if L.Get(1).Type() != lua.LTFunction {
		vm.TypeError(L, 1, "function")
	}
	source := vm.Builder{L: L}
	for {
		piece, _ := vm.ToString(vm.Call(L, L.Get(1)))
		if piece == "" {
			return compile(L, string(source.Value()), "(load)")
		}
		source.Add(piece)
	}
}

func compile(L *lua.LState, source, name string) int {
	vm.Charge(L, 16<<10+16*min(len(source), vm.MaxSource))
	chunk, err := vm.Compile(source, name)
	if err != nil {
		return vm.Return(L, lua.LNil, lua.LString(err.Error()))
	}
	return vm.Return(L, chunk.Function(vm.Of(L).Globals))
}

// collectGarbage leaves collecting to Go, whose heap all clients share.
func collectGarbage(L *lua.LState) int {
	switch option := vm.OptString(L, 1, "collect"); option {
	case "count":
		return heapKilobytes(L)
	case "step":
		return vm.Return(L, lua.LTrue)
	case "collect", "stop", "restart", "setpause", "setstepmul":
	default:
		vm.ArgError(L, 1, "invalid option '"+option+"'")
	}
	return vm.Return(L, lua.LNumber(0))
}

func heapKilobytes(L *lua.LState) int {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return vm.Return(L, lua.LNumber(sample[0].Value.Uint64()>>10))
}

func next(L *lua.LState) int {
	key, value := vm.Next(vm.Table(L, 1), L.Get(2))
	if key == lua.LNil {
		return vm.Return(L, lua.LNil)
	}
	return vm.Return(L, key, value)
}

func nextIndex(L *lua.LState) int {
	i := vm.Int(L, 2) + 1
	if value := vm.At(vm.Table(L, 1), i); value != lua.LNil {
		return vm.Return(L, lua.LNumber(i), value)
	}
	return 0
}

func rawSet(L *lua.LState) int {
	t := vm.WritableTable(L, 1)
	vm.Set(L, t, vm.Any(L, 2), vm.Any(L, 3))
	return vm.Return(L, t)
}

func selectArgs(L *lua.LState) int {
	count := L.GetTop() - 1
	if L.Get(1) == lua.LString("#") {
		return vm.Return(L, lua.LNumber(count))
	}
	from := vm.Int(L, 1)
	if from < 0 {
		from += count + 1
	}
	if from < 1 {
		vm.ArgError(L, 1, "index out of range")
	}
	return max(0, count-from+1)
}

func unpack(L *lua.LState) int {
	t := vm.Table(L, 1)
	first, last := vm.OptInt(L, 2, 1), vm.OptInt(L, 3, t.Len())
	count := max(0, last-first+1)
	if count >= maxResults {
		vm.Raise(L, "too many results to unpack")
	}
	vm.Charge(L, 16*count)
	for i := first; i <= last; i++ {
		L.Push(vm.At(t, i))
	}
	return count
}

func toNumber(L *lua.LState) int {
	base := vm.OptInt(L, 2, 10)
	if base == 10 {
		if f, ok := vm.ToNumber(vm.Any(L, 1)); ok {
			return vm.Return(L, lua.LNumber(f))
		}
		return vm.Return(L, lua.LNil)
	}
	if base < 2 || base > 36 {
		vm.ArgError(L, 2, "base out of range")
	}
	digits := strings.ToLower(strings.Trim(vm.String(L, 1), vm.Spaces))
	digits, negative := strings.CutPrefix(digits, "-")
	if base == 16 {
		digits = strings.TrimPrefix(digits, "0x")
	}
	n, err := strconv.ParseUint(digits, base, 64)
	if err != nil && n == 0 { // An overflow gives the largest number, as in C.
		return vm.Return(L, lua.LNil)
	}
	if negative {
		n = -n
	}
	return vm.Return(L, lua.LNumber(n))
}

func toString(L *lua.LState) int {
	switch value := vm.Any(L, 1).(type) {
	case lua.LString:
		return vm.Return(L, L.Get(1))
	case lua.LNumber:
		return vm.Return(L, lua.LString(vm.FormatNumber(float64(value))))
	default:
		return vm.Return(L, L.ToStringMeta(value))
	}
}
