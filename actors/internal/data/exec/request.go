package exec

import (
	"fmt"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// BatchSize is how many requests are prepared together, so that their cache misses overlap.
const BatchSize = 16

const (
	noSlot = -1

	mayChange = plugins.Write | plugins.MayWrite
	publishes = plugins.PubSub | plugins.MayWrite
)

// Request is one command on its way to a Runner.
type Request struct {
	Args [][]byte
	// Raw is the command as RESP, or nil if it came inline.
	Raw []byte
	// Spec is set by Prepare, and nil for an unknown command.
	Spec *command.Spec

	err error
	// database is set when the request is run or queued.
	database int
	// key is the first key, which is in slot and has hash. wide tells that others are in other slots.
	slot int
	key  []byte
	hash uint32
	wide bool
	// offered is the size of the buffer that the request may keep, or zero.
	offered int
}

// Clone returns a request that shares no memory with r.
func (r *Request) Clone() Request {
	clone := *r
	clone.Raw = resp.Command(r.Args...)
	parser := resp.Parser{MaxBulk: len(clone.Raw)}
	clone.Args, _, _ = parser.Next(clone.Raw, make([][]byte, 0, len(r.Args)))
	clone.key, clone.offered = nil, 0
	return clone
}

func (r *Runner) resolve(req *Request) {
	req.Spec, req.err = r.executor.Commands.Resolve(req.Args)
	if req.Spec == nil && r.source != fromClient {
		req.Spec, req.err = r.executor.Commands.ResolveForReplay(req.Args)
	}
	req.slot, req.key, req.wide, req.offered = noSlot, nil, false, 0
	switch {
	case req.err != nil:
		return
	case req.Spec.OnlyKey > 0:
		req.key = req.Args[req.Spec.OnlyKey]
		req.slot = hashslot.Of(req.key)
	case req.Spec.Flags&publishes == publishes && len(req.Args) > 1 && r.replicatesMessages():
		req.slot = hashslot.Of(req.Args[1]) // It needs a turn to pass the gate, and any will do.
	default:
		for _, ref := range r.keysOf(req) {
			key := req.Args[ref.Index]
			if slot := hashslot.Of(key); req.slot == noSlot {
				req.slot, req.key = slot, key
			} else if slot != req.slot {
				req.wide = true
				break
			}
		}
	}
	req.hash = r.executor.Slots.Store.Hash(req.key)
}

// keysOf returns a request's declared keys. The result lasts until the next call.
func (r *Runner) keysOf(req *Request) []plugins.KeyRef {
	r.keyRefs = req.Spec.KeysIn(req.Args, r.keyRefs[:0])
	return r.keyRefs
}

// flags returns how the request must run. A write without keys has no slot to
// order it among the others, so it runs alone.
func (r *Request) flags() plugins.Flags {
	flags := r.Spec.FlagsOf(r.Args)
	if r.slot == noSlot && flags&mayChange != 0 && flags&plugins.PubSub == 0 {
		flags |= plugins.Exclusive
	}
	return flags
}

// Concerns reports whether a command of the stream changes the given slots and
// no others. It is an error if it may change both.
func (r *Runner) Concerns(args [][]byte, among *cluster.SlotSet) (bool, error) {
	req := Request{Args: args}
	switch r.resolve(&req); {
	case req.err != nil || req.Spec.Flags&plugins.PubSub != 0:
		return false, nil
	case req.slot >= 0 && !req.wide:
		return among.Has(req.slot), nil
	}
	inside := func(ref plugins.KeyRef) bool { return among.Has(hashslot.Of(args[ref.Index])) }
	keyless := req.slot == noSlot && req.Spec.Flags&mayChange != 0 && req.Spec.Categories&plugins.CategoryScripting == 0
	if keyless || slices.ContainsFunc(r.keysOf(&req), inside) {
		return false, fmt.Errorf("the command %s may have changed these slots along with others", req.Spec.FullName)
	}
	return false, nil
}

func (r *Request) migrates() bool { return r.Spec.Flags&plugins.Migrates != 0 }

// size is the request's length on the wire. That of an inline one, which has no Raw, leaves out any quotes.
func (r *Request) size() int64 {
	size := len(r.Raw)
	if size == 0 {
		for _, arg := range r.Args {
			size += len(arg) + 1
		}
		size++
	}
	return int64(size)
}
