package strings

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/compare"
	"github.com/troupekv/troupe/plugins/internal/option"
)

const conditions = option.NX | option.XX | option.Compare

// options are those of SET and GETEX.
type options struct {
	option.Set
	// time is the argument of the timed option.
	time      []byte
	condition compare.Condition
}

func parseOptions(args [][]byte, allowed option.Set) (options, error) {
	var o options
	for i := 0; i < len(args); i++ {
		next := option.Named(args[i]) & allowed
		if next&o.Set == option.Compare {
			return o, plugins.ErrSyntax
		}
		o.Set |= next
		if next&(option.Timed|option.Compare) != 0 {
			i++
		}
		if next == 0 || i == len(args) || o.HasSeveral(conditions) || o.HasSeveral(option.Lifetimes) {
			return o, plugins.ErrSyntax
		}
		if next&option.Timed != 0 {
			o.time = args[i]
		} else if next == option.Compare {
			o.condition, _ = compare.Parse(args[i-1], args[i])
		}
	}
	return o, nil
}

// expiry returns the Unix milliseconds that a timed option asks for, or 0 without one.
func (o options) expiry(c plugins.Call) (int64, error) { return o.Expiry(c, o.time, 1) }
