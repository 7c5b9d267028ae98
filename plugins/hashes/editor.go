package hashes

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/change"
	"github.com/troupekv/troupe/plugins/internal/dict"
	"github.com/troupekv/troupe/plugins/internal/packed"
)

// editor changes the hash at a key. Call commit after any change.
type editor struct {
	*plugin
	call  plugins.Call
	entry plugins.Entry
	// timed is nil unless a field has an expiry.
	timed *timed
	// purged tells that the command has an effect already: the removal of expired fields.
	purged bool
	// shrunk tells that the hash may be empty.
	shrunk bool
}

// edit opens the command's key, and removes those of every step-th of the names that have expired.
func (p *plugin) edit(c plugins.Call, names [][]byte, step int) (editor, error) {
	entry, err := c.Write(c.Args()[1], TypeName)
	if err != nil {
		return editor{}, err
	}
	ed := editor{plugin: p, call: c, entry: entry}
	if ed.timed, _ = entry.Object().(*timed); ed.timed != nil && !c.Replaying() && ed.timed.NextExpiry() < c.Now() {
		ed.purge(names, step)
	}
	return ed, nil
}

func (ed *editor) purge(names [][]byte, step int) {
	var expired [][]byte
	for i := 0; i < len(names); i += step {
		if at := ed.timed.expiry(names[i]); at != 0 && at < ed.call.Now() && ed.remove(names[i]) {
			expired = append(expired, names[i])
		}
	}
	ed.purged = len(expired) > 0
	ed.commitExpired(expired)
}

// commitExpired follows the removal of fields whose time has come.
func (ed *editor) commitExpired(fields [][]byte) {
	if len(fields) > 0 {
		ed.expiredFields.Add(int64(len(fields)))
		ed.call.Effect("HDEL").Bytes(ed.entry.Key()).Bytes(fields...)
		ed.commit("hexpired")
	}
}

// commit reports the changes as an event, and gives the hash the form that now suits it.
func (ed *editor) commit(event string) {
	ed.entry.Changed(plugins.EventHash, event)
	if ed.shrunk && ed.view().empty() {
		ed.timed = nil
		change.Delete(ed.entry)
	} else if ed.timed != nil && ed.timed.NextExpiry() == 0 {
		ed.timed.fields.StoreIn(ed.entry)
		ed.timed = nil
	}
}

// commitVerbatim is commit for a command that replicas run as it came.
func (ed *editor) commitVerbatim(event string) {
	if args := ed.call.Args(); ed.purged {
		ed.call.Effect(string(args[0])).Bytes(args[1:]...)
	}
	ed.commit(event)
}

func (ed *editor) holder() packed.Holder {
	if ed.timed != nil {
		return &ed.timed.fields
	}
	return ed.entry
}

// view also shows expired fields, unless edit was given their names.
func (ed *editor) view() hash { return viewOf(ed.holder()) }

// put sets a field and keeps its expiry. It reports whether the field is new.
func (ed *editor) put(field, value []byte) (added bool) { return ed.putIn(ed.holder(), field, value) }

func (ed *editor) setExpiry(field []byte, at int64) {
	if ed.timed == nil {
		ed.timed = new(timed)
		if table := ed.entry.Object(); table != nil {
			ed.timed.fields.SetObject(table)
		} else {
			ed.timed.fields.SetBytes(ed.entry.Bytes())
		}
		ed.entry.SetObject(ed.timed)
	}
	ed.timed.setExpiry(field, at)
}

// replicateExpiry gives replicas a time that depends on no clock or condition.
func (ed *editor) replicateExpiry(at int64, fields ...[]byte) {
	ed.call.Effect("HPEXPIREAT").Bytes(ed.entry.Key()).Int(at).Text("FIELDS").Int(int64(len(fields))).Bytes(fields...)
}

// remove deletes a field, and reports whether it was there.
func (ed *editor) remove(field []byte) bool {
	ed.timed.persist(field)
	ed.shrunk = true
	h := ed.view()
	if h.table != nil {
		return h.table.Delete(field)
	}
	at, _ := find(h.list, field)
	if at < 0 {
		return false
	}
	start := at - packed.Size(field)
	_, end := packed.Next(h.list, at)
	ed.holder().Splice(start, end-start, 0)
	return true
}

// putIn sets a field, and reports whether it is new.
func (p *plugin) putIn(holder packed.Holder, field, value []byte) (added bool) {
	if table, ok := holder.Object().(*dict.Strings); ok {
		return table.Set(field, value)
	}
	list := holder.Bytes()
	at, fields := find(list, field)
	switch {
	case int64(max(len(field), len(value))) > p.maxValue.Get(), at < 0 && int64(fields) >= p.maxEntries.Get():
		table := new(dict.Strings)
		for field, value := range (hash{list: list}).all {
			table.Set(field, value)
		}
		table.Set(field, value)
		holder.SetObject(table)
	case at < 0:
		grown := holder.Splice(len(list), 0, packed.Size(field)+packed.Size(value))
		packed.Append(packed.Append(grown[:len(list)], field), value)
	default:
		_, end := packed.Next(list, at)
		packed.Append(holder.Splice(at, end-at, packed.Size(value))[:at], value)
	}
	return at < 0
}
