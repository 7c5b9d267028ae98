package testcluster

import "time"

// WatchComparison lets a test see what is skipped, and decide how long a busy machine may take.
func (c *Cluster) WatchComparison(patience time.Duration, note func(string)) {
	c.comparePatience, c.note = patience, note
}
