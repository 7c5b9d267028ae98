package hashes

import (
	"bytes"
	"slices"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/dict"
	"github.com/troupekv/troupe/plugins/internal/option"
	"github.com/troupekv/troupe/plugins/internal/zset"
)

// What the commands on expiries answer for a field.
const (
	noField  = -2
	noExpiry = -1
	refused  = 0
	applied  = 1
	deleted  = 2
)

// expireBatch is how many fields the node's sweep removes at a time.
const expireBatch = 32

const fieldList = "FIELDS numfields field [field ...]"

func (p *plugin) expiryCommands() []plugins.Command {
	const write = plugins.Write | plugins.Fast
	updates, last := plugins.FirstKey(plugins.RW|plugins.Update), dict.PrefetchArgument(-1)
	expire := func(name, time, summary string, unit option.Set) plugins.Command {
		return plugins.Command{Name: name, Syntax: "key " + time + " [NX | XX | GT | LT] " + fieldList, Summary: summary,
			Arity: -6, Flags: write, Keys: updates, Run: p.expire(unit), Prefetch: prefetchNewExpiry}
	}
	tell := func(name, summary string, unit option.Set) plugins.Command {
		return plugins.Command{Name: name, Syntax: "key " + fieldList, Summary: summary,
			Arity: -5, Flags: plugins.ReadOnly | plugins.Fast, Keys: plugins.FirstKey(plugins.RO | plugins.Access), Run: tellExpiry(unit), Prefetch: prefetchExpiry}
	}
	return []plugins.Command{
		expire("hexpire", "seconds", "Has fields expire after some seconds.", option.EX),
		expire("hpexpire", "milliseconds", "Has fields expire after some milliseconds.", option.PX),
		expire("hexpireat", "unix-time-seconds", "Has fields expire at a time given in seconds.", option.EXAT),
		expire("hpexpireat", "unix-time-milliseconds", "Has fields expire at a time given in milliseconds.", option.PXAT),
		tell("httl", "Tells how many seconds fields have left.", option.EX),
		tell("hpttl", "Tells how many milliseconds fields have left.", option.PX),
		tell("hexpiretime", "Tells when fields expire, in seconds.", option.EXAT),
		tell("hpexpiretime", "Tells when fields expire, in milliseconds.", option.PXAT),
		{Name: "hpersist", Syntax: "key " + fieldList, Summary: "Takes the expiry from fields.",
			Arity: -5, Flags: write, Keys: updates, Run: p.hpersist, Prefetch: last},
		{Name: "hgetex", Syntax: "key [" + option.TimedSyntax + " | PERSIST] " + fieldList, Summary: "Reads fields and changes their expiry.",
			Arity: -5, Flags: write, Keys: plugins.FirstKey(plugins.RW | plugins.Access | plugins.Update), Run: p.hgetex, Prefetch: prefetchRenewal(1)},
		{Name: "hsetex", Syntax: "key [NX | XX] [FNX | FXX] [" + option.TimedSyntax + " | KEEPTTL] FIELDS numfields field value [field value ...]",
			Summary: "Writes fields with an expiry, if the key and all the fields meet the conditions.",
			Arity:   -6, Flags: write | plugins.DenyOOM, Keys: updates, Run: p.hsetex, Prefetch: prefetchRenewal(2),
			CheckArgs: func(args [][]byte) error { _, err := parse(args[2:], hsetexOptions, 2); return err }},
	}
}

// open parses a command whose options follow its key, and begins it.
func (p *plugin) open(c plugins.Call, allowed option.Set, width int) (r request, ed editor, at int64, err error) {
	if r, err = parse(c.Args()[2:], allowed, width); err == nil {
		ed, at, err = p.begin(c, r, width)
	}
	return r, ed, at, err
}

// begin checks a request's time, and opens its key.
func (p *plugin) begin(c plugins.Call, r request, width int) (ed editor, at int64, err error) {
	if at, err = r.expiry(c); err == nil && at != 0 {
		err = c.Replicable(c.Args()[1], rdb.TimedHash)
	}
	if err == nil {
		ed, err = p.edit(c, r.fields, width)
	}
	return ed, at, err
}

func (p *plugin) expire(unit option.Set) plugins.Handler {
	return func(c plugins.Call) error {
		r, err := parse(c.Args()[3:], option.Renewals, 1)
		if err != nil {
			return err
		}
		r.Set, r.time = r.Set|unit, c.Args()[2]
		ed, at, err := p.begin(c, r, 1)
		if err != nil {
			return err
		}
		w, changed := c.Reply(), make([][]byte, 0, 8)
		w.Array(len(r.fields))
		for _, field := range r.fields {
			switch old := ed.timed.expiry(field); {
			case old == 0 && !ed.view().has(field):
				w.Int(noField)
			case !r.Renews(old, at):
				w.Int(refused)
			default:
				w.Int(ed.expireField(field, at))
				changed = append(changed, field)
			}
		}
		ed.commitExpiry(at, changed)
		return nil
	}
}

// expireField gives an existing field an expiry, or deletes it if that has passed. commitExpiry must follow.
func (ed *editor) expireField(field []byte, at int64) (outcome int64) {
	if ed.call.HasPassed(at) {
		ed.remove(field)
		return deleted
	}
	ed.setExpiry(field, at)
	return applied
}

