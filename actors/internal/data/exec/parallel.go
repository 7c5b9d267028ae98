package exec

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	// A stretch is commands of a master's stream, each on one slot, that several cores apply together.
	// A shorter one is done before another core has woken, and a longer one keeps readers waiting.
	shortestStretch, longestStretch = 256, 4096
	// neighbours is how many slots in a row go to the same lane, since their tables share cache lines.
	neighbours = 16
)

var errWouldWait = errors.New("its slot is locked")

// lane applies the commands of a stretch that fall to one core. A slot's all go to the same lane, in order.
type lane struct {
	runner  *Runner
	batch   [BatchSize]Request
	replies resp.Writer
	err     error
}

// mayShare reports whether it pays to parse so many bytes for a stretch.
func (a *Applier) mayShare(bytes int) bool {
	const shortestCommand = 32
	return a.Workers != nil && bytes >= shortestStretch*shortestCommand && bytes <= LargeBuffer && runtime.GOMAXPROCS(0) > 1
}

// stretchOf returns the first requests, for as long as each depends on its own slot alone.
func (a *Applier) stretchOf(requests []Request) []Request {
	for i := range requests {
		req := &requests[i]
		if a.runner.resolve(req); req.err != nil || req.slot == noSlot || req.wide || !req.Spec.Confined || req.Spec.GuardedPlugin != "" ||
			req.flags()&(plugins.Exclusive|plugins.PubSub) != 0 {
			return requests[:i]
		}
	}
	return requests
}

// applyStretch applies a stretch whose bytes are raw, unless somebody could tell in which order its slots change.
// It holds the gate, so readers and snapshots see all of the stretch, with its offset, or none.
func (a *Applier) applyStretch(stretch []Request, raw []byte) (applied bool, err error) {
	e := a.runner.executor
	if blocking, _ := e.Slots.BlockingKeys(); blocking > 0 || len(e.Hooks.KeyEvent.List())+len(e.Hooks.Starting.List()) > 0 {
		return false, nil
	}
	a.runner.Exclusively(func() {
		if blocking, _ := e.Slots.BlockingKeys(); blocking > 0 || a.meetsLock(stretch) {
			return
		}
		if err = a.runLanes(stretch); err == nil {
			e.Slots.WroteAny(e.Stream.Append(raw))
			applied, a.wrote = true, true
		}
	})
	return applied, err
}

// meetsLock reports whether a command would have to wait for a MIGRATE, which the gate would keep from ending.
func (a *Applier) meetsLock(stretch []Request) bool {
	for i := range stretch {
		if a.runner.executor.Slots.At(stretch[i].slot).AnyLock() != nil {
			return true
		}
	}
	return false
}

func (a *Applier) runLanes(stretch []Request) error {
	count := min(runtime.GOMAXPROCS(0), 2*len(stretch)/shortestStretch)
	for len(a.lanes) < count {
		l := &lane{runner: a.runner.executor.NewRunner(Client{})}
		l.runner.source, l.runner.inLane = fromMaster, true
		a.lanes = append(a.lanes, l)
	}
	lanes, waits := a.lanes[:count], make([]func(), count)
	for i, l := range slices.Backward(lanes) {
		work := func() { l.err = a.runLane(l, stretch, i, count) }
		if l.err, waits[i] = errBroken, work; i > 0 {
			waits[i] = a.Workers.Start("applier", work)
		}
	}
	var err error
	for i, wait := range waits {
		wait()
		err = errors.Join(err, lanes[i].err)
	}
	if err != nil {
		return fmt.Errorf("%w; %w", err, ErrPartlyApplied)
	}
	return nil
}

func (a *Applier) runLane(l *lane, stretch []Request, index, count int) error {
	r := l.runner
	r.Client.Database = a.Database()
	r.Begin()
	for len(stretch) > 0 {
		batch := l.batch[:0]
		for ; len(stretch) > 0 && len(batch) < BatchSize; stretch = stretch[1:] {
			if stretch[0].slot/neighbours%count == index {
				batch = append(batch, stretch[0])
			}
		}
		r.prefetch(batch)
		l.replies.Truncate(0)
		for i := range batch {
			if r.Run(&batch[i], &l.replies) != nil {
				return a.cannotApply(&batch[i], errWouldWait)
			} else if r.job.err != nil {
				return a.cannotApply(&batch[i], r.job.err)
			}
		}
	}
	clear(l.batch[:])
	r.Forget()
	return r.End()
}
