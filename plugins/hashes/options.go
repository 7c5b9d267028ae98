package hashes

import (
	"bytes"
	"math"
	"math/bits"
	"slices"

	"github.com/troupekv/troupe/plugins"
)

const errNumFields plugins.Error = "ERR numfields should be greater than 0 and match the provided number of fields"

// option is a set of the keywords that stand beside FIELDS.
type option uint16

const (
	optionNX option = 1 << iota
	optionXX
	optionGT
	optionLT
	optionFNX
	optionFXX
	optionEX
	optionPX
	optionEXAT
	optionPXAT
	optionKeepTTL
	optionPersist

	withTime = optionEX | optionPX | optionEXAT | optionPXAT
)

func optionNamed(word []byte) option {
	names := [...]string{"nx", "xx", "gt", "lt", "fnx", "fxx", "ex", "px", "exat", "pxat", "keepttl", "persist"}
	if i := slices.IndexFunc(names[:], func(name string) bool { return plugins.Is(word, name) }); i >= 0 {
		return 1 << i
	}
	return 0
}

// request is the arguments of a command with a list of FIELDS.
type request struct {
	given option
	// time is the argument of the option that has one.
	time []byte
	// fields has the names, each followed by its value where the command takes those.
	fields [][]byte
}

func (r request) has(some option) bool { return r.given&some != 0 }

func (r request) several(of option) bool { return bits.OnesCount16(uint16(r.given&of)) > 1 }

// parse reads options and a list of fields of the given width. Redis also takes options after the list.
func parse(args [][]byte, allowed option, width int) (r request, err error) {
	for len(args) > 0 {
		if r.fields == nil && len(args) > 1 && plugins.Is(args[0], "fields") {
			count, err := plugins.Int(args[1])
			if err != nil {
				return r, err
			}
			if count < 1 || count > int64(len(args[2:])/width) {
				return r, errNumFields
			}
			r.fields, args = args[2:][:int(count)*width], args[2+int(count)*width:]
			continue
		}
		switch next := optionNamed(args[0]) & allowed; {
		case next&withTime != 0 && len(args) > 1:
			r.given, r.time, args = r.given|next, args[1], args[2:]
		case next != 0 && next&withTime == 0:
			r.given, args = r.given|next, args[1:]
		case r.fields != nil, plugins.Is(args[0], "fields"):
			return r, errNumFields
		case allowed&optionGT != 0:
			return r, plugins.Errorf("ERR Unsupported option %.128s", args[0])
		default:
			return r, plugins.ErrSyntax
		}
	}
	if r.fields == nil {
		return r, errNumFields
	}
	return r, r.checkConflicts(allowed)
}

func (r request) checkConflicts(allowed option) error {
	switch {
	case allowed&optionGT != 0 && r.has(optionNX) && r.has(optionXX|optionGT|optionLT):
		return plugins.Error("ERR NX and XX, GT or LT options at the same time are not compatible")
	case r.several(optionGT | optionLT):
		return plugins.Error("ERR GT and LT options at the same time are not compatible")
	case r.several(optionNX | optionXX), r.several(optionFNX | optionFXX), r.several(withTime | optionKeepTTL | optionPersist):
		return plugins.ErrSyntax
	}
	return nil
}

// expiry returns the Unix milliseconds that the request asks for, or 0 if it has no time.
func (r request) expiry(c plugins.Call) (int64, error) {
	if !r.has(withTime) {
		return 0, nil
	}
	n, err := plugins.Int(r.time)
	if err != nil {
		return 0, err
	}
	base, unit := int64(0), int64(1)
	if r.has(optionEX | optionPX) {
		base = c.Now()
	}
	if r.has(optionEX | optionEXAT) {
		unit = 1000
	}
	if n < 0 || n > (math.MaxInt64-base)/unit {
		return 0, plugins.Errorf("ERR invalid expire time in '%s' command", bytes.ToLower(c.Args()[0]))
	}
	return min(max(base+n*unit, 1), lastExpiry), nil
}
