package streams

import "github.com/troupekv/troupe/plugins"

// timeline orders a group's pending entries by when they were delivered. Only a
// group that has been read with CLAIM keeps one. Its methods do nothing on nil.
type timeline struct {
	// byTime has that time as the first part of its keys.
	byTime index[index[struct{}]]
}

func (t *timeline) add(time int64, held id) {
	if t != nil {
		t.byTime.put(id{ms: uint64(time)}).put(held)
	}
}

func (t *timeline) remove(time int64, held id) {
	if t == nil {
		return
	}
	key := id{ms: uint64(time)}
	together := t.byTime.put(key)
	if together.remove(held); together.len == 0 {
		t.byTime.remove(key)
	}
}

// idleSince returns up to count pending entries that still exist and were delivered by then, the longest idle first.
func (s *groupSource) idleSince(then, count int64) (idle []id) {
	g := s.group
	if g.timeline == nil {
		g.timeline = new(timeline)
		s.size += timelineOverhead * g.pending.len
		for held, d := range g.pending.from(id{}) {
			g.timeline.add(d.time, held)
		}
		if g.pending.len > 0 {
			s.replicatePosition(g) // The node measures a value only after a change, and a change needs an effect.
		}
	}
	take := func(time int64, held id) (more bool) {
		if time > then || int64(len(idle)) == count {
			return false
		}
		if _, exists := s.find(held); exists {
			idle = append(idle, held)
		}
		return true
	}
	g.released.inOrder(func(held id) bool { return take(0, held) })
	for time, together := range g.timeline.byTime.from(id{}) {
		for held := range together.from(id{}) {
			if !g.isReleased(g.pending.get(held)) && !take(int64(time.ms), held) {
				return idle
			}
		}
	}
	return idle
}

// reclaim delivers idle entries to another consumer.
func (s *groupSource) reclaim(list *array, member *consumer, idle []id) {
	now := s.call.Now()
	for _, held := range idle {
		e, _ := s.find(held)
		last := *s.group.pending.get(held)
		e.writeWithHistory(list.reply, last.idle(now), last.count)
		s.deliver(s.group, held, delivery{owner: member, time: now, count: oneMore(last.count)})
		list.len, member.active = list.len+1, now
	}
}

func parseMinIdle(arg []byte) (int64, error) {
	millis, err := intOr(arg, "ERR min-idle-time is not an integer or out of range")
	if millis < 0 {
		return 0, plugins.Error("ERR min-idle-time must be a positive integer")
	}
	return millis, err
}
