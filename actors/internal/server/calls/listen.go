package calls

import "github.com/troupekv/troupe/actors/internal/data/exec"

// Listen keeps a listener on a hook just while it is wanted, since each one costs commands a little.
// unhook is where the caller keeps the way to remove it. Calls with the same unhook must not overlap.
func Listen[F any](hook *exec.Hook[F], listener F, wanted bool, unhook *func()) {
	switch {
	case wanted && *unhook == nil:
		*unhook = hook.Add(listener)
	case !wanted && *unhook != nil:
		(*unhook)()
		*unhook = nil
	}
}
