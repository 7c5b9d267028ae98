// Package stdlib is the part of Lua 5.1's standard library that scripts may
// use. Nothing in it reaches a file, a process or the network.
package stdlib

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/troupekv/troupe/plugins/lua/internal/syntax"
	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

// maxResults is how many values C Lua lets a library function return.
const maxResults = 8000

// Open adds the library to a machine's globals. Call reset before each script.
func Open(m *vm.Machine) (reset func()) {
	th := m.Main()
	nextKey, nextItem := vm.Func(next), vm.Func(nextIndex)
	m.Globals.Define(th, map[string]vm.Native{
		"assert": assert, "error": throw, "pcall": pcall, "xpcall": xpcall,
		"getmetatable": getMetatable, "setmetatable": setMetatable, "getfenv": getEnv, "setfenv": setEnv,
		"load": load, "loadstring": loadString, "collectgarbage": collectGarbage,
		"select": selectArgs, "unpack": unpack, "tonumber": toNumber, "tostring": toString, "rawset": rawSet,
		"type":     typeNamer(),
		"gcinfo":   func(th *vm.Thread) int { return th.Return(vm.Number(th.Held() >> 10)) },
		"rawget":   func(th *vm.Thread) int { return th.Return(th.TableArg(1).Get(th.AnyArg(2))) },
		"rawequal": func(th *vm.Thread) int { return th.Return(vm.Bool(th.AnyArg(1).Equals(th.AnyArg(2)))) },
		"pairs":    func(th *vm.Thread) int { return th.Return(nextKey, th.TableArg(1).Value(), vm.Nil()) },
		"ipairs":   func(th *vm.Thread) int { return th.Return(nextItem, th.TableArg(1).Value(), vm.Number(0)) },
	})
	m.Globals.SetField(th, "next", nextKey)
	m.Globals.SetField(th, "_VERSION", vm.String("Lua 5.1"))
	started, random := time.Now(), &generator{}
	clock := func(th *vm.Thread) int { return th.Return(vm.Number(time.Since(started).Seconds())) }
	for name, library := range map[string]*vm.Table{
		"_G": m.Globals, "string": openString(th), "table": openTable(th), "math": openMath(th, random),
		"coroutine": openCoroutine(th), "os": th.Library(map[string]vm.Native{"clock": clock}),
	} {
		m.Globals.SetField(th, name, library.Value())
	}
	return func() { random.seeded = false }
}

func typeNamer() vm.Native {
	names := map[string]vm.Value{} // This spares an allocation a call.
	return func(th *vm.Thread) int {
		name := th.AnyArg(1).Type()
		value, known := names[name]
		if !known {
			value = vm.String(name)
			names[name] = value
		}
		return th.Return(value)
	}
}

func assert(th *vm.Thread) int {
	if !th.AnyArg(1).IsTrue() {
		th.Raise("%s", th.OptStringArg(2, "assertion failed!"))
	}
	return th.Top()
}

func throw(th *vm.Thread) int {
	value, level := th.Arg(1), th.OptIntArg(2, 1)
	if message, ok := value.ToString(); ok && level > 0 {
		value = th.NewString(th.Where(level) + message)
	}
	th.Throw(value)
	return 0
}

func pcall(th *vm.Thread) int {
	th.AnyArg(1)
	ok := th.Try(1)
	// Scripts older than Redis 7 expect a failed command's error to be a string.
	if failure := th.Arg(1).AsTable(); !ok && failure != nil {
		if _, isText := failure.Field("err").ToString(); isText {
			return th.Return(vm.Bool(false), failure.Field("err"))
		}
	}
	th.Insert(1, vm.Bool(ok))
	return th.Top()
}

func xpcall(th *vm.Thread) int {
	handler := th.AnyArg(2)
	th.SetTop(1)
	th.Insert(1, handler) // On the stack, what it holds counts as in use.
	if !th.Try(2) {
		th.Insert(2, handler)
		if !th.Try(2) {
			return th.Return(vm.Bool(false), vm.String("error in error handling"))
		}
		return th.Return(vm.Bool(false), th.Arg(2))
	}
	th.Insert(2, vm.Bool(true))
	return th.Top() - 1
}

func getMetatable(th *vm.Thread) int {
	metatable := th.Metatable(th.AnyArg(1))
	if shown := metatable.Field("__metatable"); !shown.IsNil() {
		return th.Return(shown)
	}
	return th.Return(metatable.Value())
}

func setMetatable(th *vm.Thread) int {
	t, metatable := th.TableArg(1), th.Arg(2)
	if th.Top() < 2 || !metatable.IsNil() && metatable.AsTable() == nil {
		th.ArgError(2, "nil or table expected")
	}
	if !t.Metatable.Field("__metatable").IsNil() {
		th.Raise("cannot change a protected metatable")
	}
	th.WritableTableArg(1).Metatable = metatable.AsTable()
	return th.Return(t.Value())
}

func functionOrLevel(th *vm.Thread) *vm.Function {
	if fn := th.Arg(1).AsFunction(); fn != nil {
		return fn
	}
	level := th.OptIntArg(1, 1)
	fn, exists := th.FunctionAt(level)
	switch {
	case level < 0:
		th.ArgError(1, "level must be non-negative")
	case !exists:
		th.ArgError(1, "invalid level")
	case fn == nil:
		th.Raise("no function environment for tail call at level %d", level)
	}
	return fn
}

func getEnv(th *vm.Thread) int {
	return th.Return(cmp.Or(functionOrLevel(th).Env, th.Globals).Value())
}

