package clusterwide_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/testcluster"
)

const library = `"#!lua name=seven\nredis.register_function('seven', function() return 7 end)"`

func TestAChangeReachesNodesThatAreUpDownOrNew(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Masters: 3, Replicas: 1, Transport: "tcp"})
	first, other, down := c.Nodes()[0], c.Nodes()[1], c.Nodes()[5]
	dialogue.Dial(t, first.Addr()).Play(`
		CLUSTERWIDE ACL SETUSER gone on => OK
		CONFIG SET slowlog-max-len 5 => OK
		ACL SETUSER local on => OK`)
	down.Kill()
	dialogue.Dial(t, first.Addr()).Play(`
		CLUSTERWIDE CONFIG SET maxmemory 1gb TIMEOUT 77 => OK
		CLUSTERWIDE ACL SETUSER app on >secret ~app:* +get => OK
		CLUSTERWIDE ACL DELUSER gone => 1
		CLUSTERWIDE FUNCTION LOAD ` + library + ` => seven
		CLUSTERWIDE LIST => [library seven setting maxmemory setting timeout user app]`)
	const shared = `
		CONFIG GET maxmemory => [maxmemory 1073741824]
		CONFIG GET slowlog-max-len => [slowlog-max-len 128]
		ACL USERS => [app default]
		AUTH app secret => OK`
	dialogue.Dial(t, other.Addr()).Play("FCALL seven 0 => 7" + shared)

	down.Restart()
	for _, n := range []*testcluster.Node{down, c.AddNode(nil)} {
		dialogue.Until(t, "the node has the ledger", func() bool { return n.Info("clusterwide_digest") == first.Info("clusterwide_digest") })
		conn := dialogue.Dial(t, n.Addr())
		conn.Await("FUNCTION LIST", "seven")
		conn.Await("ACL USERS", "[app default]")
		conn.Play(shared)
	}

	// A node that starts alone has them from its own file, however that was saved.
	for _, n := range c.Nodes() {
		n.Kill()
	}
	path := filepath.Join(other.Dir(), "nodes.conf.clusterwide")
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, []byte("\uFEFF"+strings.ReplaceAll(string(text), "\n", "\r\n\r\n")), 0o600))
	other.Restart()
	dialogue.Dial(t, other.Addr()).Play(shared)
}

func TestWhatCannotBeSharedIsRefused(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Transport: "tcp"})
	conn := dialogue.Dial(t, c.Addrs()[0])
	conn.Play(`
		CLUSTERWIDE CONFIG SET availability-zone a => -ERR availability-zone cannot be set for the whole cluster...
		CLUSTERWIDE CONFIG SET dbfilename x.rdb => -ERR dbfilename cannot be set for the whole cluster...
		CLUSTERWIDE CONFIG SET timeout soon => -ERR CONFIG SET failed...
		CLUSTERWIDE CONFIG GET timeout => -ERR only CONFIG SET...
		CLUSTERWIDE ACL SETUSER => -ERR wrong number of arguments...
		CLUSTERWIDE FUNCTION LOAD broken => -ERR Missing library metadata
		CLUSTERWIDE LIST => []
		CLUSTERWIDE CONFIG SET timeout 5 => OK
		CLUSTERWIDE UNSET requirepass => -ERR requirepass is the password of the default user...
		CLUSTERWIDE UNSET timeout => OK
		CLUSTERWIDE LIST => []
		CLUSTERWIDE CONFIG SET timeout 600 => OK
		CLUSTER RESET => OK`)
	conn.Await("INFO server", "clusterwide_digest:0000000000000000")
	conn.Play(`
		ACL SETUSER limited on nopass +clusterwide => OK
		AUTH limited any => OK
		CLUSTERWIDE ACL SETUSER limited +@all => -NOPERM ...
		CLUSTERWIDE UNSET timeout => -NOPERM ...`)
}

