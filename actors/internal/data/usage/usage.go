// Package usage keeps track of how recently or how often each key is used, in
// 24 access bits of its record. Eviction goes by it. Times are in Unix milliseconds.
package usage

import (
	"math/rand/v2"
	"sync/atomic"
)

const (
	secondsMask = 1<<24 - 1
	minutesMask = 1<<16 - 1
	// firstCount spares a new key from being the first one evicted.
	firstCount = 5
	maxCount   = 255
)

// Policy says what the 24 access bits of each key hold: the second of its
// last use or, by frequency, the minute of its last use and a logarithmic count.
type Policy struct {
	ByFrequency atomic.Bool
	// IgnoresReads counts only a write as a use.
	IgnoresReads atomic.Bool
	// LogFactor and DecayMinutes are lfu-log-factor and lfu-decay-time.
	LogFactor, DecayMinutes atomic.Int64
}

// NewPolicy returns a policy by recency, with Redis's defaults for frequency.
func NewPolicy() *Policy {
	p := &Policy{}
	p.LogFactor.Store(10)
	p.DecayMinutes.Store(1)
	return p
}

// Initial returns the access bits of a new key.
func (p *Policy) Initial(now int64) uint32 {
	if p.ByFrequency.Load() {
		return withCount(now, firstCount)
	}
	return withSecond(now)
}

// Idle returns the seconds since a key's last use.
func (p *Policy) Idle(access uint32, now int64) int64 {
	// Clocks of parallel turns differ a little, which must not read as half a year.
	const slack = 60
	return max(int64((withSecond(now)+slack-access)&secondsMask)-slack, 0)
}

// Count returns a key's count of uses, less what has decayed.
func (p *Policy) Count(access uint32, now int64) int {
	count := int64(access & maxCount)
	if period := p.DecayMinutes.Load(); period > 0 {
		count -= max(int64((withCount(now, 0)>>8+1-access>>8)&minutesMask)-1, 0) / period
	}
	return int(max(count, 0))
}

// Touch returns a key's access bits after one more use.
func (p *Policy) Touch(access uint32, now int64) uint32 {
	if !p.ByFrequency.Load() {
		return withSecond(now)
	}
	count := p.Count(access, now)
	if odds := int64(max(count-firstCount, 0))*p.LogFactor.Load() + 1; count < maxCount && rand.Int64N(odds) == 0 {
		count++
	}
	return withCount(now, count)
}

// IdleFor returns the access bits of a key that was last used so many seconds ago, for a policy by recency.
func IdleFor(seconds, now int64) uint32 { return withSecond(now - min(seconds, secondsMask-120)*1000) }

// Counted returns the access bits of a key with a count of uses, for a policy by frequency.
func Counted(count int, now int64) uint32 { return withCount(now, min(max(count, 0), maxCount)) }

// Loaded returns the access bits of a key from a file, which may give its idle
// seconds or its count. A negative count is none.
func (p *Policy) Loaded(idle int64, count int, now int64) uint32 {
	switch byFrequency := p.ByFrequency.Load(); {
	case byFrequency && count >= 0:
		return Counted(count, now)
	case !byFrequency && idle > 0:
		return IdleFor(min(idle, secondsMask/2), now)
	}
	return p.Initial(now)
}

func withSecond(now int64) uint32 { return uint32(now/1000) & secondsMask }

func withCount(now int64, count int) uint32 { return uint32(now/60_000)&minutesMask<<8 | uint32(count) }
