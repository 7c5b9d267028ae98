package hashes

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/option"
)

const errNumFields plugins.Error = "ERR numfields should be greater than 0 and match the provided number of fields"

// request is the arguments of a command with a list of FIELDS.
type request struct {
	option.Set
	// time is the argument of the option that has one.
	time []byte
	// fields has the names, each followed by its value where the command takes those.
	fields [][]byte
}

// parse reads options and a list of fields of the given width. Redis also takes options after the list.
func parse(args [][]byte, allowed option.Set, width int) (r request, err error) {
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
		switch next := option.Named(args[0]) & allowed; {
		case next&option.Timed != 0 && len(args) > 1:
			r.Set, r.time, args = r.Set|next, args[1], args[2:]
		case next != 0 && next&option.Timed == 0:
			r.Set, args = r.Set|next, args[1:]
		case r.fields != nil, plugins.Is(args[0], "fields"):
			return r, errNumFields
		case allowed == option.Renewals:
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

func (r request) checkConflicts(allowed option.Set) error {
	switch {
	case allowed == option.Renewals:
		return r.CheckRenewals()
	case r.HasSeveral(option.NX | option.XX), r.HasSeveral(option.FNX | option.FXX), r.HasSeveral(option.Lifetimes):
		return plugins.ErrSyntax
	}
	return nil
}

// expiry returns the Unix milliseconds that the request asks for, or 0 if it has no time.
func (r request) expiry(c plugins.Call) (int64, error) {
	at, err := r.Expiry(c, r.time, 0)
	if err != nil || !r.Has(option.Timed) {
		return 0, err
	}
	return min(max(at, 1), lastExpiry), nil
}