func TestUsersAndLibrariesAreTheClustersWhereItRunsItself(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Masters: 2, Replicas: 1, SelfRunning: true, Transport: "tcp"})
	first, second := dialogue.Dial(t, c.Masters()[0].Addr()), dialogue.Dial(t, c.Masters()[1].Addr())
	first.Play(`
		ACL SETUSER app on nopass ~* +fcall => OK
		FUNCTION LOAD ` + library + ` => seven
		CONFIG SET cluster-shards 0 => -ERR CONFIG SET failed...
		MULTI => OK
		ACL DELUSER app => QUEUED
		EXEC => [-ERR this change is for the whole cluster...`)
	second.Play(`
		ACL USERS => [app default]
		FCALL seven 0 => 7
		FUNCTION LOAD ` + library + ` => seven
		FUNCTION FLUSH => OK
		CONFIG SET cluster-shards 1 => OK`)
	first.Play("CONFIG GET cluster-shards => [cluster-shards 1]")
	first.Await("FUNCTION LIST", "[]")
	dialogue.Until(t, "one shard is left", func() bool { return len(c.Masters()) == 1 })

	// Its own configuration still says 2.
	late := c.AddNode(nil)
	assert.Equal(t, "1", late.Info("cluster_shards_wanted"))
	dialogue.Dial(t, late.Addr()).Play("ACL USERS => [app default]")
}

func TestLibrariesThatHaveTradedFunctionsAreTaken(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Masters: 2, Transport: "tcp"})
	first, second := dialogue.Dial(t, c.Addrs()[0]), dialogue.Dial(t, c.Addrs()[1])
	load := func(library, function string) string {
		return fmt.Sprintf(`FUNCTION LOAD "#!lua name=%s\nredis.register_function('%s', function() return '%[1]s' end)" => %[1]s`+"\n", library, function)
	}
	first.Play(load("a", "g") + load("b", "f") + load("c", "h"))
	traded, err := c.Nodes()[0].Do("FUNCTION", "DUMP")
	require.NoError(t, err)
	first.Play("FUNCTION FLUSH => OK\nCLUSTERWIDE " + load("a", "f") + "CLUSTERWIDE " + load("b", "g") + "CLUSTERWIDE " + load("z", "h"))
	_, err = c.Nodes()[0].Do("CLUSTERWIDE", "FUNCTION", "RESTORE", traded, "FLUSH")
	require.NoError(t, err)
	second.Play(`
		FCALL f 0 => b
		FCALL g 0 => a
		FCALL h 0 => c`)
}

func TestAMinorityTellsThatItsChangeMayNotLast(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Masters: 3, Transport: "tcp", Config: map[string]string{"cluster-node-timeout": "500"}})
	c.Partition(c.Nodes()[0])
	alone, others := dialogue.Dial(t, c.Addrs()[0]), dialogue.Dial(t, c.Addrs()[1])
	alone.Play("CLUSTERWIDE CONFIG SET timeout 100 maxclients 50 => -NOQUORUM Only 1 of the 3 nodes...")
	others.Await("CLUSTERWIDE CONFIG SET timeout 200", "OK")
	c.Heal()
	alone.Await("CONFIG GET timeout", "200")
	others.Await("CONFIG GET maxclients", "50")
}

func TestAFileOfTheFirstFormatIsRead(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/format-1")
	require.NoError(t, err)
	n := testcluster.Start(t, testcluster.Options{}).Nodes()[0]
	n.Kill()
	require.NoError(t, os.WriteFile(filepath.Join(n.Dir(), "nodes.conf.clusterwide"), text, 0o600))
	n.Restart()
	conn := dialogue.Dial(t, n.Addr())
	conn.Await("FUNCTION LIST", "seven")
	conn.Play(`
		CLUSTERWIDE LIST => [library seven setting timeout user app]
		CONFIG GET timeout => [timeout 77]
		AUTH app secret => OK`)
}

func TestALibraryThatTimesOutIsNotTriedInEveryRound(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Transport: "tcp"})
	n := c.Nodes()[0]
	n.Kill()
	const endless = `1 library endless "#!lua name=endless\nwhile true do end"`
	require.NoError(t, os.WriteFile(filepath.Join(n.Dir(), "nodes.conf.clusterwide"), []byte(endless), 0o600))
	n.Restart()
	conn := dialogue.Dial(t, n.Addr())
	conn.Await("INFO server", "clusterwide_unapplied:1")

	// It takes two rounds to send a new node the ledger.
	late := c.AddNode(nil)
	dialogue.Until(t, "the node has the ledger", func() bool { return late.Info("clusterwide_digest") == n.Info("clusterwide_digest") })
	stats, err := n.Do("INFO", "commandstats")
	require.NoError(t, err)
	assert.Contains(t, stats, "cmdstat_function|load:calls=1,")
}
