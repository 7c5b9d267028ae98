package stdlib

import "github.com/troupekv/troupe/plugins/lua/internal/vm"

func openCoroutine(th *vm.Thread) *vm.Table {
	return th.Library(map[string]vm.Native{
		"resume": resume, "wrap": wrap, "yield": vm.Yield, "running": runningCoroutine,
		"create": func(th *vm.Thread) int { return th.Return(newCoroutine(th).Value()) },
		"status": func(th *vm.Thread) int { return th.Return(vm.String(coroutineArg(th).Status())) },
	})
}

func newCoroutine(th *vm.Thread) *vm.Thread {
	fn := th.Arg(1).AsFunction()
	if fn == nil || fn.IsNative() {
		th.ArgError(1, "Lua function expected")
	}
	return th.NewCoroutine(fn)
}

func coroutineArg(th *vm.Thread) *vm.Thread {
	co := th.Arg(1).AsThread()
	if co == nil {
		th.ArgError(1, "coroutine expected")
	}
	return co
}

func runningCoroutine(th *vm.Thread) int {
	if th.IsCoroutine() {
		return th.Return(th.Value())
	}
	return th.Return(vm.Nil())
}

func resume(th *vm.Thread) int {
	results, ok := th.Resume(coroutineArg(th), th.Args(2))
	th.Insert(th.Top()-results+1, vm.Bool(ok))
	return results + 1
}

func wrap(th *vm.Thread) int {
	co := newCoroutine(th)
	return th.Return(th.NewFunc(func(th *vm.Thread) int {
		results, ok := th.Resume(co, th.Args(1))
		if !ok {
			failure := th.Arg(th.Top())
			if message, isText := failure.ToString(); isText {
				th.Raise("%s", message)
			}
			th.Throw(failure)
		}
		return results
	}, co.Value()))
}
