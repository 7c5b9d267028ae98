package keys

import (
	"math"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/answer"
	"github.com/troupekv/troupe/plugins/internal/change"
	"github.com/troupekv/troupe/plugins/internal/option"
)

func expiryCommands() []plugins.Command {
	const conditions = " [NX | XX | GT | LT]"
	updates := plugins.FirstKey(plugins.RW | plugins.Update)
	reads := plugins.FirstKey(plugins.RO | plugins.Access)
	return []plugins.Command{
		{Name: "expire", Syntax: "key seconds" + conditions, Summary: "Has a key expire after some seconds.",
			Arity: -3, Flags: write | fast, Keys: updates, Run: expire(option.EX)},
		{Name: "pexpire", Syntax: "key milliseconds" + conditions, Summary: "Has a key expire after some milliseconds.",
			Arity: -3, Flags: write | fast, Keys: updates, Run: expire(option.PX)},
		{Name: "expireat", Syntax: "key unix-time-seconds" + conditions, Summary: "Has a key expire at a Unix time in seconds.",
			Arity: -3, Flags: write | fast, Keys: updates, Run: expire(option.EXAT)},
		{Name: "pexpireat", Syntax: "key unix-time-milliseconds" + conditions, Summary: "Has a key expire at a Unix time in milliseconds.",
			Arity: -3, Flags: write | fast, Keys: updates, Run: expire(option.PXAT)},
		{Name: "persist", Syntax: "key", Summary: "Takes away a key's expiry.",
			Arity: 2, Flags: write | fast, Keys: updates, Run: persist},
		{Name: "ttl", Syntax: "key", Summary: "Tells how many seconds a key has left: -1 without an expiry, -2 without the key.",
			Arity: 2, Flags: read | fast, Keys: reads, Tips: []string{tipVaries}, Run: ttl(option.EX)},
		{Name: "pttl", Syntax: "key", Summary: "Is TTL in milliseconds.",
			Arity: 2, Flags: read | fast, Keys: reads, Tips: []string{tipVaries}, Run: ttl(option.PX)},
		{Name: "expiretime", Syntax: "key", Summary: "Tells the Unix second at which a key expires: -1 without an expiry, -2 without the key.",
			Arity: 2, Flags: read | fast, Keys: reads, Run: ttl(option.EXAT)},
		{Name: "pexpiretime", Syntax: "key", Summary: "Is EXPIRETIME in milliseconds.",
			Arity: 2, Flags: read | fast, Keys: reads, Run: ttl(option.PXAT)},
	}
}

func expire(unit option.Set) plugins.Handler {
	return func(c plugins.Call) error {
		args := c.Args()
		when, err := parseRenewals(args[3:])
		if err != nil {
			return err
		}
		at, err := unit.Expiry(c, args[2], math.MinInt64)
		if err != nil {
			return err
		}
		e, err := c.Write(args[1], plugins.Any)
		if err != nil {
			return err
		}
		done := e.Exists() && when.Renews(e.ExpiresAt(), at)
		if done {
			change.Expire(c, e, args[1], max(at, 1)) // Zero would mean never.
		}
		answer.Flag(c.Reply(), done)
		return nil
	}
}

func parseRenewals(args [][]byte) (when option.Set, err error) {
	for _, arg := range args {
		next := option.Named(arg)
		if !next.Has(option.Renewals) {
			return 0, plugins.Errorf("ERR Unsupported option %s", arg)
		}
		when |= next
	}
	return when, when.CheckRenewals()
}

func persist(c plugins.Call) error {
	e, err := c.Write(c.Args()[1], plugins.Any)
	if err != nil {
		return err
	}
	answer.Flag(c.Reply(), change.Persist(e))
	return nil
}

func ttl(unit option.Set) plugins.Handler {
	return func(c plugins.Call) error {
		switch v := c.Peek(c.Args()[1]); {
		case !v.Exists():
			c.Reply().Int(-2)
		case v.ExpiresAt() == 0:
			c.Reply().Int(-1)
		default:
			c.Reply().Int(unit.Tell(c, v.ExpiresAt()))
		}
		return nil
	}
}
