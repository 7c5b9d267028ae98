package engine

import "slices"

// inputOwner is a client that can give away the buffer that its command came in.
type inputOwner interface {
	// GiveUpInput does so if size bytes are nearly all of it, and reports whether it did.
	GiveUpInput(size int) bool
}

// Adopt implements plugins.Adopter.
func (e *entry) Adopt(arg []byte, expiresAt int64) {
	if !e.mayKeep(arg) {
		e.Put(arg, expiresAt)
		return
	}
	existed, typ := e.item.Exists(), e.typeID()
	e.modify()
	e.item.Adopt(typ, arg, expiresAt)
	if !existed {
		e.created()
	}
}

func (e *entry) mayKeep(arg []byte) bool {
	lead := e.runner.job.lead
	owner, ok := e.runner.client.Identity.(inputOwner)
	if !ok || len(arg) == 0 || e.call == nil || e.call.request != lead {
		return false
	}
	same := func(other []byte) bool { return len(other) == len(arg) && &other[0] == &arg[0] }
	return slices.ContainsFunc(lead.Args, same) && owner.GiveUpInput(len(arg))
}

// Forget lets go of what the runner still points to from its last commands,
// which keeps their buffers alive. It must be called between batches.
func (r *Runner) Forget() { r.job.lead, r.frames, r.entries = nil, nil, nil }