func (ed *editor) commitExpiry(at int64, fields [][]byte) {
	if ed.call.HasPassed(at) {
		ed.commitExpired(fields)
	} else if len(fields) > 0 {
		ed.replicateExpiry(at, fields...)
		ed.commit("hexpire")
	}
}

func (ed *editor) commitPersisted(fields [][]byte) {
	if len(fields) > 0 {
		ed.call.Effect("HPERSIST").Bytes(ed.entry.Key()).Text("FIELDS").Int(int64(len(fields))).Bytes(fields...)
		ed.commit("hpersist")
	}
}

func tellExpiry(unit option.Set) plugins.Handler {
	return func(c plugins.Call) error {
		r, err := parse(c.Args()[2:], 0, 1)
		if err != nil {
			return err
		}
		h, err := read(c, c.Args()[1])
		if err != nil {
			return err
		}
		c.Reply().Array(len(r.fields))
		for _, field := range r.fields {
			c.Reply().Int(h.expiryIn(c, unit, field))
		}
		return nil
	}
}

func (h hash) expiryIn(c plugins.Call, unit option.Set, field []byte) int64 {
	switch at := h.timed.expiry(field); {
	case at != 0 && at >= h.now:
		return unit.Tell(c, at)
	case h.has(field):
		return noExpiry
	}
	return noField
}

func (p *plugin) hpersist(c plugins.Call) error {
	r, ed, _, err := p.open(c, 0, 1)
	if err != nil {
		return err
	}
	w, changed := c.Reply(), make([][]byte, 0, 8)
	w.Array(len(r.fields))
	for _, field := range r.fields {
		switch {
		case !ed.view().has(field):
			w.Int(noField)
		case !ed.timed.persist(field):
			w.Int(noExpiry)
		default:
			w.Int(applied)
			changed = append(changed, field)
		}
	}
	ed.commitPersisted(changed)
	return nil
}

func (p *plugin) hgetex(c plugins.Call) error {
	r, ed, at, err := p.open(c, option.Timed|option.Persist, 1)
	if err != nil {
		return err
	}
	changed := make([][]byte, 0, 8)
	c.Reply().Array(len(r.fields))
	for _, field := range r.fields {
		switch found := writeValue(c.Reply(), ed.view(), field); {
		case found && at != 0:
			ed.expireField(field, at)
			changed = append(changed, field)
		case found && r.Has(option.Persist) && ed.timed.persist(field):
			changed = append(changed, field)
		}
	}
	if at != 0 {
		ed.commitExpiry(at, changed)
	} else {
		ed.commitPersisted(changed)
	}
	return nil
}

const hsetexOptions = option.NX | option.XX | option.FNX | option.FXX | option.Timed | option.KeepTTL

func (p *plugin) hsetex(c plugins.Call) error {
	r, ed, at, err := p.open(c, hsetexOptions, 2)
	if err != nil {
		return err
	}
	if !r.admits(ed.view()) {
		c.Reply().Int(0)
		return nil
	}
	for pair := range slices.Chunk(r.fields, 2) {
		if ed.put(pair[0], pair[1]); at == 0 && !r.Has(option.KeepTTL) {
			ed.timed.persist(pair[0])
		}
	}
	switch key, count := c.Args()[1], int64(len(r.fields)/2); {
	case r.Has(option.KeepTTL) && ed.timed != nil:
		c.Effect("HSETEX").Bytes(key).Text("KEEPTTL").Text("FIELDS").Int(count).Bytes(r.fields...)
	case at != 0 && !c.HasPassed(at):
		c.Effect("HSETEX").Bytes(key).Text("PXAT").Int(at).Text("FIELDS").Int(count).Bytes(r.fields...)
	default: // Older replicas have only this.
		c.Effect("HSET").Bytes(key).Bytes(r.fields...)
	}
	if ed.commit("hset"); at != 0 {
		ed.expirePairs(r.fields, at)
	}
	c.Reply().Int(1)
	return nil
}

func (r request) admits(h hash) bool {
	if r.Has(option.NX|option.XX) && h.empty() == r.Has(option.XX) {
		return false
	}
	for i := 0; i < len(r.fields) && r.Has(option.FNX|option.FXX); i += 2 {
		if h.has(r.fields[i]) == r.Has(option.FNX) {
			return false
		}
	}
	return true
}

func (ed *editor) expirePairs(pairs [][]byte, at int64) {
	names := make([][]byte, 0, 8)
	for i := 0; i < len(pairs); i += 2 {
		ed.expireField(pairs[i], at)
		names = append(names, pairs[i])
	}
	if ed.entry.Changed(plugins.EventHash, "hexpire"); ed.call.HasPassed(at) {
		ed.commitExpired(names)
	}
}

// expireDue removes fields that nobody has asked for since their time came.
func (p *plugin) expireDue(c plugins.Call, entry plugins.Entry) {
	ed := editor{plugin: p, call: c, entry: entry, timed: entry.Object().(*timed)}
	var due [][]byte
	for field := range ed.timed.expiries.Set().Range(zset.Span{To: min(ed.timed.countBefore(c.Now()), expireBatch)}, false) {
		due = append(due, bytes.Clone(field))
	}
	for _, field := range due {
		ed.remove(field)
	}
	ed.commitExpired(due)
}
