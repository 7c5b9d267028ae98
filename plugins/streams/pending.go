package streams

import (
	"iter"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

func xack(c plugins.Call) error {
	args := c.Args()
	s, err := edit(c, args[1])
	g := s.findGroup(args[2])
	if g == nil {
		c.Reply().Int(0)
		return err
	}
	ids, err := parseIDs(make([]id, 0, fewIDs), args[3:])
	if err != nil {
		return err
	}
	before := g.pending.len
	for _, done := range ids {
		s.release(g, done)
	}
	if g.pending.len < before {
		s.changed("")
	}
	c.Reply().Int(int64(before - g.pending.len))
	return nil
}

// pendingQuery is the long form of XPENDING.
type pendingQuery struct {
	ids            interval
	minIdle, count int64
	consumer       [][]byte // one name, or none
}

func parsePendingQuery(args [][]byte) (q pendingQuery, err error) {
	if len(args) < 3 || len(args) > 6 {
		return q, plugins.ErrSyntax
	}
	if plugins.Is(args[0], "IDLE") {
		if q.minIdle, err = plugins.Int(args[1]); err != nil {
			return q, err
		}
		if args = args[2:]; len(args) < 3 {
			return q, plugins.ErrSyntax
		}
	}
	if q.count, err = plugins.Int(args[2]); err == nil {
		q.ids, err = parseInterval(args[0], args[1])
	}
	q.consumer = args[3:]
	return q, err
}

func xpending(c plugins.Call) (err error) {
	args := c.Args()
	var query pendingQuery
	if len(args) > 3 {
		if query, err = parsePendingQuery(args[3:]); err != nil {
			return err
		}
	}
	s, err := view(c, args[1])
	switch g := s.findGroup(args[2]); {
	case err != nil:
		return err
	case g == nil:
		return noKeyOrGroup(args[1], args[2])
	case len(args) == 3:
		g.writeSummary(c.Reply())
	default:
		query.write(c.Reply(), g, c.Now())
	}
	return nil
}

func (g *group) writeSummary(reply *resp.Writer) {
	reply.Array(4)
	reply.Int(int64(g.pending.len))
	if g.pending.len == 0 {
		reply.Null()
		reply.Null()
		reply.NullArray()
		return
	}
	g.pending.first().id.write(reply)
	g.pending.last().id.write(reply)
	list := beginArray(reply)
	for _, member := range g.consumers {
		if member.pending.len > 0 {
			reply.Array(2)
			reply.BulkString(member.name)
			reply.BulkInt(int64(member.pending.len))
			list.len++
		}
	}
	list.end()
}

// deliveries yields what is pending from start on: for one consumer, or for all if it is nil.
func (g *group) deliveries(member *consumer, start id) iter.Seq2[id, *delivery] {
	if member == nil {
		return g.pending.from(start)
	}
	return func(yield func(id, *delivery) bool) {
		for held := range member.pending.from(start) {
			if !yield(held, g.pending.get(held)) {
				return
			}
		}
	}
}

func (d *delivery) idle(now int64) int64 { return max(now-d.time, 0) }

func (q pendingQuery) write(reply *resp.Writer, g *group, now int64) {
	var member *consumer
	if len(q.consumer) > 0 {
		member = g.consumers.find(q.consumer[0])
	}
	if q.count <= 0 || len(q.consumer) > 0 && member == nil {
		reply.Array(0)
		return
	}
	list := beginArray(reply)
	for held, d := range g.deliveries(member, q.ids.start) {
		if q.ids.end.before(held) {
			break
		}
		idle := d.idle(now)
		if g.isReleased(d) {
			idle = unknown
		} else if idle < q.minIdle {
			continue
		}
		reply.Array(4)
		held.write(reply)
		reply.BulkString(d.owner.name)
		reply.Int(idle)
		reply.Int(d.count)
		if list.added(q.count) {
			break
		}
	}
	list.end()
}
