package persistence

import (
	"context"
	"errors"
	"sync"
	"time"
)

var errCancelled = errors.New("cancelled")

// job is the state of a long task that recurs: a snapshot or a rewrite.
type job struct {
	mu     sync.Mutex
	state  jobState
	cancel context.CancelCauseFunc
	// cut is closed once the requested run has fixed what it will write.
	cut chan struct{}
}

type jobState struct {
	requested, running bool
	began, ended       time.Time
	// took is how long the last run took, if there was one.
	took time.Duration
	// err is why the last run that was not interrupted failed.
	err            error
	runs, failures int64
}

func (s jobState) busy() bool { return s.running || s.requested }

func (j *job) status() jobState {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.state
}

// request asks for a run, unless one is running or requested already.
func (j *job) request() (cut <-chan struct{}, busy bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.state.busy() {
		return nil, true
	}
	j.state.requested, j.cut = true, make(chan struct{})
	return j.cut, false
}

// run does the task, which calls cut once it has fixed what it will write.
func (j *job) run(parent context.Context, task func(ctx context.Context, cut func()) error) error {
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	j.mu.Lock()
	waiting, requested := j.cut, j.state.requested
	j.cut, j.cancel = nil, cancel
	j.state.requested, j.state.running, j.state.began = false, true, time.Now()
	j.state.runs++
	j.mu.Unlock()
	cut := sync.OnceFunc(func() {
		if waiting != nil {
			close(waiting)
		}
	})
	defer cut()

	err := task(ctx, cut)

	j.mu.Lock()
	defer j.mu.Unlock()
	s := &j.state
	s.running, s.ended, s.took = false, time.Now(), time.Since(s.began)
	switch {
	case err == nil:
		s.err, s.failures = nil, 0
	case !isInterruption(err):
		s.err = err
		s.failures++
	case !errors.Is(err, errCancelled):
		s.requested = s.requested || requested
	}
	return err
}

// interrupt cancels the run, if there is one.
func (j *job) interrupt(cause error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.cancel != nil {
		j.cancel(cause)
	}
}

// mayRetry spaces out attempts after failures, from one unit up to limit units.
func (s jobState) mayRetry(unit time.Duration, limit int64) bool {
	return s.failures == 0 || time.Since(s.ended) >= unit*time.Duration(min(1<<min(s.failures-1, 30), limit))
}

func (j *job) resetRuns() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.state.runs = 0
}
