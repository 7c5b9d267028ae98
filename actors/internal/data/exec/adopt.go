package exec

import (
	"slices"

	"github.com/troupekv/troupe/actors/internal/data/snapshot"
)

// LargeBuffer is the size beyond which a buffer changes hands, where a smaller one is copied and used again.
const LargeBuffer = 4 << 20

// inputOwner is a client that counts the memory of its requests.
type inputOwner interface {
	// InputTaken tells that the present request's buffer now belongs to the store or the stream.
	InputTaken()
}

// OfferBuffer lets a prepared request keep the buffer of size bytes that it lies in, if that is large
// and the request takes more than half. Once such a request has run, nobody may write to the buffer.
func (r *Request) OfferBuffer(size int) {
	if size > LargeBuffer && len(r.Raw) > size/2 {
		r.offered = size
	}
}

// fills reports whether size bytes are nearly all of an offered buffer, so that keeping it wastes little.
func (r *Request) fills(size int) bool { return r.offered > 0 && size >= r.offered/8*7 }

// Keep returns a request that outlasts the batch, to be run in place of r.
func (r *Request) Keep() Request {
	if !r.fills(len(r.Raw)) {
		return r.Clone()
	}
	kept := *r
	kept.Args, kept.key = slices.Clone(r.Args), nil
	return kept
}

// takeBuffer accepts a request's offer. Only one may: a value is changed in place, and the stream must never be.
func (r *Runner) takeBuffer(req *Request) {
	req.offered = 0
	if owner, ok := r.client.Identity.(inputOwner); ok {
		owner.InputTaken()
	}
}

// Adopt implements plugins.Adopter.
func (e *entry) Adopt(arg []byte, expiresAt int64) {
	same := func(other []byte) bool { return len(other) == len(arg) && &other[0] == &arg[0] }
	if e.call == nil || !e.call.request.fills(len(arg)) || !slices.ContainsFunc(e.call.request.Args, same) {
		e.Put(arg, expiresAt)
		return
	}
	existed, typ := e.item.Exists(), e.typeID()
	e.modify()
	e.runner.takeBuffer(e.call.request)
	e.item.Adopt(typ, slices.Clip(arg), expiresAt)
	if !existed {
		e.created()
	}
}

// Forget lets go of what the runner still points to from its last commands,
// which keeps their buffers alive, and of its own buffers. It must be called between batches.
func (r *Runner) Forget() {
	r.releaseKept() // A panic may have ended the last batch.
	r.job.lead, r.frames, r.entries = nil, nil, nil
	r.scratch, r.effects, r.gathered, r.saving = nil, effects{}, gathered{}, snapshot.Scratch{}
}
