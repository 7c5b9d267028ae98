package argument

import "github.com/troupekv/troupe/plugins"

// Span is a range as a client gives it. Both ends are included, and count from the back if negative.
type Span struct{ First, Last int64 }

// ParseSpan reads the two ends.
func ParseSpan(first, last []byte) (s Span, err error) {
	if s.First, err = plugins.Int(first); err == nil {
		s.Last, err = plugins.Int(last)
	}
	return s, err
}

// Within returns the part of the span that a collection of some length has, as a half-open range.
func (s Span) Within(length int) (from, to int) {
	n := int64(length)
	if s.First < 0 {
		s.First = max(s.First+n, 0)
	}
	if s.Last < 0 {
		s.Last += n
	}
	if s.Last = min(s.Last, n-1); s.First > s.Last {
		return 0, 0
	}
	return int(s.First), int(s.Last + 1)
}

// WithinString is Within for a string, where a Last before the start means the start.
func (s Span) WithinString(length int) (from, to int) {
	return Span{s.First, max(s.Last, -int64(length))}.Within(length)
}

// IsBackwards reports that both ends count from the back, and are in the wrong order.
func (s Span) IsBackwards() bool { return s.Last < s.First && s.First < 0 }
