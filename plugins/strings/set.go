package strings

import (
	"math"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/change"
	"github.com/troupekv/troupe/plugins/internal/option"
)

// longValue is the length from which a copy is worth avoiding.
const longValue = 1 << 20

func set(c plugins.Call) error {
	args := c.Args()
	if len(args) == 3 {
		put(c.Overwrite(args[1], TypeName), args[2], 0)
		c.Reply().OK()
		return nil
	}
	o, err := parseOptions(args[3:], conditions|option.Timed|option.Get|option.KeepTTL)
	if err != nil {
		return err
	}
	return setWith(c, args[1], args[2], o)
}

func put(e plugins.Entry, value []byte, expiresAt int64) {
	var adopter plugins.Adopter
	if len(value) >= longValue {
		adopter, _ = e.(plugins.Adopter)
	}
	if adopter != nil {
		adopter.Adopt(value, expiresAt)
	} else {
		e.Put(value, expiresAt)
	}
	e.Changed(plugins.EventString, "set")
}

func setWith(c plugins.Call, key, value []byte, o options) error {
	at, err := o.expiry(c)
	if err == nil && o.Has(option.Get) {
		err = get(c)
	}
	if err != nil {
		return err
	}
	e := c.Overwrite(key, TypeName)
	refused, err := o.refuses(c, e)
	if err != nil {
		return err
	}
	if !refused {
		store(c, e, key, value, at, o.Has(option.KeepTTL))
	}
	switch {
	case o.Has(option.Get):
	case refused:
		c.Reply().Null()
	default:
		c.Reply().OK()
	}
	return nil
}

// store writes a value, and replicates that as a SET which depends on neither
// the clock nor a condition.
func store(c plugins.Call, e plugins.Entry, key, value []byte, at int64, keepExpiry bool) {
	switch {
	case c.HasPassed(at):
		if e.Exists() {
			change.ExpireNow(c, e, key)
		}
	case at != 0:
		put(e, value, at)
		e.Changed(plugins.EventGeneric, "expire")
		c.Effect("SET").Bytes(key, value).Text("PXAT").Int(at)
	case keepExpiry:
		put(e, value, e.ExpiresAt())
		c.Effect("SET").Bytes(key, value).Text("KEEPTTL")
	default:
		put(e, value, 0)
		c.Effect("SET").Bytes(key, value)
	}
}

// keyUseOfSet asks for permission to read only when GET or a comparison is given.
func keyUseOfSet(args [][]byte) plugins.KeyUse {
	for _, arg := range args[3:] {
		if option.Named(arg).Has(option.Get | option.Compare) {
			return plugins.RW | plugins.Access | plugins.Update
		}
	}
	return plugins.OW | plugins.Update
}

func setFor(unit option.Set) plugins.Handler {
	return func(c plugins.Call) error {
		args := c.Args()
		return setWith(c, args[1], args[3], options{Set: unit, time: args[2]})
	}
}

func getset(c plugins.Call) error {
	return setWith(c, c.Args()[1], c.Args()[2], options{Set: option.Get})
}

func setnx(c plugins.Call) error {
	e := c.Overwrite(c.Args()[1], TypeName)
	if e.Exists() {
		c.Reply().Int(0)
		return nil
	}
	put(e, c.Args()[2], 0)
	c.Reply().Int(1)
	return nil
}

func mset(c plugins.Call) error {
	pairs := c.Args()[1:]
	if len(pairs)%2 != 0 {
		return plugins.ErrWrongArity
	}
	putPairs(c, pairs)
	c.Reply().OK()
	return nil
}

func msetnx(c plugins.Call) error {
	pairs := c.Args()[1:]
	if len(pairs)%2 != 0 {
		return plugins.ErrWrongArity
	}
	if !allKeys(c, pairs, false) {
		c.Reply().Int(0)
		return nil
	}
	putPairs(c, pairs)
	c.Reply().Int(1)
	return nil
}

func putPairs(c plugins.Call, pairs [][]byte) {
	for i := 0; i < len(pairs); i += 2 {
		put(c.Overwrite(pairs[i], TypeName), pairs[i+1], 0)
	}
}

// allKeys reports whether every key of the pairs exists, or every one is missing.
func allKeys(c plugins.Call, pairs [][]byte, exist bool) bool {
	for i := 0; i < len(pairs); i += 2 {
		if c.Overwrite(pairs[i], TypeName).Exists() != exist {
			return false
		}
	}
	return true
}

func msetex(c plugins.Call) error {
	count, err := plugins.Int(c.Args()[1])
	if err != nil || count < 1 || count > math.MaxInt32 {
		return plugins.Error("ERR invalid numkeys value or out of range")
	}
	rest := c.Args()[2:]
	if count > int64(len(rest)/2) {
		return plugins.ErrSyntax
	}
	pairs := rest[:2*count]
	o, err := parseOptions(rest[2*count:], option.NX|option.XX|option.Timed|option.KeepTTL)
	if err != nil {
		return err
	}
	at, err := o.expiry(c)
	if err != nil {
		return err
	}
	if o.Has(conditions) && !allKeys(c, pairs, o.Has(option.XX)) {
		c.Reply().Int(0)
		return nil
	}
	for i := 0; i < len(pairs); i += 2 {
		store(c, c.Overwrite(pairs[i], TypeName), pairs[i], pairs[i+1], at, o.Has(option.KeepTTL))
	}
	c.Reply().Int(1)
	return nil
}
