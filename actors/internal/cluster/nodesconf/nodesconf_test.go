package nodesconf_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster/nodesconf"
)

func fixture(t *testing.T) string {
	text, err := os.ReadFile("testdata/nodes.conf")
	require.NoError(t, err)
	return string(text)
}

func TestWhatIsWrittenIsReadAgainWithEitherPortFirst(t *testing.T) {
	file, err := nodesconf.Parse(fixture(t), false)
	require.NoError(t, err)
	for _, tls := range []bool{false, true} {
		again, err := nodesconf.Parse(string(file.Encode(tls)), !tls)
		require.NoError(t, err)
		require.Equal(t, file, again)
	}
}

func TestAFileSavedByAnEditorReadsLikeACleanOne(t *testing.T) {
	edited := "\ufeff\r\n" + strings.NewReplacer("\n", " \r\n\r\n", "master", "MASTER", " connected ", "\tconnected  ").Replace(fixture(t))
	file, err := nodesconf.Parse(edited, false)
	require.NoError(t, err)
	clean, err := nodesconf.Parse(fixture(t), false)
	require.NoError(t, err)
	require.Equal(t, clean, file)
}

func TestDamageIsNamed(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"myself,", "", "no node has the flag myself"},
		{"slave,noaddr", "myself,slave", "line 4: a second node has the flag myself"},
		{"nofailover", "bogus", `line 3: the flag "bogus" is unknown`},
		{"5463-16383", "5463-16384", `line 2: "5463-16384" is not a slot or a range of slots`},
		{" 5461 ", " 5460 ", "line 2: a slot belongs to two nodes, or to a replica"},
		{"@17000", "@x", "line 3: the address"},
		{"0 0 2 disconnected 5461", "0 0 two disconnected 5461", `line 2: the epoch "two" is not a number`},
		{"[5->-", "[5>-", "is not a migration"},
		{"/closed/", "/shut/", `"shut" is not open or closed`},
		{"/5/", "/", "it has 7 parts, not 8"},
		{":2e", ":2g", `"2g" is not a number`},
		{"lastVoteEpoch 8", "lastVoteEpoch -8", `line 5: lastVoteEpoch is "-8", not a number`},
	} {
		_, err := nodesconf.Parse(strings.Replace(fixture(t), c.old, c.new, 1), false)
		require.ErrorContains(t, err, c.want)
	}
}

func TestAFileThatIsCutShortIsRefused(t *testing.T) {
	conf := fixture(t)
	for size := 1; size < strings.Index(conf, "8 servedHistory"); size++ {
		_, err := nodesconf.Parse(conf[:size], false)
		require.Error(t, err, "cut to %d bytes", size)
	}
}
