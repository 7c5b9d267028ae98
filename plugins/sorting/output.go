package sorting

import (
	"bytes"
	"slices"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/answer"
	"github.com/troupekv/troupe/plugins/internal/change"
	"github.com/troupekv/troupe/plugins/lists"
)

// each passes emit what GET finds for each item, or the items themselves,
// until emit returns false.
func (r *request) each(c plugins.Call, items []item, emit func(value []byte, found bool) bool) error {
	gets := r.gets
	if len(gets) == 0 {
		gets = []*pattern{{isSelf: true}}
	}
	for _, it := range items {
		for _, get := range gets {
			value, found, err := get.lookup(c, it.element)
			if err != nil || !emit(value, found) {
				return err
			}
		}
	}
	return nil
}

func (r *request) write(c plugins.Call, items []item) error {
	w := c.Reply()
	w.Array(len(items) * max(len(r.gets), 1))
	return r.each(c, items, func(value []byte, found bool) bool {
		answer.IfFound(w, value, found)
		return !w.Full()
	})
}

// effectSize is the most elements in one replicated RPUSH.
const effectSize = 1024

// store replicates the result, not the command: a Redis 7 replica refuses
// patterns in cluster mode, and breaks ties in another way.
func (r *request) store(c plugins.Call, items []item) error {
	var values [][]byte
	err := r.each(c, items, func(value []byte, found bool) bool {
		if !found {
			value = nil
		}
		values = append(values, bytes.Clone(value))
		return true
	})
	if err != nil {
		return err
	}
	entry := c.Overwrite(r.destination, lists.Type)
	existed := entry.Exists()
	if existed {
		c.Effect("DEL").Bytes(r.destination)
	}
	for chunk := range slices.Chunk(values, effectSize) {
		c.Effect("RPUSH").Bytes(r.destination).Bytes(chunk...)
	}
	switch {
	case len(values) > 0:
		lists.Store(entry, values)
		entry.Changed(plugins.EventList, "sortstore")
	case existed:
		change.Delete(entry)
	}
	c.Reply().Int(int64(len(values)))
	return nil
}
