package exec

import (
	"errors"
	"reflect"
	"runtime"
	"strings"
)

// ErrInTurn refuses what InTurn would hang.
var ErrInTurn = errors.New("a handler cannot wait for another command; it may use Call.Invoke or Call.Defer")

// InTurn reports whether the calling goroutine is inside a turn, where waiting for another would hang both.
// Plugins call without a handle on their turn, so only the stack can tell.
func InTurn() bool {
	runner := reflect.TypeFor[Runner]()
	method := runner.PkgPath() + ".(*" + runner.Name() + ")."
	var callers [256]uintptr
	for frames, more := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])]), true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if name, ok := strings.CutPrefix(frame.Function, method); ok && (name == "Turn" || name == "Exclusively") {
			return true
		}
	}
	return false
}
