package quorum

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/transport/bus"
)

// Nodes have names of one letter, so a string is a set of them.
func set(nodes string) []string { return strings.Split(nodes, "") }

func wish(master, members string) Wish {
	w := Wish{Master: master}
	for _, node := range set(members) {
		w.Members = append(w.Members, bus.Member{Node: node, Copy: 1})
	}
	return w
}

// shard returns a master m, its replica a and two more voters, which all hold a record that is saved.
func shard() (m, a, v, w *Proposer) {
	ballot := bus.Ballot{Node: "m"}
	g := bus.Register{Promised: ballot, Record: &bus.Record{Ballot: ballot, Version: 1, Master: "m", Members: wish("m", "am").Members, Voters: set("mvw")}}
	m, a, v, w = &Proposer{Self: "m", Register: g}, &Proposer{Self: "a", Register: g}, &Proposer{Self: "v", Register: g}, &Proposer{Self: "w", Register: g}
	ping(m, v)
	return m, a, v, w
}

func ping(from *Proposer, peers ...*Proposer) {
	for _, peer := range peers {
		peer.Hear(from.Self, from.Register)
		from.Hear(peer.Self, peer.Register)
	}
}

func TestARecordFollowsOnlyASavedOne(t *testing.T) {
	m, a, v, _ := shard()
	require.False(t, m.Write(wish("m", "am")), "the record says so already")
	old := v.Register

	require.True(t, m.Write(wish("m", "m")))
	require.Equal(t, set("vw"), m.Awaited())
	ping(m, a)
	m.Hear("v", old)
	require.False(t, m.Saved(), "neither a replica nor a late answer counts")
	require.False(t, m.Write(wish("m", "am")))

	ping(m, v)
	require.True(t, m.Saved())
	require.Empty(t, m.Awaited())
	require.True(t, m.Write(wish("m", "am")))
	require.EqualValues(t, 3, m.Register.Record.Version)
}

func TestABallotShutsOutTheFormerMaster(t *testing.T) {
	m, a, v, w := shard()
	a.Bid()
	ping(a, v, v)
	require.False(t, a.Write(wish("a", "a")), "one voter twice is no majority")
	ping(a, w)
	require.True(t, a.Write(wish("a", "a")))

	require.True(t, m.Write(wish("m", "m")), "it knows no better")
	ping(m, v, w)
	require.True(t, m.Outbid())
	require.False(t, m.Saved())

	ping(a, v, w)
	require.True(t, a.Saved())
	ping(m, v)
	require.Equal(t, "a", m.Register.Record.Master)
}

func TestACandidateLearnsTheLastSavedRecord(t *testing.T) {
	m, a, v, w := shard()
	m.Write(wish("m", "m"))
	ping(m, v)
	require.True(t, m.Saved())

	a.Bid()
	ping(a, w)
	require.True(t, Admits(a.Register.Record, bus.Member{Node: "a", Copy: 1}))
	ping(a, v)
	require.False(t, Admits(a.Register.Record, bus.Member{Node: "a", Copy: 1}))
	require.Equal(t, set("mw"), a.Awaited(), "w has shown only the older record")
}

func TestABallotsFirstRecordKeepsTheVoters(t *testing.T) {
	_, a, v, w := shard()
	next := wish("a", "a")
	next.Voters = set("amvw")
	a.Bid()
	ping(a, v, w)
	require.True(t, a.Write(next))
	require.Equal(t, set("mvw"), a.Register.Record.Voters)

	ping(a, v, w)
	require.True(t, a.Write(next))
	ping(a, v)
	require.False(t, a.Saved(), "two of four")
	ping(a, w)
	require.True(t, a.Saved())
}

func TestAnImposedRecordBeatsEveryBallot(t *testing.T) {
	m, a, v, _ := shard()
	m.Bid()
	m.Bid()
	a.Impose(0, wish("a", "a"))
	require.True(t, a.Saved(), "it is its only voter")
	ping(a, v)
	ping(m, v)
	require.True(t, m.Outbid())
	require.Equal(t, a.Register, m.Register)
}

func TestOnlyTheNamedCopyIsAdmitted(t *testing.T) {
	record, other := &bus.Record{Members: wish("m", "am").Members}, bus.Member{Node: "a", Copy: 2}
	require.False(t, Admits(record, other))
	require.True(t, Names(record, "a"))
	record.Open = true
	require.True(t, Admits(record, other))
	require.True(t, Admits(nil, other))
}

func TestVotersChangeOneAtATime(t *testing.T) {
	for _, c := range []struct{ from, wanted, dead, steps string }{
		{from: "m", wanted: "mvw", steps: "mv mvw"},
		{from: "mvw", wanted: "mwx", steps: "mvwx mwx"},
		{from: "mvw", wanted: "mwx", dead: "v", steps: "mw mwx"},
		{from: "mvw", wanted: "m", dead: "w", steps: "mv m"},
		{from: "m", wanted: "mv", dead: "v", steps: ""},
	} {
		var steps []string
		healthy := func(node string) bool { return !slices.Contains(set(c.dead), node) }
		for next := NextVoters(set(c.from), set(c.wanted), healthy); next != nil; next = NextVoters(next, set(c.wanted), healthy) {
			steps = append(steps, strings.Join(next, ""))
		}
		require.Equal(t, c.steps, strings.Join(steps, " "), "%+v", c)
	}
}

func TestText(t *testing.T) {
	a, b := strings.Repeat("a", 40), strings.Repeat("b", 40)
	g := bus.Register{Shard: b, Promised: bus.Ballot{Generation: 1, Term: 3, Node: b}, Record: &bus.Record{
		Ballot: bus.Ballot{Generation: 1, Term: 2, Node: a}, Version: 4, Master: a, Members: []bus.Member{{Node: a, Copy: 255}}, Voters: []string{a, b},
	}}
	long := strings.NewReplacer("A", a, "B", b).Replace
	require.Equal(t, long("B/1.3.B/1.2.A/4/A/closed/A:ff/A,B"), string(AppendText(nil, g)))
	parsed, err := ParseText(string(AppendText(nil, g)))
	require.NoError(t, err)
	require.Equal(t, g, parsed)

	for text, cause := range map[string]string{
		"B/1.3.B":                           "2 parts",
		"B/1.x.B/1.2.A/4/A/closed/A:ff/A,B": `"x" is not a number`,
		"B/1.3.B/1.2.A/4/A/ajar/A:ff/A,B":   `"ajar" is not open or closed`,
		"B/1.3.B/1.2.A/4/A/closed/A:ff/A,c": `"c" is not an id`,
	} {
		_, err := ParseText(long(text))
		require.ErrorContains(t, err, cause)
	}
}
