package transfer

import (
	"time"

	"github.com/troupekv/troupe/cmd/internal/wait"
)

// Report takes a line of progress. Calls do not overlap.
type Report func(line string)

// during reports the state of some work once a second, until the returned function is called.
func (report Report) during(state func() string) (stop func()) {
	return wait.Every(time.Second, func() { report("      " + state()) })
}

// Totals is what was copied.
type Totals struct {
	Keys int64 `json:"keys"`
	// Expired counts the keys that were left out since their time had passed.
	Expired   int64 `json:"expired"`
	Libraries int   `json:"libraries"`
}
