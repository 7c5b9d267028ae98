package keys

import (
	"bytes"
	"math"

	"github.com/troupekv/troupe/plugins"
)

// clock is how a command counts time.
type clock struct {
	// unit is in milliseconds.
	unit     int64
	absolute bool
}

func expiryCommands() []plugins.Command {
	const conditions = " [NX | XX | GT | LT]"
	seconds, millis := clock{unit: 1000}, clock{unit: 1}
	unixSeconds, unixMillis := clock{unit: 1000, absolute: true}, clock{unit: 1, absolute: true}
	updates := plugins.FirstKey(plugins.RW | plugins.Update)
	reads := plugins.FirstKey(plugins.RO | plugins.Access)
	return []plugins.Command{
		{Name: "expire", Syntax: "key seconds" + conditions, Summary: "Has a key expire after some seconds.",
			Arity: -3, Flags: write | fast, Keys: updates, Run: seconds.expire},
		{Name: "pexpire", Syntax: "key milliseconds" + conditions, Summary: "Has a key expire after some milliseconds.",
			Arity: -3, Flags: write | fast, Keys: updates, Run: millis.expire},
		{Name: "expireat", Syntax: "key unix-time-seconds" + conditions, Summary: "Has a key expire at a Unix time in seconds.",
			Arity: -3, Flags: write | fast, Keys: updates, Run: unixSeconds.expire},
		{Name: "pexpireat", Syntax: "key unix-time-milliseconds" + conditions, Summary: "Has a key expire at a Unix time in milliseconds.",
			Arity: -3, Flags: write | fast, Keys: updates, Run: unixMillis.expire},
		{Name: "persist", Syntax: "key", Summary: "Takes away a key's expiry.",
			Arity: 2, Flags: write | fast, Keys: updates, Run: persist},
		{Name: "ttl", Syntax: "key", Summary: "Tells how many seconds a key has left: -1 without an expiry, -2 without the key.",
			Arity: 2, Flags: read | fast, Keys: reads, Tips: []string{tipVaries}, Run: seconds.ttl},
		{Name: "pttl", Syntax: "key", Summary: "Is TTL in milliseconds.",
			Arity: 2, Flags: read | fast, Keys: reads, Tips: []string{tipVaries}, Run: millis.ttl},
		{Name: "expiretime", Syntax: "key", Summary: "Tells the Unix second at which a key expires: -1 without an expiry, -2 without the key.",
			Arity: 2, Flags: read | fast, Keys: reads, Run: unixSeconds.ttl},
		{Name: "pexpiretime", Syntax: "key", Summary: "Is EXPIRETIME in milliseconds.",
			Arity: 2, Flags: read | fast, Keys: reads, Run: unixMillis.ttl},
	}
}

func (k clock) origin(c plugins.Call) int64 {
	if k.absolute {
		return 0
	}
	return c.Now()
}

// instant converts n of the clock's units to Unix milliseconds.
func (k clock) instant(c plugins.Call, n int64) (int64, error) {
	origin := k.origin(c)
	if n < math.MinInt64/k.unit || n > (math.MaxInt64-origin)/k.unit {
		return 0, plugins.Errorf("ERR invalid expire time in '%s' command", bytes.ToLower(c.Args()[0]))
	}
	return origin + n*k.unit, nil
}

func (k clock) expire(c plugins.Call) error {
	args := c.Args()
	when, err := parseCondition(args[3:])
	if err != nil {
		return err
	}
	at, err := plugins.Int(args[2])
	if err != nil {
		return err
	}
	if at, err = k.instant(c, at); err != nil {
		return err
	}
	e, err := c.Write(args[1], plugins.Any)
	if err != nil {
		return err
	}
	done := e.Exists() && when.allows(e.ExpiresAt(), at)
	switch at = max(at, 1); { // Zero would mean never.
	case !done:
	case c.HasPassed(at):
		e.Delete()
		e.Changed(plugins.EventExpired, "expired")
		c.Effect("DEL").Bytes(args[1])
	default:
		e.SetExpiry(at)
		e.Changed(plugins.EventGeneric, "expire")
		c.Effect("PEXPIREAT").Bytes(args[1]).Int(at)
	}
	replyDone(c, done)
	return nil
}

// condition is when EXPIRE may change an expiry.
type condition struct{ unset, set, later, sooner bool }

func parseCondition(args [][]byte) (when condition, err error) {
	for _, arg := range args {
		switch {
		case plugins.Is(arg, "nx"):
			when.unset = true
		case plugins.Is(arg, "xx"):
			when.set = true
		case plugins.Is(arg, "gt"):
			when.later = true
		case plugins.Is(arg, "lt"):
			when.sooner = true
		default:
			return when, plugins.Errorf("ERR Unsupported option %s", arg)
		}
	}
	switch {
	case when.unset && (when.set || when.later || when.sooner):
		err = plugins.Error("ERR NX and XX, GT or LT options at the same time are not compatible")
	case when.later && when.sooner:
		err = plugins.Error("ERR GT and LT options at the same time are not compatible")
	}
	return when, err
}

func (when condition) allows(current, next int64) bool {
	if current == 0 {
		return !when.set && !when.later
	}
	return !when.unset && (!when.later || next > current) && (!when.sooner || next < current)
}

func persist(c plugins.Call) error {
	e, err := c.Write(c.Args()[1], plugins.Any)
	if err != nil {
		return err
	}
	expires := e.ExpiresAt() != 0
	if expires {
		e.SetExpiry(0)
		e.Changed(plugins.EventGeneric, "persist")
	}
	replyDone(c, expires)
	return nil
}

func (k clock) ttl(c plugins.Call) error {
	switch v := c.Peek(c.Args()[1]); {
	case !v.Exists():
		c.Reply().Int(-2)
	case v.ExpiresAt() == 0:
		c.Reply().Int(-1)
	default:
		left, unit := uint64(max(v.ExpiresAt()-k.origin(c), 0)), uint64(k.unit)
		c.Reply().Int(int64((left + unit/2) / unit))
	}
	return nil
}
