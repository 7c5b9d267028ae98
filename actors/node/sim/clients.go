package sim

import (
	"bytes"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
)

// keysPerShard is a key that is written often, and one that seldom is.
const keysPerShard = 2

// ledger is what clients have been told by one shard.
type ledger struct {
	// anchor is a slot that never leaves the shard.
	anchor     int
	shard      string
	generation uint64
	excuses    int
	// told holds, for each key, the log up to the latest write that a reply has shown.
	told [keysPerShard]log
}

// clients write and read in every shard, on each node that would serve them.
type clients struct {
	ledgers []*ledger
	// writes and reads count the replies.
	commands, writes, reads, excuses int
	// overruled tells that an operator has used force.
	overruled bool
	idle      bool
}

// openLedgers starts the clients.
func (w *world) openLedgers() {
	for i, anchor := range w.anchors {
		shard := w.nodes[i].shard
		if w.config.Shape.Shards > 0 {
			shard = w.nodes[0].process.view.Owner(anchor).ShardID
		}
		w.ledgers = append(w.ledgers, &ledger{anchor: anchor, shard: shard, generation: w.newestRecord(shard).Ballot.Generation})
	}
}

func (p *process) serveClients() {
	if p.w.moving != nil && !p.w.idle {
		p.useMovingKey(false, false)
		p.useMovingKey(true, false)
	}
	for _, l := range p.w.ledgers {
		if p.w.idle || !p.view.Serves(l.anchor) {
			continue
		}
		if p.serves(false) {
			p.run(l, p.w.rand.IntN(keysPerShard), false)
		}
		if key := 0; p.serves(true) {
			if p.w.oneIn(16) {
				key = 1
			}
			p.run(l, key, true)
		}
	}
}

// run does what a session does: it runs a command at once, and holds the reply until its position is committed.
func (p *process) run(l *ledger, key int, write bool) {
	w := p.w
	if w.commands++; write {
		p.append(entry{key: key, id: uint32(w.commands)})
		for _, f := range p.feeds {
			f.sendStream()
		}
	}
	shown := p.log
	for len(shown) > 0 && shown[len(shown)-1].key != key {
		shown = shown[:len(shown)-1]
	}
	earlier, excuses := l.told[key], l.excuses
	reply := func() {
		// A frozen process can still deliver a reply from before a loss, and without a lease also read one.
		if excuses == l.excuses && (write || !w.reckless || excuses == 0) {
			w.checkReply(p, l, key, write, shown, earlier)
		}
	}
	if w.unheldReplies {
		reply()
	} else {
		p.await(p.lastWrite[key], reply)
	}
}

// checkReply compares what a reply shows with all other replies, and with those that had left before its command came.
func (w *world) checkReply(p *process, l *ledger, key int, write bool, shown, earlier log) {
	if write {
		w.writes++
	} else {
		w.reads++
	}
	told := &l.told[key]
	switch {
	case !shown.contains(*told) && !told.contains(shown) || write && !shown.contains(earlier):
		w.undone(l, "a reply is undone: %s answers at %d, without what was told at %d", p.name, len(shown), len(*told))
		*told = shown
	case !shown.contains(earlier) && !w.reckless:
		w.undone(l, "a read is stale: %s answers at %d, after %d was told", p.name, len(shown), len(earlier))
	case len(shown) > len(*told):
		*told = shown
	}
}

// checkLedgers makes sure that each shard's master has all that was told.
func (w *world) checkLedgers() {
	for _, l := range w.ledgers {
		for _, n := range w.writers(l.anchor) {
			for _, told := range l.told {
				if !n.process.log.contains(told) {
					w.undone(l, "a reply is undone: %s lacks what was told at %d", n.name, len(told))
				}
			}
		}
	}
}

// undone reports a broken promise, unless it is off, or an operator's force has set the shard's record aside.
func (w *world) undone(l *ledger, format string, args ...any) {
	if w.config.AckNone {
		return
	}
	if !w.overruled || w.newestRecord(l.shard).Ballot.Generation == l.generation {
		w.violate(format, args...)
	}
}

// newestRecord returns the newest record of a shard on any node's disk.
func (w *world) newestRecord(shard string) *bus.Record {
	var newest bus.Register
	for _, n := range w.nodes {
		if _, rest, found := bytes.Cut(n.disk, []byte(" register "+shard)); found {
			g, err := quorum.ParseText(shard + string(rest[:bytes.IndexAny(rest, " \n")]))
			if quorum.Merge(&newest, g); err != nil {
				w.violate("%s has saved a malformed register: %v", n.name, err)
			}
		}
	}
	return newest.Record
}

// excuseLoss allows for the faults that the manual names: a node has lost data
// while no other in-sync copy is whole. What is on a member's disk must survive
// even then, and a power cut of the only member is no excuse.
func (w *world) excuseLoss(loser *node, shard string, powerCut bool) {
	i := slices.IndexFunc(w.ledgers, func(l *ledger) bool { return l.shard == shard })
	// A new shard gets its ledger only when a move to it is confirmed.
	isNew := i < 0 && w.config.Plans() && slices.ContainsFunc(w.nodes, func(n *node) bool { return n.shard == shard && n.servedMovingSlot })
	if i < 0 && !isNew {
		// A replaced master can be left with the moving slot, as a shard of its own without a replica.
		if loser.servedMovingSlot && !powerCut {
			w.excuses++
		}
		return
	}
	record := w.newestRecord(shard)
	if !quorum.Names(record, loser.id) || powerCut && len(record.Members) == 1 && loser.durable {
		return
	}
	var longest log
	for _, n := range w.nodes {
		if !quorum.Names(record, n.id) || n.shard != shard {
			continue
		}
		if slices.ContainsFunc(record.Members, func(m bus.Member) bool { return n.intact(m.Copy) }) {
			return
		}
		if len(n.written.log) > len(longest) {
			longest = n.written.log
		}
	}
	w.logf("every in-sync copy has lost data; %d writes are left", len(longest))
	if w.excuses++; isNew {
		return
	}
	w.ledgers[i].excuses++
	for key, told := range w.ledgers[i].told {
		told = told.sharedWith(longest)
		for len(told) > 0 && told[len(told)-1].key != key {
			told = told[:len(told)-1]
		}
		w.ledgers[i].told[key] = told
	}
}
