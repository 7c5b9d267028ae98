package exec

import "github.com/troupekv/troupe/actors/internal/data/usage"

func (e *entry) touch() {
	old := e.item.Access()
	if access := e.runner.executor.Usage.Touch(old, e.runner.now); access != old {
		e.item.SetAccess(access)
	}
}

func (e *entry) Idle() (int64, bool) {
	p := e.runner.executor.Usage
	return p.Idle(e.item.Access(), e.runner.now), !p.ByFrequency.Load()
}

func (e *entry) Frequency() (int, bool) {
	p := e.runner.executor.Usage
	return p.Count(e.item.Access(), e.runner.now), p.ByFrequency.Load()
}

func (e *entry) SetIdle(seconds int64) {
	if !e.runner.executor.Usage.ByFrequency.Load() {
		e.item.SetAccess(usage.IdleFor(seconds, e.runner.now))
	}
}

func (e *entry) SetFrequency(count int) {
	if e.runner.executor.Usage.ByFrequency.Load() {
		e.item.SetAccess(usage.Counted(count, e.runner.now))
	}
}
