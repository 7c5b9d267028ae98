package streams

import "slices"

// retention says how many ids of each producer a stream remembers, and for how long.
type retention struct{ seconds, entries int64 }

// The limits of retention, and its usual value, which older formats imply.
const (
	mostSeconds, mostEntries   = 86400, 10000
	usualSeconds, usualEntries = 100, 100
)

// Estimates of memory, beside the names.
const producerOverhead, receiptOverhead = 160, 112

// producers is what lets XADD IDMP tell a repeated message from a new one.
type producers struct {
	retention
	// overrides marks a usual retention that was chosen over the node's settings, and so must be saved.
	overrides         bool
	all               roster[*producer]
	added, duplicates int64
	// swept is when the receipts of all producers were last checked for age.
	swept int64
	size  int
}

type producer struct {
	named
	// receipts has the oldest first. A frozen copy may share it, so it only grows at its end and shrinks at its start.
	receipts []receipt
	byName   map[string]id
}

// receipt says which entry a producer's message has become.
type receipt struct {
	name  string
	entry id
}

func (r retention) expired(entry id, now int64) bool { return entry.ms <= uint64(now-1000*r.seconds) }

// find returns the entry of a message that has come before. ps may be nil.
func (ps *producers) find(producer []byte, message string, now int64) (entry id, found bool) {
	if ps == nil {
		return entry, false
	}
	if p := ps.all.find(producer); p != nil {
		entry, found = p.byName[message]
	}
	return entry, found && !ps.expired(entry, now)
}

func (ps *producers) remember(name []byte, r receipt) {
	p := ps.all.find(name)
	if p == nil {
		p = &producer{named: named{string(name)}, byName: map[string]id{}}
		ps.all.add(p)
		ps.size += producerOverhead + len(name)
	}
	p.receipts, p.byName[r.name] = append(p.receipts, r), r.entry
	if ps.size += receiptOverhead + len(r.name); int64(len(p.receipts)) > ps.entries {
		ps.dropOldest(p)
	}
}

func (ps *producers) dropOldest(p *producer) {
	oldest := p.receipts[0]
	if p.receipts = p.receipts[1:]; p.byName[oldest.name] == oldest.entry {
		delete(p.byName, oldest.name)
	}
	ps.size -= receiptOverhead + len(oldest.name)
}

// sweep drops what has expired, at most once a second. ps may be nil.
func (ps *producers) sweep(now int64) {
	if ps == nil || now-ps.swept < 1000 {
		return
	}
	ps.swept = now
	ps.all = slices.DeleteFunc(ps.all, func(p *producer) bool {
		for len(p.receipts) > 0 && ps.expired(p.receipts[0].entry, now) {
			ps.dropOldest(p)
		}
		if len(p.receipts) == 0 {
			ps.size -= producerOverhead + len(p.name)
		}
		return len(p.receipts) == 0
	})
}

// current yields the receipts that no later one of the same name has replaced.
func (p *producer) current(yield func(receipt) bool) {
	newest := map[string]id{}
	for _, r := range p.receipts {
		newest[r.name] = r.entry
	}
	for _, r := range p.receipts {
		if newest[r.name] == r.entry && !yield(r) {
			return
		}
	}
}

// freeze returns a copy that is good only for saving. ps may be nil.
func (ps *producers) freeze() *producers {
	if ps == nil {
		return nil
	}
	frozen := &producers{retention: ps.retention, overrides: ps.overrides, added: ps.added, duplicates: ps.duplicates}
	for _, p := range ps.all {
		frozen.all = append(frozen.all, &producer{named: p.named, receipts: p.receipts})
	}
	return frozen
}

func (ps *producers) clone() *producers {
	if ps == nil {
		return nil
	}
	clone := &producers{retention: ps.retention, overrides: ps.overrides, added: ps.added, duplicates: ps.duplicates}
	for _, p := range ps.all {
		for r := range p.current {
			clone.remember([]byte(p.name), r)
		}
	}
	return clone
}

func (r retention) isUsual() bool { return r == retention{usualSeconds, usualEntries} }

func (ps *producers) mustBeSaved() bool { return len(ps.all) > 0 || ps.overrides || !ps.isUsual() }

// IsExtended implements plugins.Extended.
func (s *stream) IsExtended() bool {
	return s.producers != nil && s.producers.mustBeSaved() || slices.ContainsFunc(s.groups, func(g *group) bool { return g.released.len() > 0 })
}
