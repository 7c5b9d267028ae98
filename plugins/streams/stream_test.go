package streams

import (
	"iter"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/transport/resp"
)

type record struct {
	id    id
	pairs []string
}

func (s *stream) add(r record, limit nodeLimit) {
	var pairs [][]byte
	for _, text := range r.pairs {
		pairs = append(pairs, []byte(text))
	}
	s.append(r.id, pairs, limit)
}

func replyOf(entries iter.Seq[entry]) string {
	var reply resp.Writer
	writeEntries(&reply, entries, noLimit)
	return string(reply.Bytes())
}

func modelReply(records []record) string {
	var reply resp.Writer
	reply.Array(len(records))
	for _, r := range records {
		reply.Array(2)
		r.id.write(&reply)
		reply.Strings(r.pairs...)
	}
	return string(reply.Bytes())
}

func dump(t require.TestingT, s *stream, version int) []byte {
	out := rdb.NewEncoder(nil, version)
	out.BeginPayload(rdb.Stream, TypeName)
	s.save(out)
	out.EndValue()
	require.NoError(t, out.Seal())
	return out.Buffered()
}

func restore(payload []byte) (*stream, error) {
	in, err := rdb.OpenPayload(payload)
	if err != nil {
		return nil, err
	}
	s, _ := loadStream(in)
	return s, in.Close()
}

func TestStreamMatchesASlice(t *testing.T) {
	long := strings.Repeat("x", 200)
	contents := rapid.SampledFrom([][]string{{"a", "1"}, {"a", "-70000"}, {"7", ""}, {"a", long, "b", "007"}})
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.SampledFrom([]nodeLimit{{1, 4096}, {4, 4096}, {0, 300}, {100, 4096}}).Draw(t, "limit")
		s, model := &stream{}, []record{}
		for range 80 {
			ids := rapid.Custom(func(t *rapid.T) id {
				return id{rapid.Uint64Range(0, s.last.ms+1).Draw(t, "ms"), rapid.Uint64Range(0, 2).Draw(t, "seq")}
			})
			some := ids.Draw(t, "id")
			switch action := rapid.IntRange(0, 11).Draw(t, "action"); {
			case action < 8:
				added := record{id{s.last.ms + 1, some.seq}, contents.Draw(t, "pairs")}
				s.add(added, limit)
				model = append(model, added)
			case action < 10:
				s.delete(some)
				model = slices.DeleteFunc(model, func(r record) bool { return r.id == some })
			default:
				rule := trimRule{strategy: strategy(action - 9), maxLen: int64(some.ms), minID: some, approximate: some.seq == 0}
				for removed := s.trim(rule); removed > 0; removed-- {
					require.True(t, rule.removes(int64(len(model)), model[0].id), "trimmed too much")
					model = model[1:]
				}
				require.True(t, rule.approximate || len(model) == 0 || !rule.removes(s.length, model[0].id), "trimmed too little")
			}
			requireRange(t, s, model, interval{some, ids.Draw(t, "end")})
		}
		restored, err := restore(dump(t, s, rdb.Version11))
		require.NoError(t, err)
		requireRange(t, restored, model, everything())
	})
}

func requireRange(t *rapid.T, s *stream, model []record, in interval) {
	require.EqualValues(t, len(model), s.length)
	require.Equal(t, s.oldest().id, s.first)
	want := slices.DeleteFunc(slices.Clone(model), func(r record) bool { return r.id.before(in.start) || in.end.before(r.id) })
	require.Equal(t, modelReply(want), replyOf(s.ascending(in)))
	slices.Reverse(want)
	require.Equal(t, modelReply(want), replyOf(s.descending(in)))
}

// consumed returns a stream of several nodes, with a gap and two busy consumers.
func consumed() (*stream, *group) {
	s, g := &stream{}, &group{named: named{"g"}, last: id{5, 0}, read: 5}
	members := []*consumer{{named: named{"a"}, seen: 20, active: 10}, {named: named{"b"}, seen: 30, active: unknown}}
	s.addGroup(g)
	s.addConsumer(g, members[0])
	s.addConsumer(g, members[1])
	for i := range 5 {
		added := id{uint64(i + 1), 0}
		s.add(record{added, []string{"f" + strconv.Itoa(i%2), "v"}}, nodeLimit{3, 4096})
		s.assign(g, added, delivery{owner: members[i%2], time: 10, count: 1})
	}
	s.delete(id{2, 0})
	return s, g
}

func TestOnlyVersion11KeepsActiveTime(t *testing.T) {
	s, _ := consumed()
	for version, active := range map[int]int64{rdb.Version10: 20, rdb.Version11: 10} {
		restored, err := restore(dump(t, s, version))
		require.NoError(t, err)
		require.Equal(t, active, restored.groups[0].consumers[0].active)
		require.Equal(t, dump(t, s, version), dump(t, restored, version))
	}
}

func TestSizeReturnsToEmpty(t *testing.T) {
	s, g := consumed()
	s.release(g, id{1, 0})
	s.removeConsumer(g, g.consumers[1])
	s.removeGroup(g)
	s.trim(trimRule{strategy: byLength})
	require.Equal(t, streamOverhead, s.Size())
}

func TestDamagedPayloadIsRefusedOrUsable(t *testing.T) {
	s, _ := consumed()
	payload := dump(t, s, rdb.Version11)
	const trailer = 10
	for at := 1; at < len(payload)-trailer; at++ {
		for _, flip := range []byte{1, 2, 4, 0x40, 0x80, 0xFF} {
			body := slices.Clone(payload[:len(payload)-trailer])
			body[at] ^= flip
			out := rdb.NewEncoder(nil, rdb.Version11)
			out.Raw(body)
			require.NoError(t, out.Seal())
			damaged, err := restore(out.Buffered())
			if err != nil {
				continue
			}
			require.Len(t, slices.Collect(damaged.descending(everything())), int(damaged.length), "byte %d", at)
			require.Len(t, replyOf(damaged.ascending(everything())), len(replyOf(damaged.descending(everything()))))
			for _, g := range damaged.groups {
				for held, d := range g.pending.from(id{}) {
					require.NotNil(t, d.owner.pending.get(held), "byte %d", at)
				}
			}
			damaged.trim(trimRule{strategy: byLength, maxLen: 1})
			require.Len(t, slices.Collect(damaged.ascending(everything())), 1, "byte %d", at)
		}
	}
}

// XREAD may repeat a key and XCLAIM an id, so the stream does not bound their replies.
func TestRepeatedEntryStopsAtTheReplysLimit(t *testing.T) {
	var s stream
	s.add(record{id{ms: 1}, slices.Repeat([]string{"7"}, 100)}, nodeLimit{bytes: maxNodeBytes})
	reply := resp.Writer{Limit: 10_000}
	for range 100 {
		s.oldest().write(&reply)
	}
	require.True(t, reply.Full())
	require.Less(t, reply.Len(), 2*reply.Limit)
}
