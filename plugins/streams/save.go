package streams

import (
	"cmp"
	"slices"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
)

func save(out *rdb.Encoder, v plugins.Value) { v.Object().(*stream).save(out) }

func (s *stream) save(out *rdb.Encoder) {
	out.Len(s.nodes.len)
	for base, n := range s.nodes.from(id{}) {
		key := base.binary()
		out.Bytes(key[:])
		out.Bytes((*n).lp)
	}
	out.Int(s.length)
	saveID(out, s.last)
	saveID(out, s.first)
	saveID(out, s.maxDeleted)
	out.Int(s.added)
	out.Len(len(s.groups))
	extended := s.IsExtended()
	for _, g := range s.groups {
		if g.save(out, extended); extended {
			out.Len(g.released.len())
			for held := range g.released.inOrder {
				saveRawID(out, held)
			}
		}
	}
	if extended {
		cmp.Or(s.producers, &producers{retention: retention{usualSeconds, usualEntries}}).save(out)
	}
}

func (ps *producers) save(out *rdb.Encoder) {
	out.Int(ps.seconds)
	out.Int(ps.entries)
	all := ps.all
	if ps.overrides {
		// Redis saves the usual retention with every stream. A producer without a name or receipts, which it skips, tells this one from those.
		all = append(slices.Clip(all), new(producer))
	}
	out.Len(len(all))
	for _, p := range all {
		receipts := slices.Collect(p.current)
		out.Text(p.name)
		out.Len(len(receipts))
		for _, r := range receipts {
			out.Text(r.name)
			saveID(out, r.entry)
		}
	}
	out.Int(ps.added)
	out.Int(ps.duplicates)
}

func (g *group) save(out *rdb.Encoder, extended bool) {
	out.Text(g.name)
	saveID(out, g.last)
	out.Int(g.read)
	out.Len(g.pending.len)
	for held, d := range g.pending.from(id{}) {
		saveRawID(out, held)
		out.Millis(d.time)
		out.Int(d.count)
	}
	out.Len(len(g.consumers))
	for _, member := range g.consumers {
		out.Text(member.name)
		out.Millis(member.seen)
		if extended || out.Version() >= rdb.Version11 {
			out.Millis(member.active)
		}
		out.Len(member.pending.len)
		for held := range member.pending.from(id{}) {
			saveRawID(out, held)
		}
	}
}

func saveID(out *rdb.Encoder, i id) {
	out.Uint(i.ms)
	out.Uint(i.seq)
}

func saveRawID(out *rdb.Encoder, i id) {
	raw := i.binary()
	out.Raw(raw[:])
}
