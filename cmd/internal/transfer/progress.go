package transfer

import (
	"sync"
	"time"
)

// Report takes a line of progress. Calls do not overlap.
type Report func(line string)

// during reports the state of some work once a second, until the returned function is called.
func (report Report) during(state func() string) (stop func()) {
	var ticking sync.WaitGroup
	stopped := make(chan struct{})
	ticking.Go(func() {
		for ticks := time.Tick(time.Second); ; {
			select {
			case <-ticks:
				report("      " + state())
			case <-stopped:
				return
			}
		}
	})
	return func() {
		close(stopped)
		ticking.Wait()
	}
}

// Totals is what was copied.
type Totals struct {
	Keys int64 `json:"keys"`
	// Expired counts the keys that were left out since their time had passed.
	Expired   int64 `json:"expired"`
	Libraries int   `json:"libraries"`
}
