package throttle

import (
	"errors"
	"time"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// horizon bounds every duration, so that no sum of two overflows.
const horizon = 100 * 365 * 24 * time.Hour

// request asks for quantity tokens from a bucket that holds limit, and gains one every interval.
type request struct {
	limit, quantity int64
	interval        time.Duration
}

// parse reads max-burst, count, period and the optional quantity.
func parse(args [][]byte) (r request, err error) {
	numbers := [...]int64{3: 1}
	if len(args) > len(numbers) {
		return r, plugins.ErrWrongArity
	}
	for i, arg := range args {
		if numbers[i], err = plugins.Int(arg); err != nil {
			return r, err
		}
	}
	burst, count, period, quantity := numbers[0], numbers[1], numbers[2], numbers[3]
	switch {
	case burst < 0 || quantity < 0:
		return r, errors.New("max-burst and quantity must not be negative")
	case count <= 0 || period <= 0:
		return r, errors.New("count and period must be positive")
	case period > int64(horizon/time.Second):
		return r, errors.New("period must be at most 100 years")
	}
	interval := time.Duration(period) * time.Second / time.Duration(count)
	switch {
	case interval == 0:
		return r, errors.New("the rate must be at most one token a nanosecond")
	case burst >= int64(horizon/interval):
		return r, errors.New("max-burst must refill within 100 years")
	}
	return request{limit: burst + 1, quantity: quantity, interval: interval}, nil
}

type verdict struct {
	limited bool
	// wait is how long until the request would pass, or 0 if it has or never will.
	wait time.Duration
	// booked is how long the bucket now needs to fill up.
	booked time.Duration
}

func (r request) decide(booked time.Duration) verdict {
	if r.quantity > r.limit {
		return verdict{limited: true, booked: booked}
	}
	if wait := booked - r.timeFor(r.limit-r.quantity); wait > 0 {
		return verdict{limited: true, wait: wait, booked: booked}
	}
	return verdict{booked: booked + r.timeFor(r.quantity)}
}

func (r request) timeFor(tokens int64) time.Duration { return time.Duration(tokens) * r.interval }

func (r request) answer(reply *resp.Writer, v verdict) {
	limited, retryAfter := int64(0), int64(-1)
	if v.limited {
		limited = 1
	}
	if v.wait > 0 {
		retryAfter = roundUp(v.wait, time.Second)
	}
	reply.Array(5)
	reply.Int(limited)
	reply.Int(r.limit)
	reply.Int(max(r.limit-roundUp(v.booked, r.interval), 0))
	reply.Int(retryAfter)
	reply.Int(roundUp(v.booked, time.Second))
}

func roundUp(d, unit time.Duration) int64 { return int64(d/unit + min(d%unit, 1)) }
