package search

import (
	"flag"
	"testing"

	"github.com/stretchr/testify/require"
)

var large = flag.Bool("large", false, "search within bounds that take a minute or more, and up to 2 GB")

func TestNoReplyIsUndone(t *testing.T) {
	all := []Bounds{
		{Writes: 1, Ballots: 1, Drops: 1},
		{Writes: 1, Ballots: 1, Drops: 1, Joins: 1, OneReplica: true},
		{Writes: 1, Ballots: 1, Drops: 1, VoterChanges: 1, OneReplica: true},
		{Writes: 1, Ballots: 1, Delays: 1, OneReplica: true},
		{Writes: 1, Ballots: 1, Crashes: 1, OneReplica: true},
	}
	if *large {
		all = []Bounds{
			{Writes: 1, Ballots: 2, Crashes: 2, Lapses: 1, OneReplica: true},
			{Writes: 1, Ballots: 1, Drops: 1, VoterChanges: 2},
			{Writes: 1, Ballots: 1, Drops: 1, VoterChanges: 2, Delays: 1, OneReplica: true},
			{Writes: 2, Ballots: 1, Drops: 1, Joins: 1},
			{Writes: 1, Ballots: 2, Drops: 1, Lapses: 1},
			{Writes: 1, Ballots: 1, Drops: 1, Crashes: 1},
		}
	}
	for _, bounds := range all {
		report, err := Run(bounds)
		require.NoError(t, err, "%+v", bounds)
		t.Logf("%+v: %+v", bounds, report)
	}
}

// Each of these bounds lies within one above, so it is the missing rule that is found.
func TestEveryRuleIsNeeded(t *testing.T) {
	drop := Bounds{Writes: 1, Ballots: 1, Drops: 1, OneReplica: true}
	crash := Bounds{Writes: 1, Ballots: 1, Crashes: 1, OneReplica: true}
	newVoter := drop
	newVoter.VoterChanges = 1
	for rule, c := range map[string]struct {
		broken sabotage
		bounds Bounds
	}{
		"a master goes on only once the smaller set is saved": {sabotage{unsavedSets: true}, drop},
		"only a member is elected":                            {sabotage{anyCandidate: true}, drop},
		"voters change one at a time":                         {sabotage{suddenVoters: true}, newVoter},
		"a copy that has lost something is no member":         {sabotage{forgetfulCopies: true}, crash},
		"a candidate stops acknowledging, and syncs":          {sabotage{unfencedCandidates: true}, crash},
	} {
		t.Run(rule, func(t *testing.T) {
			_, err := run(c.bounds, c.broken)
			require.ErrorContains(t, err, "leads with [], but clients were told [1]")
			require.ErrorContains(t, err, "m takes a write", "the trace")
			t.Log(err)
		})
	}
}
