package strings

import (
	"math"
	"math/big"
	"slices"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/change"
	"github.com/troupekv/troupe/plugins/internal/longdouble"
	"github.com/troupekv/troupe/plugins/internal/option"
	"github.com/troupekv/troupe/transport/resp"
)

// increment is a parsed INCREX. Its numbers are nil unless given.
type increment struct {
	by, lower, upper []byte
	float, saturate  bool
	// onlyNewExpiry leaves an expiry that the key has as it is.
	onlyNewExpiry bool
	lifetime      options
}

func parseIncrement(args [][]byte) (in increment, err error) {
	for ; len(args) > 0; args = args[1:] {
		is := func(word string) bool { return plugins.Is(args[0], word) }
		var target *[]byte
		switch lifetime := option.Named(args[0]) & (option.Timed | option.Persist); {
		case is("saturate") && !in.saturate:
			in.saturate = true
		case is("enx") && !in.onlyNewExpiry && !in.lifetime.Has(option.Persist):
			in.onlyNewExpiry = true
		case lifetime == option.Persist && in.lifetime.Set == 0 && !in.onlyNewExpiry:
			in.lifetime.Set = lifetime
		case lifetime&option.Timed != 0 && in.lifetime.Set == 0:
			in.lifetime.Set, target = lifetime, &in.lifetime.time
		case is("byint"), is("byfloat"):
			in.float, target = is("byfloat"), &in.by
		case is("lbound"):
			target = &in.lower
		case is("ubound"):
			target = &in.upper
		default:
			return in, plugins.ErrSyntax
		}
		if target != nil && (*target != nil || len(args) < 2) {
			return in, plugins.ErrSyntax
		} else if target != nil {
			*target, args = args[1], args[1:]
		}
	}
	if in.onlyNewExpiry && !in.lifetime.Has(option.Timed) {
		return in, plugins.Error("ERR ENX flag requires an expiration")
	}
	return in, nil
}

// number reads an argument or a value. An integer gets the precision to add to another exactly.
func (in increment) number(text []byte) (*big.Float, bool) {
	if in.float {
		n, ok := longdouble.Parse(text)
		return n.Float(), ok
	}
	n, ok := resp.ParseInt(text)
	return new(big.Float).SetPrec(66).SetInt64(n), ok
}

// limits returns the step and the two bounds.
func (in increment) limits() (by, lower, upper *big.Float, err error) {
	kind := "an integer or out of range"
	numbers := []*big.Float{big.NewFloat(1), new(big.Float).SetInt64(math.MinInt64), new(big.Float).SetInt64(math.MaxInt64)}
	if in.float {
		kind, numbers[1], numbers[2] = "a valid float", new(big.Float).Neg(longdouble.Largest()), longdouble.Largest()
	}
	for i, text := range [][]byte{in.by, in.lower, in.upper} {
		if n, ok := in.number(text); ok {
			numbers[i] = n
		} else if text != nil {
			return nil, nil, nil, plugins.Errorf("ERR %s is not %s", []string{"Increment", "LBOUND", "UBOUND"}[i], kind)
		}
	}
	switch by, lower, upper = numbers[0], numbers[1], numbers[2]; {
	case by.IsInf():
		err = plugins.Error("ERR BYFLOAT increment cannot be Infinity")
	case lower.Cmp(upper) > 0:
		err = plugins.Error("ERR LBOUND can't be greater than UBOUND")
	}
	return by, lower, upper, err
}

func (in increment) present(e plugins.Entry) (*big.Float, error) {
	text := []byte("0")
	if e.Exists() {
		text = e.Bytes()
	}
	switch n, ok := in.number(text); {
	case ok && n.IsInf():
		return nil, plugins.Error("ERR value cannot be Infinity")
	case ok:
		return n, nil
	case in.float:
		return nil, plugins.ErrNotFloat
	}
	return nil, plugins.ErrNotInteger
}

func increx(c plugins.Call) error {
	in, err := parseIncrement(c.Args()[2:])
	if err != nil {
		return err
	}
	by, lower, upper, err := in.limits()
	if err != nil {
		return err
	}
	at, err := in.lifetime.expiry(c)
	if err != nil {
		return err
	}
	e, err := c.Write(c.Args()[1], TypeName)
	if err != nil {
		return err
	}
	old, err := in.present(e)
	if err != nil {
		return err
	}
	sum := new(big.Float).Add(old, by)
	bounded := slices.MinFunc([]*big.Float{slices.MaxFunc([]*big.Float{sum, lower}, (*big.Float).Cmp), upper}, (*big.Float).Cmp)
	if bounded != sum && !in.saturate {
		in.reply(c.Reply(), old, new(big.Float))
		return nil
	}
	applied := new(big.Float).SetPrec(sum.Prec()).Sub(bounded, old)
	if _, accuracy := applied.Int64(); !in.float && accuracy != big.Exact {
		return plugins.Error("ERR applied increment would overflow")
	}
	if !longdouble.IsFinite(bounded) || !longdouble.IsFinite(applied) {
		return longdouble.ErrNotFinite
	}
	in.store(c, e, longdouble.Append(c.Scratch(64), bounded), at)
	in.reply(c.Reply(), bounded, applied)
	return nil
}

func (in increment) store(c plugins.Call, e plugins.Entry, value []byte, at int64) {
	key := c.Args()[1]
	if in.onlyNewExpiry && e.ExpiresAt() != 0 {
		at = 0
	}
	if c.HasPassed(at) {
		if e.Exists() {
			change.DeleteAsEffect(c, e, key)
		}
		return
	}
	e.SetBytes(value)
	e.Changed(plugins.EventString, map[bool]string{false: "incrby", true: "incrbyfloat"}[in.float])
	switch effect := c.Effect("SET").Bytes(key, value); {
	case at != 0:
		e.SetExpiry(at)
		e.Changed(plugins.EventGeneric, "expire")
		effect.Text("PXAT").Int(at)
	case !in.lifetime.Has(option.Persist):
		effect.Text("KEEPTTL")
	default:
		change.Persist(e)
	}
}

// reply writes the new value and the step that was applied.
func (in increment) reply(w *resp.Writer, numbers ...*big.Float) {
	w.Array(len(numbers))
	for _, n := range numbers {
		switch whole, _ := n.Int64(); {
		case !in.float:
			w.Int(whole)
		case w.RESP3:
			w.Raw(append(longdouble.Append([]byte{','}, n), '\r', '\n'))
		default:
			w.Bulk(longdouble.Append(nil, n))
		}
	}
}
