package migration

import (
	"slices"
	"sync"
	"time"
)

const (
	maxIdleTargets = 64
	maxIdleTime    = 10 * time.Second
)

// pool keeps MIGRATE's connections between its calls.
type pool struct {
	mu sync.Mutex
	// idle is oldest first.
	idle   []*target
	closed bool
}

// take returns an idle connection that suits the order, or nil.
func (p *pool) take(o order) *target {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.idle, func(t *target) bool { return t.addr == o.addr && slices.Equal(t.login, o.login) })
	if i < 0 {
		return nil
	}
	t := p.idle[i]
	p.idle = slices.Delete(p.idle, i, i+1)
	return t
}

// release keeps a connection for the next MIGRATE, or closes it.
func (p *pool) release(t *target, keep bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if keep && len(p.idle) < maxIdleTargets && !p.closed {
		t.usedAt, p.idle = time.Now(), append(p.idle, t)
	} else {
		t.Close()
	}
}

func (p *pool) len() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.idle)
}

// expire closes the connections that have been idle for the given time.
func (p *pool) expire(age time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 && time.Since(p.idle[0].usedAt) >= age {
		p.idle[0].Close()
		p.idle = slices.Delete(p.idle, 0, 1)
	}
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.expire(0)
}
