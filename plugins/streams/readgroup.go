package streams

import "github.com/troupekv/troupe/plugins"

// groupSource is one stream of an XREADGROUP.
type groupSource struct {
	editor
	group *group
	// seen is where a read of the consumer's own entries resumes. The greatest
	// id, like ">", asks for new entries instead.
	seen id
}

func xreadgroup(c plugins.Call) error {
	r := reading{grouped: true}
	if err := r.parse(c.Args()); err != nil {
		return err
	}
	sources := make([]groupSource, 0, fewStreams)
	for i, key := range r.keys {
		source, err := openSource(c, key, r.group, r.ids[i])
		if err != nil {
			return err
		}
		sources = append(sources, source)
	}
	out := answer{beginArray(c.Reply())}
	for _, s := range sources {
		member := s.join(s.group, r.consumer)
		if s.seen != maxID() {
			out.beginStream(s.key)
			s.readAgain(member, r.count)
		} else if s.group.last.before(s.newest().id) {
			out.beginStream(s.key)
			s.readNew(member, r.count, r.noAck)
		}
	}
	if out.len == 0 && r.block {
		return c.Block(plugins.Wait{Keys: r.keys, Type: typeName, Timeout: r.timeout, WakeOnDelete: true, Class: "group " + string(r.group)})
	}
	out.end()
	return nil
}

func openSource(c plugins.Call, key, group, seen []byte) (s groupSource, err error) {
	if s.editor, err = edit(c, key); err != nil {
		return s, err
	}
	if s.group = s.findGroup(group); s.group == nil {
		return s, plugins.Errorf("%s in XREADGROUP with GROUP option", noKeyOrGroup(key, group))
	}
	switch string(seen) {
	case ">":
		s.seen = maxID()
	case "$", "+":
		err = plugins.Errorf("ERR The %[1]s ID is meaningless in the context of XREADGROUP: you want to read the history of "+
			"this consumer by specifying a proper ID, or use the > ID to get new messages. "+
			"The %[1]s ID would just return an empty result set.", seen)
	default:
		s.seen, err = parseID(seen)
	}
	return s, err
}

// readNew delivers the entries that follow the group's last.
func (s *groupSource) readNew(member *consumer, count int64, noAck bool) {
	list, now := beginArray(s.call.Reply()), s.call.Now()
	start, _ := s.group.last.next()
	for e := range s.ascending(interval{start, maxID()}) {
		s.advance(s.group, e.id)
		if !noAck {
			member.active = now
			s.deliver(s.group, e.id, delivery{owner: member, time: now, count: 1})
		}
		e.write(list.reply)
		if list.added(count) {
			break
		}
	}
	list.end()
	s.replicatePosition(s.group)
}

// readAgain delivers once more what the consumer has not acknowledged.
func (s *groupSource) readAgain(member *consumer, count int64) {
	list := beginArray(s.call.Reply())
	start, _ := s.seen.next()
	for held := range member.pending.from(start) {
		if e, found := s.find(held); found {
			d := s.group.pending.put(held)
			d.time = s.call.Now()
			d.count++
			s.replicateClaim(s.group, held, *d)
			e.write(list.reply)
		} else {
			list.reply.Array(2)
			held.write(list.reply)
			list.reply.NullArray()
		}
		if list.added(count) {
			break
		}
	}
	list.end()
}
