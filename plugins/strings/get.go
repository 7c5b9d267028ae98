package strings

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/change"
	"github.com/troupekv/troupe/plugins/internal/option"
)

func get(c plugins.Call) error {
	v, err := c.Read(c.Args()[1], TypeName)
	if err != nil {
		return err
	}
	replyWith(c, v)
	return nil
}

func replyWith(c plugins.Call, v plugins.Value) {
	if value := v.Bytes(); len(value) > 0 || v.Exists() {
		c.Reply().Bulk(value)
	} else {
		c.Reply().Null()
	}
}

func mget(c plugins.Call) error {
	w, keys := c.Reply(), c.Args()[1:]
	w.Array(len(keys))
	for i, key := range keys {
		if w.Len() > longValue {
			replyIfAllFit(c, keys[i:])
			break
		}
		if v, err := c.Read(key, TypeName); err != nil {
			w.Null()
		} else {
			replyWith(c, v)
		}
	}
	return nil
}

// replyIfAllFit measures the values before it writes any. Keys may repeat, so the data does not bound the reply.
func replyIfAllFit(c plugins.Call, keys [][]byte) {
	values, total := make([]plugins.Value, len(keys)), 0
	for i, key := range keys {
		if v, err := c.Read(key, TypeName); err == nil {
			values[i], total = v, total+len(v.Bytes())
		}
	}
	if !c.Reply().Fits(total) {
		return
	}
	for _, v := range values {
		if v == nil {
			c.Reply().Null()
		} else {
			replyWith(c, v)
		}
	}
}

// readAndOpen answers with the key's string, as a read, and returns its entry.
func readAndOpen(c plugins.Call) (plugins.Entry, error) {
	if err := get(c); err != nil {
		return nil, err
	}
	return c.Write(c.Args()[1], TypeName)
}

func getdel(c plugins.Call) error {
	e, err := readAndOpen(c)
	if err == nil && e.Exists() {
		change.DeleteAsEffect(c, e, c.Args()[1])
	}
	return err
}

func getex(c plugins.Call) error {
	key := c.Args()[1]
	o, err := parseOptions(c.Args()[2:], option.Timed|option.Persist)
	if err != nil {
		return err
	}
	at, err := o.expiry(c)
	if err != nil {
		return err
	}
	e, err := readAndOpen(c)
	switch {
	case err != nil || !e.Exists():
		return err
	case at != 0:
		change.Expire(c, e, key, at)
	case o.Has(option.Persist) && change.Persist(e):
		c.Effect("PERSIST").Bytes(key)
	}
	return nil
}
