package lua

import (
	"sync"
	"sync/atomic"
)

const (
	maxIdleRunners = 64
	// runnerSize is about what an idle runner holds. A test keeps it honest.
	runnerSize = 30 << 10
)

// pool keeps idle runners. The last one used is the next, so that clients
// that take turns meet the same one, with its libraries loaded.
type pool struct {
	mu   sync.Mutex
	idle []*runner
	live atomic.Int64
}

func (p *plugin) takeRunner() *runner {
	p.pool.mu.Lock()
	if last := len(p.pool.idle) - 1; last >= 0 {
		r := p.pool.idle[last]
		p.pool.idle[last], p.pool.idle = nil, p.pool.idle[:last]
		p.pool.mu.Unlock()
		return r
	}
	p.pool.mu.Unlock()
	p.pool.live.Add(1)
	return newRunner(p)
}

func (p *plugin) release(r *runner) {
	p.pool.mu.Lock()
	defer p.pool.mu.Unlock()
	if r.machine.Aborted() != nil || len(p.pool.idle) >= maxIdleRunners {
		p.pool.live.Add(-1)
	} else {
		p.pool.idle = append(p.pool.idle, r)
	}
}

func (p *pool) drain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.live.Add(-int64(len(p.idle)))
	p.idle = nil
}
