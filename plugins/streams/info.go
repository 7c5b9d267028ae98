package streams

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// report writes the named fields of XINFO's maps.
type report struct{ *resp.Writer }

// field writes a name, for its value to follow.
func (r report) field(name string) *resp.Writer {
	r.BulkString(name)
	return r.Writer
}

func (r report) count(name string, n int) { r.field(name).Int(int64(n)) }

func (r report) countIfKnown(name string, n int64, known bool) {
	if known {
		r.field(name).Int(n)
	} else {
		r.field(name).Null()
	}
}

func (r report) entry(name string, e entry) {
	if e.node != nil {
		e.write(r.field(name))
	} else {
		r.field(name).Null()
	}
}

func inspect(c plugins.Call) (*stream, report, error) {
	s, err := view(c, c.Args()[2])
	if s == nil && err == nil {
		err = plugins.ErrNoSuchKey
	}
	return s, report{c.Reply()}, err
}

func describeStream(c plugins.Call) error {
	s, r, err := inspect(c)
	if err != nil {
		return err
	}
	if len(c.Args()) == 3 {
		r.Map(10 + idempotenceFields(s))
		r.counters(s)
		r.idempotence(s, c.Now())
		r.count("groups", len(s.groups))
		r.entry("first-entry", s.oldest())
		r.entry("last-entry", s.newest())
		return nil
	}
	limit, err := parseFull(c.Args())
	if err != nil {
		return err
	}
	r.Map(9 + idempotenceFields(s))
	r.counters(s)
	r.idempotence(s, c.Now())
	writeEntries(r.field("entries"), s.ascending(everything()), limit)
	r.field("groups").Array(len(s.groups))
	for _, g := range s.groups {
		r.fullGroup(s, g, limit)
	}
	return nil
}

// parseFull returns how many items each list of XINFO STREAM FULL may have.
func parseFull(args [][]byte) (int64, error) {
	const usual = 10
	options := args[3:]
	if full := plugins.Is(options[0], "FULL"); full && len(options) == 1 {
		return usual, nil
	} else if !full || len(options) != 3 || !plugins.Is(options[1], "COUNT") {
		return 0, subcommandSyntaxError(args)
	}
	limit, err := plugins.Int(options[2])
	switch {
	case limit < 0:
		limit = usual
	case limit == 0:
		limit = noLimit
	}
	return limit, err
}

func (r report) counters(s *stream) {
	r.field("length").Int(s.length)
	// The index stands where Redis has a radix tree: these are its keys and its pages.
	r.count("radix-tree-keys", s.nodes.len)
	r.count("radix-tree-nodes", len(s.nodes.pages))
	s.last.write(r.field("last-generated-id"))
	s.maxDeleted.write(r.field("max-deleted-entry-id"))
	r.field("entries-added").Int(s.added)
	s.first.write(r.field("recorded-first-entry-id"))
}

// idempotenceFields is 0 for a stream without IDMP, whose replies are those that every client knows.
func idempotenceFields(s *stream) int {
	if s.producers == nil {
		return 0
	}
	return 6
}

func (r report) idempotence(s *stream, now int64) {
	ps := s.producers
	if ps == nil {
		return
	}
	var active, receipts int
	for _, p := range ps.all {
		before := receipts
		for _, entry := range p.byName {
			if !ps.expired(entry, now) {
				receipts++
			}
		}
		active += min(receipts-before, 1)
	}
	r.field("idmp-duration").Int(ps.seconds)
	r.field("idmp-maxsize").Int(ps.entries)
	r.count("pids-tracked", active)
	r.count("iids-tracked", receipts)
	r.field("iids-added").Int(ps.added)
	r.field("iids-duplicates").Int(ps.duplicates)
}

func (r report) progress(s *stream, g *group) {
	g.last.write(r.field("last-delivered-id"))
	r.countIfKnown("entries-read", g.read, g.read != unknown)
	lag, known := s.lag(g)
	r.countIfKnown("lag", lag, known)
}

func (r report) fullGroup(s *stream, g *group, limit int64) {
	r.Map(7 + min(g.released.len(), 1))
	r.field("name").BulkString(g.name)
	r.progress(s, g)
	r.count("pel-count", g.pending.len)
	if g.released.len() > 0 {
		r.count("nacked-count", g.released.len())
	}
	r.pending(g, nil, limit)
	r.field("consumers").Array(len(g.consumers))
	for _, member := range g.consumers {
		r.Map(5)
		r.field("name").BulkString(member.name)
		r.field("seen-time").Int(member.seen)
		r.field("active-time").Int(member.active)
		r.count("pel-count", member.pending.len)
		r.pending(g, member, limit)
	}
}

// pending lists one consumer's deliveries, or if it is nil, everyone's with their names.
func (r report) pending(g *group, member *consumer, limit int64) {
	list := beginArray(r.field("pending"))
	for held, d := range g.deliveries(member, id{}) {
		if member == nil {
			r.Array(4)
			held.write(r.Writer)
			r.BulkString(d.owner.name)
		} else {
			r.Array(3)
			held.write(r.Writer)
		}
		r.Int(d.time)
		r.Int(d.count)
		if list.added(limit) {
			break
		}
	}
	list.end()
}

func describeGroups(c plugins.Call) error {
	s, r, err := inspect(c)
	if err != nil {
		return err
	}
	r.Array(len(s.groups))
	for _, g := range s.groups {
		r.Map(6)
		r.field("name").BulkString(g.name)
		r.count("consumers", len(g.consumers))
		r.count("pending", g.pending.len)
		r.progress(s, g)
	}
	return nil
}

func describeConsumers(c plugins.Call) error {
	s, r, err := inspect(c)
	if err != nil {
		return err
	}
	args := c.Args()
	g := s.findGroup(args[3])
	if g == nil {
		return noGroup(args[2], args[3])
	}
	r.Array(len(g.consumers))
	for _, member := range g.consumers {
		inactive := int64(unknown)
		if member.active != unknown {
			inactive = max(c.Now()-member.active, 0)
		}
		r.Map(4)
		r.field("name").BulkString(member.name)
		r.count("pending", member.pending.len)
		r.field("idle").Int(max(c.Now()-member.seen, 0))
		r.field("inactive").Int(inactive)
	}
	return nil
}
