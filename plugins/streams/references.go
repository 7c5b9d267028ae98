package streams

import (
	"slices"

	"github.com/troupekv/troupe/plugins"
)

// referencePolicy says how a removal treats the groups that have not finished with an entry.
type referencePolicy uint8

// The zero policy is that none was given, which means KEEPREF.
const (
	keepReferences referencePolicy = iota + 1
	deleteReferences
	onlyAcknowledged
)

const policies = "[KEEPREF | DELREF | ACKED]"

func policyNamed(word []byte) referencePolicy {
	return referencePolicy(1 + slices.IndexFunc([]string{"KEEPREF", "DELREF", "ACKED"}, func(name string) bool { return plugins.Is(word, name) }))
}

// What XDELEX and XACKDEL answer for an id.
const (
	notFound        = -1
	entryDeleted    = 1
	stillReferenced = 2
)

// referenced reports whether some group has yet to read an entry, or to acknowledge it.
func (s *stream) referenced(entry id) bool {
	return slices.ContainsFunc(s.groups, func(g *group) bool { return g.last.before(entry) || g.pending.get(entry) != nil })
}

// The removals below replicate as XACK, XDEL and XTRIM, which every server has.

// acknowledge reports whether the entry was pending.
func (e *editor) acknowledge(g *group, done id) bool {
	if g.pending.get(done) == nil {
		return false
	}
	e.release(g, done)
	e.changed("")
	done.addTo(e.call.Effect("XACK").Bytes(e.key).Text(g.name))
	return true
}

// clear prepares an entry's removal by the policy, and reports whether that allows it.
func (e *editor) clear(entry id, policy referencePolicy) bool {
	if policy == deleteReferences {
		for _, g := range e.groups {
			e.acknowledge(g, entry)
		}
	}
	return policy != onlyAcknowledged || !e.referenced(entry)
}

// deleteEntry reports whether the entry was there.
func (e *editor) deleteEntry(unwanted id) bool {
	before := e.length
	if e.delete(unwanted); e.length < before {
		unwanted.addTo(e.call.Effect("XDEL").Bytes(e.key))
	}
	return e.length < before
}

// deletion is the options and ids of XDELEX and XACKDEL.
type deletion struct {
	policy referencePolicy
	ids    [][]byte
}

func parseDeletion(args [][]byte) (d deletion, err error) {
	for len(args) > 0 {
		switch policy := policyNamed(args[0]); {
		case policy != 0 && d.policy == 0:
			d.policy, args = policy, args[1:]
		case len(args) > 1 && plugins.Is(args[0], "IDS"):
			count, err := plugins.Int(args[1])
			if err != nil || count < 1 {
				return d, plugins.Error("ERR Number of IDs must be a positive integer")
			}
			if count > int64(len(args[2:])) {
				return d, plugins.Error("ERR The `numids` parameter must match the number of arguments")
			}
			d.ids, args = args[2:][:count], args[2+count:]
		default:
			return d, plugins.ErrSyntax
		}
	}
	if d.ids == nil {
		return d, plugins.Error("ERR IDS option is required")
	}
	return d, nil
}

func xdelex(c plugins.Call) error { return deleteEach(c, false) }

func xackdel(c plugins.Call) error { return deleteEach(c, true) }

func deleteEach(c plugins.Call, acknowledges bool) error {
	options := c.Args()[2:]
	if acknowledges {
		options = options[1:]
	}
	s, err := edit(c, c.Args()[1])
	if err != nil {
		return err
	}
	d, err := parseDeletion(options)
	if err != nil {
		return err
	}
	g, reply := s.findGroup(c.Args()[2]), c.Reply()
	if reply.Array(len(d.ids)); s.stream == nil || acknowledges && g == nil {
		reply.Repeat(len(d.ids), func() { reply.Int(notFound) })
		return nil
	}
	ids, err := parseIDs(make([]id, 0, fewIDs), d.ids)
	if err != nil {
		return err
	}
	before := s.length
	for _, unwanted := range ids {
		switch {
		case acknowledges && !s.acknowledge(g, unwanted):
			reply.Int(notFound)
		case !s.clear(unwanted, d.policy):
			reply.Int(stillReferenced)
		case s.deleteEntry(unwanted) || acknowledges:
			reply.Int(entryDeleted)
		default:
			reply.Int(notFound)
		}
	}
	if s.length < before {
		s.changed("xdel")
	}
	return nil
}

// trimByPolicy is trim for DELREF and ACKED, which must look at each entry.
func (e *editor) trimByPolicy(rule trimRule) int64 {
	within := everything()
	for _, g := range e.groups {
		if rule.policy == onlyAcknowledged && g.last.before(within.end) {
			within.end = g.last
		}
	}
	// oldest counts the entries before the first that stays, and scattered are those after it.
	var oldest int64
	var scattered []id
	kept := false
	for entry := range e.ascending(within) {
		removed := oldest + int64(len(scattered))
		if !rule.removes(e.length-removed, entry.id) || rule.limit > 0 && removed == rule.limit {
			break
		}
		switch {
		case !e.clear(entry.id, rule.policy):
			kept = true
		case kept:
			scattered = append(scattered, entry.id)
		default:
			oldest++
		}
	}
	if oldest > 0 {
		e.trim(trimRule{strategy: byLength, maxLen: e.length - oldest})
		e.call.Effect("XTRIM").Bytes(e.key).Text("MAXLEN", "=").Int(e.length)
	}
	for _, unwanted := range scattered {
		e.deleteEntry(unwanted)
	}
	return oldest + int64(len(scattered))
}
