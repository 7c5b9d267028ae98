package bitmaps

import "math"

// field is an integer of 1 to 64 bits inside a string. Unsigned ones have at
// most 63, so every value fits an int64.
type field struct {
	offset, width int
	signed        bool
}

// overflow is what to do with a value that does not fit its field.
type overflow int

const (
	wrap overflow = iota
	saturate
	fail
)

// size is the length of the shortest string that holds the field.
func (f field) size() int { return (f.offset + f.width + 7) / 8 }

func (f field) get(value []byte) int64 {
	var n int64
	for i := range f.width {
		n = n<<1 | bitAt(value, f.offset+i)
	}
	return f.truncate(n)
}

func (f field) put(value []byte, n int64) {
	for at := f.offset + f.width - 1; at >= f.offset; at, n = at-1, n>>1 {
		shift := 7 - at%8
		value[at/8] = value[at/8]&^(1<<shift) | byte(n&1)<<shift
	}
}

// truncate keeps the low bits of n, as the field would.
func (f field) truncate(n int64) int64 {
	spare := 64 - f.width
	if f.signed {
		return n << spare >> spare
	}
	return int64(uint64(n) << spare >> spare)
}

func (f field) bounds() (low, high int64) {
	if f.signed {
		return math.MinInt64 >> (64 - f.width), math.MaxInt64 >> (64 - f.width)
	}
	return 0, math.MaxInt64 >> (63 - f.width)
}

// add returns what the field holds after adding delta to old, which it can hold.
func (f field) add(old, delta int64, policy overflow) (sum int64, ok bool) {
	low, high := f.bounds()
	sum = old + delta
	if carried := (sum < old) != (delta < 0); !carried && low <= sum && sum <= high {
		return sum, true
	}
	switch {
	case policy == wrap:
		return f.truncate(sum), true
	case delta < 0:
		return low, policy == saturate
	}
	return high, policy == saturate
}

// fit returns what the field holds after being set to n.
func (f field) fit(n int64, policy overflow) (fitted int64, ok bool) {
	if !f.signed && n < 0 && policy == saturate {
		_, high := f.bounds() // Redis reads the argument as unsigned too.
		return high, true
	}
	return f.add(0, n, policy)
}
