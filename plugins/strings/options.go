package strings

import (
	"bytes"
	"math"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/compare"
)

// option is a set of the keywords of SET and GETEX.
type option uint16

const (
	optionNX option = 1 << iota
	optionXX
	optionGet
	optionEX
	optionPX
	optionEXAT
	optionPXAT
	optionKeepTTL
	optionPersist
	// optionCompare stands for IFEQ and its kin.
	optionCompare

	conditions = optionNX | optionXX | optionCompare
	timed      = optionEX | optionPX | optionEXAT | optionPXAT
	lifetimes  = timed | optionKeepTTL | optionPersist
)

func optionNamed(word []byte) option {
	var lower [len("keepttl")]byte
	if len(word) > len(lower) {
		return 0
	}
	for i, c := range word {
		lower[i] = c | 0x20
	}
	switch string(lower[:len(word)]) {
	case "nx":
		return optionNX
	case "xx":
		return optionXX
	case "get":
		return optionGet
	case "ex":
		return optionEX
	case "px":
		return optionPX
	case "exat":
		return optionEXAT
	case "pxat":
		return optionPXAT
	case "keepttl":
		return optionKeepTTL
	case "persist":
		return optionPersist
	case "ifeq", "ifne", "ifdeq", "ifdne":
		return optionCompare
	}
	return 0
}

type options struct {
	given option
	// time is the argument of the timed option.
	time      []byte
	condition compare.Condition
}

func (o options) has(some option) bool { return o.given&some != 0 }

func parseOptions(args [][]byte, allowed option) (options, error) {
	var o options
	for i := 0; i < len(args); i++ {
		next := optionNamed(args[i]) & allowed
		if next&o.given == optionCompare {
			return o, plugins.ErrSyntax
		}
		o.given |= next
		if next&(timed|optionCompare) != 0 {
			i++
		}
		if next == 0 || i == len(args) || several(o.given&conditions) || several(o.given&lifetimes) {
			return o, plugins.ErrSyntax
		}
		if next&timed != 0 {
			o.time = args[i]
		} else if next == optionCompare {
			o.condition, _ = compare.Parse(args[i-1], args[i])
		}
	}
	return o, nil
}

func several(set option) bool { return set&(set-1) != 0 }

// expiry returns the Unix milliseconds that a timed option asks for, or 0 without one.
func (o options) expiry(c plugins.Call) (int64, error) {
	if !o.has(timed) {
		return 0, nil
	}
	n, err := plugins.Int(o.time)
	if err != nil {
		return 0, err
	}
	base, unit := int64(0), int64(1)
	if o.has(optionEX | optionPX) {
		base = c.Now()
	}
	limit := math.MaxInt64 - base
	if o.has(optionEX | optionEXAT) {
		unit, limit = 1000, limit/1000
	}
	if n <= 0 || n > limit {
		return 0, plugins.Errorf("ERR invalid expire time in '%s' command", bytes.ToLower(c.Args()[0]))
	}
	return base + n*unit, nil
}
