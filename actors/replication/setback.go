package replication

import "time"

const (
	secondSetback  = 30 * time.Second
	longestSetback = 16 * time.Minute
	// A link that has been up for forgetSetbacks starts its count anew.
	forgetSetbacks = 5 * time.Minute
)

// dataError is a snapshot or a stream that this node cannot take. Only another snapshot can get it further.
type dataError struct{ error }

// setbacks paces the tries after a dataError. Each costs the master a snapshot,
// and the cause is likely to last: a command or a type that this node lacks.
type setbacks struct{ pause time.Duration }

// next returns the wait after another dataError.
func (s *setbacks) next() time.Duration {
	pause := max(s.pause, lastRetry)
	s.pause = min(max(2*s.pause, secondSetback), longestSetback)
	return pause
}
