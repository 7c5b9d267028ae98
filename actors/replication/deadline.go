package replication

import "time"

// deadlineSlack is how late a silent peer may be noticed.
const deadlineSlack = 100 * time.Millisecond

// deadline keeps one of a socket's deadlines ahead without moving a timer for every batch.
type deadline struct {
	set     func(time.Time) error
	renewed time.Time
}

// extend gives the next call on the socket at least timeout.
func (d *deadline) extend(timeout time.Duration) {
	if time.Since(d.renewed) >= deadlineSlack {
		d.renewed = time.Now()
		_ = d.set(d.renewed.Add(timeout + deadlineSlack)) // A closed socket fails that call.
	}
}
