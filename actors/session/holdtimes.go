package session

import (
	"strconv"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/plugins"
)

// holdBounds are the upper ends of the histogram's buckets. One more takes the rest.
var holdBounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 10 * time.Millisecond,
	25 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, time.Second,
}

// holdTimes is how long the replies that have left were held.
type holdTimes struct {
	sum     atomic.Int64
	buckets [len(holdBounds) + 1]atomic.Int64
}

func (h *holdTimes) add(took time.Duration) {
	bucket := 0
	for bucket < len(holdBounds) && took > holdBounds[bucket] {
		bucket++
	}
	h.buckets[bucket].Add(1)
	h.sum.Add(int64(took))
}

func (h *holdTimes) total() time.Duration { return time.Duration(h.sum.Load()) }

func (h *holdTimes) count() (count int64) {
	for i := range h.buckets {
		count += h.buckets[i].Load()
	}
	return count
}

func (h *holdTimes) reset() {
	h.sum.Store(0)
	for i := range h.buckets {
		h.buckets[i].Store(0)
	}
}

func (h *holdTimes) collectBuckets(add func(value float64, labelValues ...string)) {
	var count int64
	for i := range h.buckets {
		bound := "+Inf"
		if i < len(holdBounds) {
			bound = strconv.FormatFloat(holdBounds[i].Seconds(), 'f', -1, 64)
		}
		count += h.buckets[i].Load()
		add(float64(count), bound)
	}
}

// holding counts the clients that have replies held.
func (v *Server) holding() (clients int) {
	for _, s := range v.Sessions() {
		clients += oneIf(s.Holding())
	}
	return clients
}

func (v *Server) holdFields(add func(name, value string)) {
	add("replies_held", strconv.Itoa(v.holding()))
	add("replies_held_total", strconv.FormatInt(v.holdTimes.count(), 10))
	add("replies_held_usec", strconv.FormatInt(v.holdTimes.total().Microseconds(), 10))
}

func (v *Server) holdMetrics() []plugins.Metric {
	return []plugins.Metric{
		{Name: "replies_held", Help: "Clients whose replies wait for a commit.",
			Collect: func(add func(float64, ...string)) { add(float64(v.holding())) }},
		{Name: "replies_held_total", Help: "Batches of replies that waited for a commit.", Counter: true,
			Collect: func(add func(float64, ...string)) { add(float64(v.holdTimes.count())) }},
		{Name: "replies_held_seconds_total", Help: "Time for which batches of replies waited for a commit.", Counter: true,
			Collect: func(add func(float64, ...string)) { add(v.holdTimes.total().Seconds()) }},
		{Name: "replies_held_within_total", Help: "Batches of replies that waited for a commit for at most so many seconds.",
			Counter: true, Labels: []string{"seconds"}, Collect: v.holdTimes.collectBuckets},
	}
}
