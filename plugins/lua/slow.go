package lua

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/plugins"
)

const (
	// slowAfter is when a run becomes visible to FUNCTION STATS.
	slowAfter = 100 * time.Millisecond
	// loadTimeout bounds a library's top level.
	loadTimeout = 500 * time.Millisecond

	errKilled         plugins.Error = "ERR Script killed by user with SCRIPT KILL..."
	errFunctionKilled plugins.Error = "ERR Script killed by user with FUNCTION KILL..."
	errTimeLimit      plugins.Error = "ERR Script ended because it ran longer than lua-max-run-time"
	errLoadTimeout    plugins.Error = "ERR FUNCTION LOAD timeout"
	errNotBusy        plugins.Error = "NOTBUSY No scripts in execution right now."
	errUnkillable     plugins.Error = "UNKILLABLE Sorry the script already executed write commands against the dataset. " +
		"You can either wait the script termination or kill the server in a hard way using the SHUTDOWN NOSAVE command."
)

func (k jobKind) busyError() error {
	command := "SCRIPT"
	if k == kindFunction {
		command = "FUNCTION"
	}
	return plugins.Errorf("BUSY Redis is busy running a script. You can only call %s KILL or SHUTDOWN NOSAVE.", command)
}

func (k jobKind) killError() error {
	if k == kindFunction {
		return errFunctionKilled
	}
	return errKilled
}

// watch is called by the interpreter as a job runs, and ends it with an error.
func (r *runner) watch() error {
	if r.started.IsZero() {
		return nil
	}
	p, elapsed := r.plugin, time.Since(r.started)
	exceeds := func(millis int64) bool { return millis > 0 && elapsed.Milliseconds() >= millis }
	switch {
	case p.stopped.Load():
		return plugins.ErrInterrupted
	case r.accepted:
		return nil
	case exceeds(p.timeLimit.Get()) && (r.call == nil || !r.call.Changed()):
		return errTimeLimit
	case r.kind == kindLoad && elapsed >= loadTimeout:
		return errLoadTimeout
	case r.kind == kindLoad:
		return nil
	}
	overruns := exceeds(p.busyAfter.Get())
	if r.slow == nil && (overruns || elapsed >= slowAfter) {
		r.slow = p.slow.add(&r.job)
	}
	if overruns && r.slow.endBusy == nil {
		p.host.Logger().Warn("a script is slow, so other clients are answered BUSY", "script", r.name, "elapsed", elapsed)
		r.slow.overdue.Store(true)
		r.slow.endBusy = p.host.Busy(r.kind.busyError())
	}
	if r.slow != nil && r.slow.killed.Load() {
		return r.kind.killError()
	}
	return nil
}

// slowRun is what other clients may know of a job that takes long.
type slowRun struct {
	kind    jobKind
	name    string
	command []string
	started time.Time
	// overdue is set past busy-reply-threshold. Only then can the job be killed.
	overdue atomic.Bool
	endBusy func()

	// mu is held while the job invokes a command, so that a job is either
	// killed before it writes or not at all.
	mu     sync.Mutex
	wrote  bool
	killed atomic.Bool
}

// kill returns why the job goes on. A caller that holds slots must not wait, since the job's command may be waiting for those.
func (s *slowRun) kill(mayWait bool) error {
	if mayWait {
		s.mu.Lock()
	} else if !s.mu.TryLock() {
		return s.kind.busyError()
	}
	defer s.mu.Unlock()
	if s.wrote {
		return errUnkillable
	}
	s.killed.Store(true)
	return nil
}

// invoke is Call.Invoke for a job that may be killed.
func (s *slowRun) invoke(c plugins.Call, invoke func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.killed.Load() {
		return s.kind.killError()
	}
	err := invoke()
	s.wrote = c.Changed()
	return err
}

// slowRuns lists the slow jobs, oldest first. Quick jobs never touch it.
type slowRuns struct {
	mu   sync.Mutex
	runs []*slowRun
}

func (l *slowRuns) add(j *job) *slowRun {
	run := &slowRun{kind: j.kind, name: j.name, started: j.started, wrote: j.call.Changed()}
	if j.kind == kindFunction {
		for _, arg := range j.call.Args() {
			run.command = append(run.command, string(arg))
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.runs = append(l.runs, run)
	return run
}

func (l *slowRuns) remove(run *slowRun) {
	if run.endBusy != nil {
		run.endBusy()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.runs = slices.DeleteFunc(l.runs, func(other *slowRun) bool { return other == run })
}

func (l *slowRuns) where(wanted func(*slowRun) bool) []*slowRun {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.runs), func(run *slowRun) bool { return !wanted(run) })
}

// kill ends the overdue jobs of a kind. If there are only others, the error says how to kill those.
func (l *slowRuns) kill(c plugins.Call, kind jobKind) error {
	runs := l.where(func(run *slowRun) bool { return run.overdue.Load() })
	if len(runs) == 0 {
		return errNotBusy
	}
	oldest := runs[0]
	if runs = slices.DeleteFunc(runs, func(run *slowRun) bool { return run.kind != kind }); len(runs) == 0 {
		return oldest.kind.busyError()
	}
	err := runs[0].kill(c.CanBlock())
	for _, run := range runs[1:] {
		if run.kill(c.CanBlock()) == nil {
			err = nil
		}
	}
	return okUnless(c, err)
}
