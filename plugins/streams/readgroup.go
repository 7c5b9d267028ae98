package streams

import (
	"fmt"
	"time"

	"github.com/troupekv/troupe/plugins"
)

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
			continue
		}
		var idle []id
		if r.claims {
			idle = s.idleSince(c.Now()-r.minIdle, r.count)
		}
		if len(idle) > 0 || s.group.last.before(s.newest().id) {
			out.beginStream(s.key)
			list := beginArray(c.Reply())
			s.reclaim(&list, member, idle)
			s.readNew(&list, member, &r)
			list.end()
		}
	}
	if out.len == 0 && r.block {
		return c.Block(r.groupWait())
	}
	out.end()
	return nil
}

func (r *reading) groupWait() plugins.Wait {
	wait := plugins.Wait{Keys: r.keys, Type: TypeName, Timeout: r.timeout, WakeOnDelete: true, Class: "group " + string(r.group)}
	if r.claims {
		const fewestMillis, mostMillis = 10, 100
		wait.Class = fmt.Sprint("claim ", r.minIdle, r.keys, " ", wait.Class)
		wait.Poll = time.Duration(min(max(r.minIdle/10, fewestMillis), mostMillis)) * time.Millisecond
	}
	return wait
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

// readNew adds the entries that follow the group's last.
func (s *groupSource) readNew(list *array, member *consumer, r *reading) {
	if int64(list.len) >= r.count || !s.group.last.before(s.newest().id) {
		return
	}
	now := s.call.Now()
	start, _ := s.group.last.next()
	for e := range s.ascending(interval{start, maxID()}) {
		s.advance(s.group, e.id)
		if !r.noAck {
			member.active = now
			s.deliver(s.group, e.id, delivery{owner: member, time: now, count: 1})
		}
		if r.claims {
			e.writeWithHistory(list.reply, 0, 0)
		} else {
			e.write(list.reply)
		}
		if list.added(r.count) {
			break
		}
	}
	s.replicatePosition(s.group)
}

// readAgain delivers once more what the consumer has not acknowledged.
func (s *groupSource) readAgain(member *consumer, count int64) {
	list := beginArray(s.call.Reply())
	start, _ := s.seen.next()
	for held := range member.pending.from(start) {
		if e, found := s.find(held); found {
			s.deliver(s.group, held, delivery{owner: member, time: s.call.Now(), count: oneMore(s.group.pending.get(held).count)})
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
