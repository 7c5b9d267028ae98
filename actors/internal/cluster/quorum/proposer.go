package quorum

import (
	"slices"

	"github.com/troupekv/troupe/transport/bus"
)

// Proposer is a node's part in its own shard's register. A copy of it is independent of the original.
type Proposer struct {
	Self string
	// Register must be saved after each change, before it is shown or acted on.
	Register bus.Register
	// shownBy holds the other nodes that have shown this very register.
	shownBy []string
}

// Wish is what a proposer wants the record to say.
type Wish struct {
	Master string
	// Members are in order of id.
	Members []bus.Member
	Open    bool
	// Voters, if set, differ from the record's by one: see NextVoters.
	Voters []string
}

// MetBy reports whether the record says what is wished.
func (w Wish) MetBy(record *bus.Record) bool {
	return record != nil && record.Master == w.Master && record.Open == w.Open && slices.Equal(record.Members, w.Members) &&
		(w.Voters == nil || slices.Equal(record.Voters, w.Voters))
}

// Hear takes the register that another node has saved, and reports whether this one has changed.
func (p *Proposer) Hear(from string, heard bus.Register) (changed bool) {
	if changed = Merge(&p.Register, heard); changed {
		p.shownBy = nil
	}
	if heard.Promised == p.Register.Promised && Compare(heard.Record, p.Register.Record) == 0 && !p.shown(from) {
		p.shownBy = append(slices.Clip(p.shownBy), from)
	}
	return changed
}

func (p *Proposer) shown(node string) bool { return node == p.Self || slices.Contains(p.shownBy, node) }

// Outbid reports whether the highest ballot is another node's, so that this one can write nothing.
func (p *Proposer) Outbid() bool { return p.Register.Promised.Node != p.Self }

// Bid takes a ballot above all that this node has heard of.
func (p *Proposer) Bid() {
	promised := &p.Register.Promised
	promised.Term, promised.Node, p.shownBy = promised.Term+1, p.Self, nil
}

// backed reports whether a majority stands behind this node's ballot and the record.
func (p *Proposer) backed() bool {
	return !p.Outbid() && p.Register.Record != nil && Majority(p.Register.Record.Voters, p.shown)
}

// Saved reports whether the record is of this node's ballot, and a majority has saved it.
func (p *Proposer) Saved() bool { return p.backed() && p.Register.Record.Ballot == p.Register.Promised }

// Write proposes the wish if it is time to, and reports whether it did. The
// caller must have checked its right to against the present record.
func (p *Proposer) Write(wish Wish) (changed bool) {
	last := p.Register.Record
	switch {
	case !p.backed():
		return false
	case !p.Saved():
		p.write(wish, last.Voters, 1)
	case wish.MetBy(last):
		return false
	case wish.Voters == nil:
		p.write(wish, last.Voters, last.Version+1)
	default:
		p.write(wish, wish.Voters, last.Version+1)
	}
	return true
}

// Impose starts a new generation, of at least the given number, with this node
// as its only voter. It beats every earlier record, and so voids their promise:
// it is for a shard's first record, and for an operator's orders.
func (p *Proposer) Impose(generation uint64, wish Wish) {
	if p.Register.Record != nil {
		generation = max(generation, p.Register.Promised.Generation+1)
	}
	p.Register.Promised = bus.Ballot{Generation: generation, Node: p.Self}
	p.write(wish, []string{p.Self}, 1)
}

func (p *Proposer) write(wish Wish, voters []string, version uint64) {
	p.shownBy = nil
	p.Register.Record = &bus.Record{
		Ballot: p.Register.Promised, Version: version, Master: wish.Master, Members: wish.Members, Voters: voters, Open: wish.Open,
	}
}

// Awaited returns the voters whose answer could still decide something.
func (p *Proposer) Awaited() []string {
	if p.Outbid() || p.Register.Record == nil || p.backed() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.Register.Record.Voters), p.shown)
}
