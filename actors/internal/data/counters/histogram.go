package counters

import (
	"math"
	"math/bits"
	"time"
)

const (
	// precision splits each power of two into 32 buckets, whose middles are
	// within 1.6% of all that they hold.
	precision = 5
	// longest is over an hour. A longer call counts as that long.
	longest = time.Duration(1<<42 - 1)
	buckets = (42 - precision + 1) << precision
)

// Histogram counts calls by how long they took.
type Histogram [buckets]int64

func bucketOf(took time.Duration) int {
	nanos := uint64(min(max(took, 0), longest))
	dropped := max(bits.Len64(nanos)-precision-1, 0)
	return dropped<<precision + int(nanos>>dropped)
}

// bucketStart is the shortest time that a bucket holds.
func bucketStart(bucket int) time.Duration {
	dropped := max(bucket>>precision-1, 0)
	return time.Duration(bucket-dropped<<precision) << dropped
}

// Calls is the number of all calls.
func (h *Histogram) Calls() (calls int64) {
	for _, n := range h {
		calls += n
	}
	return calls
}

// Percentile returns the time within which p percent of the calls ended.
func (h *Histogram) Percentile(p float64) time.Duration {
	left := max(int64(math.Ceil(p*float64(h.Calls())/100)), 1)
	for bucket, n := range h {
		if left -= n; left <= 0 {
			return (bucketStart(bucket) + bucketStart(bucket+1)) / 2
		}
	}
	return 0
}

// Cumulative yields each power of two of nanoseconds from 1024 on, and the calls that took less.
func (h *Histogram) Cumulative(yield func(bound time.Duration, calls int64) bool) {
	var calls int64
	for bucket, n := range h {
		calls += n
		if end := bucketStart(bucket + 1); end >= 1024 && end&(end-1) == 0 && !yield(end, calls) {
			return
		}
	}
}
