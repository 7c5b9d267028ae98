package vm

type state uint8

const (
	suspended state = iota
	running
	// normal is a coroutine that has resumed another.
	normal
	dead
)

// NewCoroutine returns a thread that will run fn.
func (th *Thread) NewCoroutine(fn *Function) *Thread {
	th.Allocate(threadSize + frameSize + functionSize)
	co := th.newThread()
	co.Push(fn.Value())
	return co
}

// IsCoroutine is false for the main thread.
func (th *Thread) IsCoroutine() bool { return th != th.main }

// Status is what coroutine.status answers.
func (th *Thread) Status() string {
	return [...]string{suspended: "suspended", running: "running", normal: "normal", dead: "dead"}[th.state]
}

// Resume runs a coroutine with the arguments until it yields, returns or fails.
// It pushes what came of that, and returns how many values those are.
func (th *Thread) Resume(co *Thread, args []Value) (results int, ok bool) {
	if co.state != suspended {
		return th.Return(String("cannot resume " + co.Status() + " coroutine")), false
	}
	depth := th.depth
	if depth+1 >= maxDepth {
		return th.Return(String("C stack overflow")), false
	}
	th.state, co.state, th.depth = normal, running, depth+1
	err := protect(func() {
		if co.Return(args...); len(co.frames) == 1 {
			co.begin(0, all)
		} else {
			co.finish(co.top-len(args), len(args))
		}
		co.execute(1)
	})
	th.state, th.depth = running, depth
	switch {
	case err == nil:
		results = th.Return(co.Args(1)...)
		co.top = co.frame.base
	case th.aborted != nil:
		panic(err)
	default:
		results = th.Return(err.value)
	}
	if co.state != suspended {
		co.state = dead
		co.reset()
	}
	return results, err == nil
}

// Yield is a Native that suspends the thread, and hands its arguments to Resume.
func Yield(th *Thread) int {
	if th.nested > 0 {
		th.fail("attempt to yield across metamethod/C-call boundary")
	}
	th.state = suspended
	return 0
}
