package option

import (
	"bytes"
	"math"

	"github.com/troupekv/troupe/plugins"
)

// Expiry returns the Unix milliseconds that the argument of the set's timed
// keyword stands for, or 0 without one. It refuses a number below least.
func (s Set) Expiry(c plugins.Call, arg []byte, least int64) (int64, error) {
	if !s.Has(Timed) {
		return 0, nil
	}
	n, err := plugins.Int(arg)
	if err != nil {
		return 0, err
	}
	origin, unit := s.origin(c), int64(1)
	most := math.MaxInt64 - origin
	if s.Has(EX | EXAT) {
		unit, least, most = 1000, max(least, math.MinInt64/1000), most/1000
	}
	if n < least || n > most {
		return 0, plugins.Errorf("ERR invalid expire time in '%s' command", bytes.ToLower(c.Args()[0]))
	}
	return origin + n*unit, nil
}

// Tell is the reverse of Expiry, to the nearest unit and never below 0.
func (s Set) Tell(c plugins.Call, at int64) int64 {
	millis := max(at-s.origin(c), 0)
	if s.Has(EX | EXAT) {
		return int64((uint64(millis) + 500) / 1000)
	}
	return millis
}

func (s Set) origin(c plugins.Call) int64 {
	if s.Has(EX | PX) {
		return c.Now()
	}
	return 0
}

// CheckRenewals returns an error if the set's [Renewals] contradict each other.
func (s Set) CheckRenewals() error {
	switch {
	case s.Has(NX) && s.Has(XX|GT|LT):
		return plugins.Error("ERR NX and XX, GT or LT options at the same time are not compatible")
	case s.HasSeveral(GT | LT):
		return plugins.Error("ERR GT and LT options at the same time are not compatible")
	}
	return nil
}

// Renews reports whether they let next replace an old expiry. None, which is 0, counts as later than any.
func (s Set) Renews(old, next int64) bool {
	if old == 0 {
		return !s.Has(XX | GT)
	}
	return !s.Has(NX) && (next > old || !s.Has(GT)) && (next < old || !s.Has(LT))
}
