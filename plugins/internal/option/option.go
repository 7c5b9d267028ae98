// Package option is the keywords with which commands on strings, keys and the
// fields of hashes give a condition or an expiry, and what they mean.
package option

import "math/bits"

// Set is a set of keywords.
type Set uint16

// The keywords. Compare stands for IFEQ and its kin.
const (
	NX Set = 1 << iota
	XX
	GT
	LT
	FNX
	FXX
	Get
	Compare
	EX
	PX
	EXAT
	PXAT
	KeepTTL
	Persist

	// Timed are those that a time follows.
	Timed = EX | PX | EXAT | PXAT
	// Lifetimes exclude each other.
	Lifetimes = Timed | KeepTTL | Persist
	// Renewals are the conditions on an expiry that is there.
	Renewals = NX | XX | GT | LT
)

// TimedSyntax shows the keywords of [Timed].
const TimedSyntax = "EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds"

// Named returns the keyword that word is in any letter case, or 0.
func Named(word []byte) Set {
	var lower [len("keepttl")]byte
	if len(word) > len(lower) {
		return 0
	}
	for i, c := range word {
		lower[i] = c | 0x20
	}
	switch string(lower[:len(word)]) {
	case "nx":
		return NX
	case "xx":
		return XX
	case "gt":
		return GT
	case "lt":
		return LT
	case "fnx":
		return FNX
	case "fxx":
		return FXX
	case "get":
		return Get
	case "ex":
		return EX
	case "px":
		return PX
	case "exat":
		return EXAT
	case "pxat":
		return PXAT
	case "keepttl":
		return KeepTTL
	case "persist":
		return Persist
	case "ifeq", "ifne", "ifdeq", "ifdne":
		return Compare
	}
	return 0
}

// Has reports whether the set has any of some keywords.
func (s Set) Has(some Set) bool { return s&some != 0 }

// HasSeveral reports whether it has more than one of them.
func (s Set) HasSeveral(of Set) bool { return bits.OnesCount16(uint16(s&of)) > 1 }
