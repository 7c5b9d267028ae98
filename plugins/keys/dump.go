package keys

import (
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/change"
	"github.com/troupekv/troupe/plugins/internal/option"
)

func (p *plugin) dumpCommands() []plugins.Command {
	plain := plugins.Command{
		Name: "restore", Syntax: "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]",
		Summary: "Creates a key from what DUMP gave.",
		Arity:   -4, Flags: write | plugins.DenyOOM | plugins.Imports, Categories: plugins.CategoryDangerous,
		Keys: plugins.FirstKey(plugins.OW | plugins.Update), Run: p.restore,
	}
	asking := plain
	asking.Name, asking.Summary = "restore-asking", "Is RESTORE into a slot that is being imported. MIGRATE sends it."
	asking.Flags |= plugins.Asking
	return []plugins.Command{plain, asking, {
		Name: "dump", Syntax: "key", Summary: "Serializes a value in Redis's format, for RESTORE.",
		Arity: 2, Flags: read, Keys: plugins.FirstKey(plugins.RO | plugins.Access), Tips: []string{tipVaries}, Run: dump,
	}}
}

func dump(c plugins.Call) error {
	v, err := c.Read(c.Args()[1], plugins.Any)
	if err != nil {
		return err
	}
	if v.Exists() {
		c.Reply().Bulk(c.Dump(v))
	} else {
		c.Reply().Null()
	}
	return nil
}

type restoreOptions struct {
	replace, absolute bool
	// idle and frequency are -1 unless given.
	idle, frequency int64
}

func parseRestore(args [][]byte) (o restoreOptions, err error) {
	o.idle, o.frequency = -1, -1
	for i := 0; i < len(args) && err == nil; i++ {
		switch hasValue := i+1 < len(args); {
		case plugins.Is(args[i], "replace"):
			o.replace = true
		case plugins.Is(args[i], "absttl"):
			o.absolute = true
		case plugins.Is(args[i], "idletime") && hasValue && o.frequency < 0:
			i++
			if o.idle, err = plugins.Int(args[i]); o.idle < 0 {
				err = plugins.Error("ERR Invalid IDLETIME value, must be >= 0")
			}
		case plugins.Is(args[i], "freq") && hasValue && o.idle < 0:
			i++
			if o.frequency, err = plugins.Int(args[i]); o.frequency < 0 || o.frequency > 255 {
				err = plugins.Error("ERR Invalid FREQ value, must be >= 0 and <= 255")
			}
		default:
			err = plugins.ErrSyntax
		}
	}
	return o, err
}

// expiry reads the ttl argument as Unix milliseconds, or 0 for none.
func (o restoreOptions) expiry(c plugins.Call, arg []byte) (int64, error) {
	switch n, err := plugins.Int(arg); {
	case n < 0:
		return 0, plugins.Error("ERR Invalid TTL value, must be >= 0")
	case n == 0:
		return 0, err
	case o.absolute:
		return n, nil
	}
	return option.PX.Expiry(c, arg, 1)
}

func (p *plugin) restore(c plugins.Call) error {
	args := c.Args()
	key, payload := args[1], args[3]
	if p.versionCheck.Get() == "relaxed" {
		payload = rdb.Backdate(payload)
	}
	o, err := parseRestore(args[4:])
	if err != nil {
		return err
	}
	e, err := c.Write(key, plugins.Any)
	if err != nil {
		return err
	}
	if e.Exists() && !o.replace {
		return plugins.Error("BUSYKEY Target key name already exists.")
	}
	at, err := o.expiry(c, args[2])
	if err != nil {
		return err
	}
	c.Reply().OK()
	if c.HasPassed(at) {
		return restoreExpired(c, e, payload)
	}
	if e, err = c.Restore(key, payload); err != nil {
		return err
	}
	e.SetExpiry(at)
	if o.idle >= 0 {
		e.SetIdle(o.idle)
	}
	if o.frequency >= 0 {
		e.SetFrequency(int(o.frequency))
	}
	e.Changed(plugins.EventGeneric, "restore")
	switch {
	case rdb.PayloadVersion(args[3]) > rdb.Version10:
		c.EffectStore(e) // A replica refuses a payload of a later version than its own.
	case at != 0 && !o.absolute:
		c.Effect("RESTORE").Bytes(key).Int(at).Bytes(payload).Bytes(args[4:]...).Text("ABSTTL")
	}
	return nil
}

// restoreExpired stores nothing, but a damaged payload must not cost the old key.
func restoreExpired(c plugins.Call, old plugins.Entry, payload []byte) error {
	value, err := rdb.OpenPayload(payload)
	if err == nil {
		err = value.Close()
	}
	if err == nil && old.Exists() {
		change.DeleteAsEffect(c, old, c.Args()[1])
	}
	return err
}