func setEnv(th *vm.Thread) int {
	env, fn := th.TableArg(2), functionOrLevel(th)
	if fn.IsNative() {
		th.Raise("'setfenv' cannot change environment of given object")
	}
	fn.Env = env
	return th.Return(fn.Value())
}

func loadString(th *vm.Thread) int {
	source := th.StringArg(1)
	return compile(th, source, th.OptStringArg(2, source))
}

func load(th *vm.Thread) int {
	reader, name := th.FunctionArg(1).Value(), th.OptStringArg(2, "=(load)")
	source, given := vm.Builder{Thread: th}, th.Top()
	for {
		th.SetTop(given)
		if th.Push(reader); !th.Try(given + 1) {
			return th.Return(vm.Nil(), th.Arg(given+1))
		}
		piece, ok := th.Arg(given + 1).ToString()
		if !ok && !th.Arg(given+1).IsNil() {
			return th.Return(vm.Nil(), vm.String(th.Where(1)+"reader function must return a string"))
		}
		if source.Add(piece); piece == "" {
			return compile(th, source.String(), name)
		}
	}
}

// shownName is what error messages call a chunk.
func shownName(name string) string {
	const longestName, longestSource = 59, 43
	if strings.HasPrefix(name, "=") || strings.HasPrefix(name, "@") {
		return strings.Clone(name[1:min(len(name), 1+longestName)])
	}
	shown := name[:min(len(name), longestSource)]
	if end := strings.IndexAny(shown, "\r\n"); end >= 0 {
		shown = shown[:end]
	}
	if shown != name {
		shown += "..."
	}
	return `[string "` + shown + `"]`
}

func compile(th *vm.Thread, source, name string) int {
	th.Charge(vm.StepCost * len(source))
	chunk, err := vm.Compile(source, shownName(name))
	if err != nil {
		return th.Return(vm.Nil(), th.NewString(err.Error()))
	}
	th.Allocate(chunk.Size())
	return th.Return(chunk.Function(th.Globals))
}

// collectGarbage leaves the freeing of memory to Go, whose heap all clients share.
func collectGarbage(th *vm.Thread) int {
	switch option := th.OptStringArg(1, "collect"); option {
	case "count":
		return th.Return(vm.Number(float64(th.Held()) / 1024))
	case "collect":
		th.Collect()
	case "step":
		return th.Return(vm.Bool(true))
	case "stop", "restart", "setpause", "setstepmul":
	default:
		th.ArgError(1, "invalid option '"+option+"'")
	}
	return th.Return(vm.Number(0))
}

func next(th *vm.Thread) int {
	key, value := th.TableArg(1).Next(th, th.Arg(2))
	if key.IsNil() {
		return th.Return(key)
	}
	return th.Return(key, value)
}

func nextIndex(th *vm.Thread) int {
	i := th.IntArg(2) + 1
	if value := th.TableArg(1).At(i); !value.IsNil() {
		return th.Return(vm.Number(i), value)
	}
	return 0
}

func rawSet(th *vm.Thread) int {
	t := th.WritableTableArg(1)
	t.Set(th, th.AnyArg(2), th.AnyArg(3))
	return th.Return(t.Value())
}

func selectArgs(th *vm.Thread) int {
	count := th.Top() - 1
	if text, _ := th.Arg(1).AsString(); strings.HasPrefix(text, "#") {
		return th.Return(vm.Number(count))
	}
	from := th.IntArg(1)
	if from < 0 {
		from += count + 1
	}
	if from < 1 {
		th.ArgError(1, "index out of range")
	}
	return max(0, count-from+1)
}

func unpack(th *vm.Thread) int {
	t := th.TableArg(1)
	first, last := th.OptIntArg(2, 1), th.OptIntArg(3, t.Len(th))
	count := max(0, last-first+1)
	if count+th.Top() > maxResults {
		th.Raise("too many results to unpack")
	}
	th.Charge(16 * count)
	for i := first; i <= last; i++ {
		th.Push(t.At(i))
	}
	return count
}

func toNumber(th *vm.Thread) int {
	base := th.OptIntArg(2, 10)
	if base == 10 {
		if f, ok := th.ToNumber(th.AnyArg(1)); ok {
			return th.Return(vm.Number(f))
		}
		return th.Return(vm.Nil())
	}
	if base < 2 || base > 36 {
		th.ArgError(2, "base out of range")
	}
	digits := strings.ToLower(strings.Trim(th.StringArg(1), syntax.Spaces))
	digits, negative := strings.CutPrefix(digits, "-")
	if !negative {
		digits = strings.TrimPrefix(digits, "+")
	}
	if base == 16 {
		digits = strings.TrimPrefix(digits, "0x")
	}
	if digits == "" || strings.TrimLeft(digits, "0123456789abcdefghijklmnopqrstuvwxyz"[:base]) != "" {
		return th.Return(vm.Nil())
	}
	n, err := strconv.ParseUint(digits, base, 64) // An overflow gives the largest number, as in C.
	if negative && err == nil {
		n = -n
	}
	return th.Return(vm.Number(n))
}

func toString(th *vm.Thread) int {
	value := th.AnyArg(1)
	if handler := th.Metatable(value).Field("__tostring"); !handler.IsNil() {
		return th.Return(th.Call(handler, value))
	}
	if _, ok := value.AsString(); ok {
		return th.Return(value)
	}
	return th.Return(vm.String(value.String()))
}
