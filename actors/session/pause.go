package session

import (
	"errors"
	"math"
	"sync"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// pause is CLIENT PAUSE. A second pause can only lengthen or widen the first.
type pause struct {
	mu     sync.Mutex
	until  time.Time
	timer  *time.Timer
	reopen map[commitlog.Closure]func()
}

func (v *Server) pauseClients(c plugins.Call) error {
	args := c.Args()
	closures := []commitlog.Closure{commitlog.Writes, commitlog.Clients}
	switch {
	case len(args) > 4:
		return plugins.ErrSyntax
	case len(args) == 4 && plugins.Is(args[3], "write"):
		closures = closures[:1]
	case len(args) == 4 && !plugins.Is(args[3], "all"):
		return errors.New("CLIENT PAUSE mode must be WRITE or ALL")
	}
	millis, ok := resp.ParseInt(args[2])
	switch {
	case !ok:
		return errors.New("timeout is not an integer or out of range")
	case millis < 0:
		return errors.New("timeout is negative")
	}
	v.pause.extend(v.data.Gate, closures, time.Duration(min(millis, math.MaxInt32*1000))*time.Millisecond)
	// Inside a transaction the turn or the gate is already this client's.
	if c.CanBlock() {
		v.data.Gate.Drain()
	}
	c.Reply().OK()
	return nil
}

func (p *pause) extend(gate *commitlog.Gate, closures []commitlog.Closure, length time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reopen == nil {
		p.reopen = map[commitlog.Closure]func(){}
	}
	for _, closure := range closures {
		if p.reopen[closure] == nil {
			p.reopen[closure] = gate.Close(closure)
		}
	}
	if until := time.Now().Add(length); until.After(p.until) {
		p.stopTimer()
		p.until, p.timer = until, time.AfterFunc(length, p.expire)
	}
}

func (p *pause) expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !time.Now().Before(p.until) {
		p.end()
	}
}

func (p *pause) lift() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end()
}

func (p *pause) end() {
	p.stopTimer()
	for _, reopen := range p.reopen {
		reopen()
	}
	p.reopen, p.until = nil, time.Time{}
}

func (p *pause) stopTimer() {
	if p.timer != nil {
		p.timer.Stop()
	}
}
