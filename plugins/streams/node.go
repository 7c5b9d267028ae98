package streams

import (
	"bytes"

	"github.com/troupekv/troupe/keyspace/listpack"
	"github.com/troupekv/troupe/transport/resp"
)

// node holds neighbouring entries in the listpack layout of Redis's snapshots,
// so that it is saved as it is and fills at the same point as there:
//
//	header: live, dead, n, the n usual fields, 0
//	entry:  flags, ms and seq less the base id, content, the number of items so far
//
// The content is n values if the entry has the usual fields, and otherwise its
// own number of fields, then fields and values in turn. A deleted entry is only
// flagged. A stream keeps no node without a live entry.
type node struct {
	lp         listpack.Listpack
	base       id
	live, dead int
	usual      int // the number of usual fields
	// shared is set once a snapshot may be reading the node, which then never changes; see stream.own.
	shared bool
}

const (
	flagDeleted     = 1
	flagUsualFields = 2
	entryPrefix     = 3 // items: flags, ms and seq
	nodeOverhead    = 112
)

// entry locates an entry in a node, until the node changes.
type entry struct {
	node    *node
	id      id
	flags   int64
	fields  int
	start   int
	content int
}

func (e entry) deleted() bool { return e.flags&flagDeleted != 0 }

// contentItems is the number of values, and of fields stored beside them.
func (e entry) contentItems() int {
	if e.flags&flagUsualFields != 0 {
		return e.fields
	}
	return 2 * e.fields
}

func newNode(base id, pairs [][]byte, capacity int) *node {
	n := &node{base: base, usual: len(pairs) / 2}
	n.lp = listpack.New(capacity).AppendInt(0).AppendInt(0).AppendInt(int64(n.usual))
	for i := 0; i < len(pairs); i += 2 {
		n.lp = n.lp.Append(pairs[i])
	}
	n.lp = n.lp.AppendInt(0)
	return n
}

func (n *node) size() int { return nodeOverhead + cap(n.lp) }

func (n *node) int(at int) (value int64, next int) {
	item, next := n.lp.Read(at)
	return item.Int, next
}

func (n *node) skip(at, items int) int {
	for range items {
		_, at = n.lp.Read(at)
	}
	return at
}

func (n *node) usualFields() int { return n.skip(listpack.First, 3) }

func (n *node) firstEntry() int { return n.skip(n.usualFields(), n.usual+1) }

func (n *node) hasUsualFields(pairs [][]byte) bool {
	if len(pairs) != 2*n.usual {
		return false
	}
	var digits [20]byte
	for i, at := 0, n.usualFields(); i < len(pairs); i += 2 {
		var field listpack.Entry
		if field, at = n.lp.Read(at); !bytes.Equal(field.Text(digits[:]), pairs[i]) {
			return false
		}
	}
	return true
}

func (n *node) append(added id, pairs [][]byte) {
	flags, first, step, items := int64(0), 0, 1, entryPrefix+1+len(pairs)
	if n.hasUsualFields(pairs) {
		flags, first, step, items = flagUsualFields, 1, 2, entryPrefix+n.usual
	}
	lp := n.lp.AppendInt(flags).AppendInt(int64(added.ms - n.base.ms)).AppendInt(int64(added.seq - n.base.seq))
	if flags == 0 {
		lp = lp.AppendInt(int64(len(pairs) / 2))
	}
	for i := first; i < len(pairs); i += step {
		lp = lp.Append(pairs[i])
	}
	n.live++
	n.lp = lp.AppendInt(int64(items)).ReplaceInt(listpack.First, int64(n.live))
}

// read returns the entry that starts at an offset.
func (n *node) read(start int) entry {
	flags, at := n.int(start)
	ms, at := n.int(at)
	seq, at := n.int(at)
	fields := int64(n.usual)
	if flags&flagUsualFields == 0 {
		fields, at = n.int(at)
	}
	return entry{n, id{n.base.ms + uint64(ms), n.base.seq + uint64(seq)}, flags, int(fields), start, at}
}

// readBefore returns the entry that ends at an offset, unless the header does.
func (n *node) readBefore(end int) (entry, bool) {
	at := n.lp.Prev(end)
	items, _ := n.int(at)
	if items == 0 {
		return entry{}, false
	}
	for range items {
		at = n.lp.Prev(at)
	}
	return n.read(at), true
}

// forward yields the live entries.
func (n *node) forward(yield func(entry) bool) {
	for at := n.firstEntry(); at < n.lp.End(); {
		e := n.read(at)
		if !e.deleted() && !yield(e) {
			return
		}
		at = n.skip(e.content, e.contentItems()+1)
	}
}

// backward yields the live entries, newest first.
func (n *node) backward(yield func(entry) bool) {
	for e, ok := n.readBefore(n.lp.End()); ok; e, ok = n.readBefore(e.start) {
		if !e.deleted() && !yield(e) {
			return
		}
	}
}

// flagDeleted moves nothing, so a walk may go on. Call recount after it.
func (e entry) flagDeleted() {
	e.node.lp = e.node.lp.ReplaceInt(e.start, e.flags|flagDeleted)
	e.node.live--
	e.node.dead++
}

func (n *node) recount() {
	n.lp = n.lp.ReplaceInt(listpack.First, int64(n.live))
	n.lp = n.lp.ReplaceInt(n.skip(listpack.First, 1), int64(n.dead))
}

// write replies with the entry's id, and its fields and values.
func (e entry) write(reply *resp.Writer) {
	reply.Array(2)
	e.writeItems(reply)
}

// writeWithHistory adds for how long the entry had been idle, and how often it had been delivered.
func (e entry) writeWithHistory(reply *resp.Writer, idle, deliveries int64) {
	reply.Array(4)
	e.writeItems(reply)
	reply.Int(idle)
	reply.Int(deliveries)
}

func (e entry) writeItems(reply *resp.Writer) {
	if reply.Full() {
		return // Keys and ids may repeat, so the stream does not bound the reply.
	}
	e.id.write(reply)
	reply.Array(2 * e.fields)
	at, usual := e.content, e.node.usualFields()
	for range e.contentItems() {
		if e.flags&flagUsualFields != 0 {
			usual = e.node.writeItem(reply, usual)
		}
		at = e.node.writeItem(reply, at)
	}
}

func (n *node) writeItem(reply *resp.Writer, at int) (next int) {
	item, next := n.lp.Read(at)
	if item.IsInt {
		reply.BulkInt(item.Int)
	} else {
		reply.Bulk(item.Bytes)
	}
	return next
}
