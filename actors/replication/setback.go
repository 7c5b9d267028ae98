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
type setbacks struct{ next time.Duration }

// pause returns the wait after a dataError, which ended a link that had been up for so long.
func (s *setbacks) pause(wasUpFor time.Duration) time.Duration {
	if s.next == 0 || wasUpFor >= forgetSetbacks {
		s.next = secondSetback
		return lastRetry
	}
	pause := s.next
	s.next = min(2*pause, longestSetback)
	return pause
}
