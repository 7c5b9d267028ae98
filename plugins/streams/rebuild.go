package streams

import (
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/transport/resp"
)

// maxRestoredPending is the most pending entries that a group is restored with in one command.
const maxRestoredPending = 8192

// rebuild restores the groups on an empty stream, and then adds the entries. No
// other command can set a consumer's times, or make a deleted entry pending.
func rebuild(in *rdb.Value, key []byte, run func(*resp.Request)) error {
	s, err := loadStream(in)
	if err != nil {
		return err
	}
	var command resp.Request
	claims := s.releaseBacklogs()
	kind, version := rdb.Stream, rdb.Version11
	if s.IsExtended() {
		kind, version = rdb.ExtendedStream, rdb.Version14
	}
	payload := rdb.NewEncoder(nil, version)
	payload.BeginPayload(kind, TypeName)
	s.cutHead().save(payload)
	payload.EndValue()
	_ = payload.Seal() // It has no writer that could fail.
	run(command.Text("RESTORE").Bytes(key).Int(0).Bytes(payload.Buffered()))

	for ; s.nodes.len > 0 && in.Err() == nil; s.nodes.remove(s.nodes.first().id) {
		for e := range s.nodes.first().value.forward {
			run(e.addTo(command.Reset().Text("XADD").Bytes(key)))
		}
	}
	s.last.addTo(command.Reset().Text("XSETID").Bytes(key)).Text("ENTRIESADDED").Int(s.added)
	run(s.maxDeleted.addTo(command.Text("MAXDELETEDID")))

	for g, deliveries := range claims {
		for _, d := range deliveries {
			d.id.addTo(command.Reset().Text("XCLAIM").Bytes(key).Text(g.name, d.value.owner.name, "0"))
			run(command.Text("TIME").Int(d.value.time).Text("RETRYCOUNT").Int(d.value.count).Text("FORCE", "JUSTID"))
		}
	}
	return nil
}

// cutHead returns what must be restored: the groups, and the nodes up to the last
// entry without fields, which XADD cannot add. It takes those nodes out of s.
func (s *stream) cutHead() *stream {
	head := &stream{groups: s.groups, producers: s.producers, added: s.added}
	var end id
	for e := range s.ascending(everything()) {
		if e.fields == 0 {
			end = e.id
		}
	}
	for s.nodes.len > 0 && !end.before(s.nodes.first().id) {
		n := s.nodes.first().value
		s.removeNode(n)
		head.addNode(n)
		head.length += int64(n.live)
	}
	head.first, head.last = head.oldest().id, head.newest().id
	return head
}

// releaseBacklogs takes the pending entries that XCLAIM can put back out of the groups that have too many.
func (s *stream) releaseBacklogs() map[*group][]item[delivery] {
	claims := map[*group][]item[delivery]{}
	for _, g := range s.groups {
		if g.pending.len <= maxRestoredPending {
			continue
		}
		for held, d := range g.pending.from(id{}) {
			if _, exists := s.find(held); exists && !g.isReleased(d) {
				claims[g] = append(claims[g], item[delivery]{*d, held})
			}
		}
		for _, d := range claims[g] {
			s.release(g, d.id)
		}
	}
	return claims
}

// addTo adds the entry's id, and its fields and values.
func (e entry) addTo(command *resp.Request) *resp.Request {
	e.id.addTo(command)
	e.eachItem(func(item []byte) { command.Bytes(item) })
	return command
}
