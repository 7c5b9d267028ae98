package calls

import "github.com/troupekv/troupe/transport/resp"

// Map writes a reply of named fields, and counts them for its header.
type Map struct {
	reply        *resp.Writer
	start, count int
}

// BeginMap starts a map at the end of reply. End must follow.
func BeginMap(reply *resp.Writer) *Map { return &Map{reply: reply, start: reply.Len()} }

// Field writes a field's name, and returns where to write its value.
func (m *Map) Field(name string) *resp.Writer {
	m.count++
	m.reply.BulkString(name)
	return m.reply
}

// End puts the header before the fields.
func (m *Map) End() { m.reply.MapAt(m.start, m.count) }
