package streams

import (
	"bytes"

	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/plugins"
)

// addition is a parsed XADD.
type addition struct {
	trim            trimRule
	origin          origin
	mustExist       bool
	id              id
	autoMS, autoSeq bool
	pairs           [][]byte
}

func (a *addition) parse(args [][]byte) error {
	for len(args) > 0 {
		used, err := a.trim.parseOption(args)
		if used == 0 && err == nil {
			used, err = a.origin.parseOption(args)
		}
		switch {
		case err != nil:
			return err
		case used > 0:
			args = args[used:]
		case plugins.Is(args[0], "NOMKSTREAM"):
			a.mustExist, args = true, args[1:]
		default:
			a.pairs = args[1:]
			return a.parseID(args[0])
		}
	}
	return nil
}

func (a *addition) parseID(arg []byte) (err error) {
	if string(arg) == "*" {
		a.autoMS, a.autoSeq = true, true
	} else if ms, ok := bytes.CutSuffix(arg, []byte("-*")); ok {
		a.autoSeq = true
		a.id.ms, err = parsePart(ms)
	} else {
		a.id, err = parseID(arg)
	}
	return err
}

func (a *addition) check() error {
	switch {
	case len(a.pairs) == 0 || len(a.pairs)%2 != 0:
		return plugins.ErrWrongArity
	case !a.autoSeq && a.id.isZero():
		return plugins.Error("ERR The ID specified in XADD must be greater than 0-0")
	case payloadSize(a.pairs) > maxNodeBytes:
		return plugins.Error("ERR Elements are too large to be stored")
	}
	return nil
}

// following returns the new entry's id, given the stream's last.
func (a *addition) following(last id, now int64) (id, error) {
	successor, exists := last.next()
	chosen := a.id
	switch {
	case !exists:
		return chosen, plugins.Error("ERR The stream has exhausted the last possible ID, unable to add more items")
	case a.autoMS && uint64(now) > last.ms:
		chosen.ms = uint64(now)
	case a.autoMS, a.autoSeq && chosen.ms == successor.ms:
		chosen = successor
	}
	if !last.before(chosen) {
		return chosen, plugins.Error("ERR The ID specified in XADD is equal or smaller than the target stream top item")
	}
	return chosen, nil
}

func (p *plugin) xadd(c plugins.Call) error {
	var add addition
	args, nodes := c.Args(), p.nodeLimit()
	if err := add.parse(args[2:]); err != nil {
		return err
	}
	if add.origin.producer != nil && add.pairs != nil && !add.autoMS && !c.Replaying() {
		return plugins.Error("ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs")
	}
	if err := add.trim.complete(c, nodes); err != nil {
		return err
	}
	if err := add.check(); err != nil {
		return err
	}
	s, err := edit(c, args[1])
	if err != nil || s.stream == nil && add.mustExist {
		c.Reply().Null()
		return err
	}
	if add.origin.producer != nil {
		return p.addOnce(&s, &add)
	}
	added, err := s.add(&add, nodes)
	if err != nil {
		return err
	}
	if add.trim.looksAtGroups() {
		added.addTo(c.Effect("XADD").Bytes(s.key)).Bytes(add.pairs...)
		s.trimAndReport(add.trim)
		return nil
	}
	if s.trimAndReport(add.trim); add.autoSeq || add.trim.approximate || add.trim.policy != 0 {
		added.addTo(add.trim.addTo(c.Effect("XADD").Bytes(s.key), s.stream)).Bytes(add.pairs...)
	}
	return nil
}

// add appends the entry, and answers with its id.
func (e *editor) add(a *addition, nodes nodeLimit) (id, error) {
	e.createIfMissing() // No id that passed the checks is refused by an empty stream.
	added, err := a.following(e.last, e.call.Now())
	if err == nil {
		e.append(added, a.pairs, nodes)
		e.producers.sweep(e.call.Now())
		e.changedForReaders("xadd")
		added.write(e.call.Reply())
	}
	return added, err
}

// prefetchTail loads the node that XADD appends to, and then both ends of its entries.
func prefetchTail(object plugins.Object, _ [][]byte, step int) {
	s, ok := object.(*stream)
	if !ok || s.nodes.len == 0 {
		return
	}
	if n := s.nodes.last().value; step == 0 {
		keyspace.PrefetchAt(n)
	} else {
		keyspace.PrefetchAt(&n.lp[0])
		keyspace.PrefetchAt(&n.lp[len(n.lp)-1])
	}
}

// fewIDs is how many ids a command parses without allocating.
const fewIDs = 16

func xdel(c plugins.Call) error {
	s, err := edit(c, c.Args()[1])
	if s.stream == nil {
		c.Reply().Int(0)
		return err
	}
	ids, err := parseIDs(make([]id, 0, fewIDs), c.Args()[2:])
	if err != nil {
		return err
	}
	before := s.length
	for _, unwanted := range ids {
		s.delete(unwanted)
	}
	if s.length < before {
		s.changed("xdel")
	}
	c.Reply().Int(before - s.length)
	return nil
}

// counters is a parsed XSETID.
type counters struct {
	last, maxDeleted id
	added            int64
}

func parseCounters(args [][]byte) (n counters, err error) {
	n.added = unknown
	n.last, err = parseID(args[2])
	for options := args[3:]; len(options) > 0 && err == nil; options = options[2:] {
		switch {
		case len(options) == 1:
			return n, plugins.ErrSyntax
		case plugins.Is(options[0], "ENTRIESADDED"):
			n.added, err = atLeast(options[1], 0, "ERR entries_added must be positive")
		case plugins.Is(options[0], "MAXDELETEDID"):
			if n.maxDeleted, err = parseID(options[1]); err == nil && n.last.before(n.maxDeleted) {
				err = plugins.Error("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id")
			}
		default:
			err = plugins.ErrSyntax
		}
	}
	return n, err
}

func xsetid(c plugins.Call) error {
	wanted, err := parseCounters(c.Args())
	if err != nil {
		return err
	}
	s, err := editExisting(c)
	switch {
	case err != nil:
		return err
	case wanted.last.before(s.maxDeleted):
		return plugins.Error("ERR The ID specified in XSETID is smaller than current max_deleted_entry_id")
	case wanted.last.before(s.newest().id):
		return plugins.Error("ERR The ID specified in XSETID is smaller than the target stream top item")
	case wanted.added != unknown && wanted.added < s.length:
		return plugins.Error("ERR The entries_added specified in XSETID is smaller than the target stream length")
	}
	s.last = wanted.last
	if wanted.added != unknown {
		s.added = wanted.added
		for _, g := range s.groups {
			g.read = min(g.read, s.added)
		}
	}
	if !wanted.maxDeleted.isZero() {
		s.maxDeleted = wanted.maxDeleted
	}
	s.changed("xsetid")
	c.Reply().OK()
	return nil
}
