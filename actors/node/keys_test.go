package node_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/actors/node"
	"github.com/troupekv/troupe/plugins/standard"
)

// startLogged starts a node with every slot. log returns what it has logged so far.
func startLogged(t *testing.T, args ...string) (n *node.Node, client *dialogue.Conn, log func() string) {
	dir := t.TempDir()
	options := bare(t, dir, append(args, "--logfile", "log", "--save", "")...)
	options.Plugins = standard.Plugins()
	n, err := node.Start(options)
	require.NoError(t, err)
	t.Cleanup(n.Close)
	client = dialogue.Dial(t, n.Addr())
	client.Play("CLUSTER ADDSLOTSRANGE 0 16383 => OK")
	return n, client, func() string {
		text, err := os.ReadFile(filepath.Join(dir, "log"))
		require.NoError(t, err)
		return string(text)
	}
}

func TestAKeyWorksOrSaysThatItDoesNotApply(t *testing.T) {
	_, client, log := startLogged(t, "--io-threads", "4")
	assert.Contains(t, log(), "do not apply to Troupe, and have no effect: io-threads\n")
	client.Play(`
		CONFIG SET log-format json                                            => OK
		CONFIG SET hz 100 array-slice-size 1024                               => OK
		CONFIG SET hash-seed 7                                                => -ERR CONFIG SET failed...
		CONFIG SET slowlog-entry-max-argc 3 slowlog-entry-max-string-len 4    => OK
		CONFIG SET slowlog-log-slower-than 0                                  => OK
		RPUSH queue a b                                                       => 2`)
	assert.Contains(t, client.Ask("SLOWLOG GET 1"), "[RPUS... (1 more bytes) queu... (1 more bytes) ... (2 more arguments)]")
	assert.Contains(t, log(), `"message":"CONFIG SET has no effect on a key that does not apply to Troupe","name":"hz","reason":"there is no periodic`)
	assert.Equal(t, 2, strings.Count(log(), "CONFIG SET has no effect"))
}

func TestALoneNodeSaysHowItGetsSlots(t *testing.T) {
	_, _, log := startLogged(t)
	assert.Contains(t, log(), "give it all with CLUSTER ADDSLOTSRANGE 0 16383")
}

func TestASafeShutdownLeavesNoSlotsBehind(t *testing.T) {
	n, client, log := startLogged(t, "--shutdown-on-sigterm", "safe", "failover", "nosave")
	client.Play("SHUTDOWN SAFE => -ERR Errors trying to SHUTDOWN...\nSET k v => OK")
	assert.Contains(t, log(), "still a master with slots")
	client.Play("SHUTDOWN SAFE FORCE")
	require.NoError(t, n.Err())
}

func TestASharedProcessCannotBecomeADaemon(t *testing.T) {
	requireRefusal(t, bare(t, t.TempDir(), "--daemonize", "yes"), "node.Main")
}
