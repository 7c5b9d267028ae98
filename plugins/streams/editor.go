package streams

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// view returns nil if the key is missing.
func view(c plugins.Call, key []byte) (*stream, error) {
	v, err := c.Read(key, TypeName)
	if err != nil {
		return nil, err
	}
	s, _ := v.Object().(*stream)
	return s, nil
}

// findGroup returns nil if the group or the stream is missing.
func (s *stream) findGroup(name []byte) *group {
	if s == nil {
		return nil
	}
	return s.groups.find(name)
}

func noKeyOrGroup(key, group []byte) error {
	return plugins.Errorf("NOGROUP No such key '%s' or consumer group '%s'", key, group)
}

func noGroup(key, group []byte) error {
	return plugins.Errorf("NOGROUP No such consumer group '%s' for key name '%s'", group, key)
}

// editor changes a stream, which is nil while the key is missing.
type editor struct {
	*stream
	call  plugins.Call
	entry plugins.Entry
	key   []byte
}

func edit(c plugins.Call, key []byte) (editor, error) {
	e, err := c.Write(key, TypeName)
	if err != nil {
		return editor{}, err
	}
	s, _ := e.Object().(*stream)
	return editor{stream: s, call: c, entry: e, key: key}, nil
}

func editExisting(c plugins.Call) (editor, error) {
	s, err := edit(c, c.Args()[1])
	if err == nil && s.stream == nil {
		err = plugins.ErrNoSuchKey
	}
	return s, err
}

// editWithGroup opens a key that must have a group.
func editWithGroup(c plugins.Call, key, name []byte) (s editor, g *group, err error) {
	if s, err = edit(c, key); err != nil {
		return s, nil, err
	}
	if g = s.findGroup(name); g == nil {
		err = noKeyOrGroup(key, name)
	}
	return s, g, err
}

func (e *editor) createIfMissing() {
	if e.stream == nil {
		e.stream = &stream{}
		e.entry.SetObject(e.stream)
	}
}

// changed reports a change that gives blocked readers nothing.
func (e *editor) changed(event string) { e.entry.ChangedQuietly(plugins.EventStream, event) }

// changedForReaders reports a change that may end their wait.
func (e *editor) changedForReaders(event string) { e.entry.Changed(plugins.EventStream, event) }

// join returns the named consumer, which is created if it is new, and notes
// that it was seen. As in Redis, being seen is not a change that replicates.
func (e *editor) join(g *group, name []byte) *consumer {
	member := g.consumers.find(name)
	if member == nil {
		member = &consumer{named: named{string(name)}, active: unknown}
		e.addConsumer(g, member)
		e.changed("xgroup-createconsumer")
		e.groupEffect("CREATECONSUMER", g).Bytes(name)
	}
	member.seen = e.call.Now()
	return member
}

func (e *editor) groupEffect(subcommand string, g *group) *resp.Request {
	return e.call.Effect("XGROUP").Text(subcommand).Bytes(e.key).Text(g.name)
}

// replicatePosition reports that a group has moved on.
func (e *editor) replicatePosition(g *group) {
	e.changed("")
	g.last.addTo(e.groupEffect("SETID", g)).Text("ENTRIESREAD").Int(g.read)
}

// deliver records a delivery, here and on the replicas.
func (e *editor) deliver(g *group, delivered id, d delivery) {
	e.assign(g, delivered, d)
	e.replicateClaim(g, delivered, d)
}

// replicateClaim has replicas record a delivery, or forget it if its entry is gone.
func (e *editor) replicateClaim(g *group, delivered id, d delivery) {
	e.changed("")
	effect := e.call.Effect("XCLAIM").Bytes(e.key).Text(g.name, d.owner.name, "0")
	delivered.addTo(effect).Text("TIME").Int(d.time).Text("RETRYCOUNT").Int(d.count)
	g.last.addTo(effect.Text("FORCE", "JUSTID", "LASTID"))
}
