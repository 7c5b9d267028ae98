package quorum

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/transport/bus"
)

// AppendText writes a register that has a record as one word:
//
//	shard/ballot/ballot/version/master/open|closed/node:copy,.../voter,...
//
// The first ballot is the promised one. A ballot is generation.term.node.
func AppendText(text []byte, g bus.Register) []byte {
	r, access := g.Record, "closed"
	if r.Open {
		access = "open"
	}
	text = append(text, g.Shard...)
	for _, b := range []bus.Ballot{g.Promised, r.Ballot} {
		text = strconv.AppendUint(append(text, '/'), b.Generation, 10)
		text = strconv.AppendUint(append(text, '.'), b.Term, 10)
		text = append(append(text, '.'), b.Node...)
	}
	members := make([]string, len(r.Members))
	for i, m := range r.Members {
		members[i] = m.Node + ":" + strconv.FormatUint(m.Copy, 16)
	}
	for _, part := range []string{strconv.FormatUint(r.Version, 10), r.Master, access, strings.Join(members, ","), strings.Join(r.Voters, ",")} {
		text = append(append(text, '/'), part...)
	}
	return text
}

// ParseText reads what AppendText wrote.
func ParseText(text string) (bus.Register, error) {
	parts := strings.Split(strings.ToLower(text), "/")
	if len(parts) != 8 {
		return bus.Register{}, fmt.Errorf("it has %d parts, not 8", len(parts))
	}
	var p textParser
	record := &bus.Record{Ballot: p.ballot(parts[2]), Version: p.number(parts[3], 10), Master: p.id(parts[4]), Open: parts[5] == "open"}
	p.expect(record.Open || parts[5] == "closed", parts[5], "open or closed")
	for member := range strings.FieldsFuncSeq(parts[6], isComma) {
		node, copyID, _ := strings.Cut(member, ":")
		record.Members = append(record.Members, bus.Member{Node: p.id(node), Copy: p.number(copyID, 16)})
	}
	for voter := range strings.FieldsFuncSeq(parts[7], isComma) {
		record.Voters = append(record.Voters, p.id(voter))
	}
	slices.Sort(record.Voters)
	return bus.Register{Shard: p.id(parts[0]), Promised: p.ballot(parts[1]), Record: record}, p.err
}

func isComma(r rune) bool { return r == ',' }

// textParser keeps its first error.
type textParser struct{ err error }

func (p *textParser) expect(ok bool, found, wanted string) {
	if !ok && p.err == nil {
		p.err = fmt.Errorf("%.48q is not %s", found, wanted)
	}
}

func (p *textParser) id(text string) string {
	p.expect(bus.ValidID(text), text, "an id")
	return text
}

func (p *textParser) number(text string, base int) uint64 {
	n, err := strconv.ParseUint(text, base, 64)
	p.expect(err == nil, text, "a number")
	return n
}

func (p *textParser) ballot(text string) bus.Ballot {
	generation, rest, _ := strings.Cut(text, ".")
	term, node, _ := strings.Cut(rest, ".")
	return bus.Ballot{Generation: p.number(generation, 10), Term: p.number(term, 10), Node: p.id(node)}
}
