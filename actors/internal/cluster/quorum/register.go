package quorum

import (
	"cmp"
	"slices"

	"github.com/troupekv/troupe/transport/bus"
)

func compareBallots(a, b bus.Ballot) int {
	return cmp.Or(cmp.Compare(a.Generation, b.Generation), cmp.Compare(a.Term, b.Term), cmp.Compare(a.Node, b.Node))
}

// Compare orders the records of one shard by age. Nil is the oldest.
func Compare(a, b *bus.Record) int {
	switch {
	case a == b:
		return 0
	case a == nil:
		return -1
	case b == nil:
		return 1
	}
	return cmp.Or(compareBallots(a.Ballot, b.Ballot), cmp.Compare(a.Version, b.Version))
}

// Merge gives own the higher ballot and the newer record of the two, and reports whether that changed it.
func Merge(own *bus.Register, heard bus.Register) (changed bool) {
	if compareBallots(heard.Promised, own.Promised) > 0 {
		own.Promised, changed = heard.Promised, true
	}
	if Compare(heard.Record, own.Record) > 0 {
		own.Record, changed = heard.Record, true
	}
	return changed
}

// Guards reports whether the record limits who may be elected.
func Guards(record *bus.Record) bool { return record != nil && !record.Open }

// Admits reports whether a copy may be elected.
func Admits(record *bus.Record, candidate bus.Member) bool {
	return !Guards(record) || slices.Contains(record.Members, candidate)
}

// Names reports whether a copy on the node is in the in-sync set. The node may have lost it since.
func Names(record *bus.Record, node string) bool {
	return Guards(record) && Among(record.Members, node)
}

// Among reports whether one of the members is a copy on the node.
func Among(members []bus.Member, node string) bool {
	return slices.ContainsFunc(members, func(m bus.Member) bool { return m.Node == node })
}

// HasVoter reports whether the node votes on the record's successor.
func HasVoter(record *bus.Record, node string) bool {
	return record != nil && slices.Contains(record.Voters, node)
}

// Majority reports whether more than half of the voters are such.
func Majority(voters []string, such func(voter string) bool) bool {
	count := 0
	for _, voter := range voters {
		if such(voter) {
			count++
		}
	}
	return count > len(voters)/2
}
