package engine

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

// UsagePolicy says what the 24 access bits of each key hold: the second of its
// last use or, by frequency, the minute of its last use and a logarithmic count.
type UsagePolicy struct {
	ByFrequency atomic.Bool
	// IgnoresReads counts only a write as a use.
	IgnoresReads atomic.Bool
	// LogFactor and DecayMinutes are lfu-log-factor and lfu-decay-time.
	LogFactor, DecayMinutes atomic.Int64
}

func (p *UsagePolicy) initial(now int64) uint32 {
	if p.ByFrequency.Load() {
		return withCount(now, firstCount)
	}
	return withSecond(now)
}

// Idle returns the seconds since a key's last use.
func (p *UsagePolicy) Idle(access uint32, now int64) int64 {
	// Clocks of parallel turns differ a little, which must not read as half a year.
	const slack = 60
	return max(int64((withSecond(now)+slack-access)&secondsMask)-slack, 0)
}

// Count returns a key's count of uses, less what has decayed.
func (p *UsagePolicy) Count(access uint32, now int64) int {
	count := int64(access & maxCount)
	if period := p.DecayMinutes.Load(); period > 0 {
		count -= max(int64((withCount(now, 0)>>8+1-access>>8)&minutesMask)-1, 0) / period
	}
	return int(max(count, 0))
}

func withSecond(now int64) uint32 { return uint32(now/1000) & secondsMask }

func withCount(now int64, count int) uint32 { return uint32(now/60_000)&minutesMask<<8 | uint32(count) }

func (e *entry) touch() {
	p, now := &e.runner.engine.Usage, e.runner.now
	old, access := e.item.Access(), withSecond(now)
	if p.ByFrequency.Load() {
		count := p.Count(old, now)
		if odds := int64(max(count-firstCount, 0))*p.LogFactor.Load() + 1; count < maxCount && rand.Int64N(odds) == 0 {
			count++
		}
		access = withCount(now, count)
	}
	if access != old {
		e.item.SetAccess(access)
	}
}

func (e *entry) Idle() (int64, bool) {
	p := &e.runner.engine.Usage
	return p.Idle(e.item.Access(), e.runner.now), !p.ByFrequency.Load()
}

func (e *entry) Frequency() (int, bool) {
	p := &e.runner.engine.Usage
	return p.Count(e.item.Access(), e.runner.now), p.ByFrequency.Load()
}

func (e *entry) SetIdle(seconds int64) {
	if !e.runner.engine.Usage.ByFrequency.Load() {
		e.item.SetAccess(withSecond(e.runner.now - min(seconds, secondsMask-120)*1000))
	}
}

func (e *entry) SetFrequency(count int) {
	if e.runner.engine.Usage.ByFrequency.Load() {
		e.item.SetAccess(withCount(e.runner.now, min(max(count, 0), maxCount)))
	}
}
