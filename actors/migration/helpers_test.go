package migration_test

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/troupekv/troupe/testcluster"
)

const patience = time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func onBothTransports(t *testing.T, test func(t *testing.T, transport string)) {
	t.Parallel()
	for _, transport := range []string{"nats", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			test(t, transport)
		})
	}
}

func do(t *testing.T, n *testcluster.Node, args ...any) any {
	t.Helper()
	reply, err := n.Do(args...)
	require.NoError(t, err, "%.100v", args)
	return reply
}

// refused returns the text of the error that a command must get.
func refused(t *testing.T, n *testcluster.Node, args ...any) string {
	t.Helper()
	_, err := n.Do(args...)
	require.Error(t, err, "%.100v", args)
	return err.Error()
}

// eventually waits until a command has the wanted reply.
func eventually(t *testing.T, want any, n *testcluster.Node, args ...any) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		got, err := n.Do(args...)
		require.NoError(t, err)
		require.EqualValues(t, want, got)
	}, patience, 5*time.Millisecond, "%v", args)
}

func awaitLog(t *testing.T, n *testcluster.Node, text string) {
	t.Helper()
	require.Eventually(t, func() bool { return strings.Contains(n.Log(), text) }, patience, 5*time.Millisecond, text)
}

// migrate builds a MIGRATE with a generous timeout.
func migrate(addr, key string, options ...any) []any {
	return migrateWithin(patience, addr, key, options...)
}

func migrateWithin(timeout time.Duration, addr, key string, options ...any) []any {
	host, port, _ := net.SplitHostPort(addr)
	return append([]any{"MIGRATE", host, port, key, 0, timeout.Milliseconds()}, options...)
}

// ends returns the owner of a key, and another master.
func ends(c *testcluster.Cluster, key string) (source, target *testcluster.Node) {
	source = c.Owner(key)
	for _, target = range c.Masters() {
		if target != source {
			break
		}
	}
	return source, target
}

// fill sets the keys {tag}0, {tag}1 and so on, each to its number.
func fill(t *testing.T, n *testcluster.Node, tag string, count int) {
	t.Helper()
	args := []any{"MSET"}
	for i := range count {
		args = append(args, fmt.Sprintf("{%s}%d", tag, i), i)
	}
	do(t, n, args...)
}

// requireFilled checks that a node has all that fill wrote.
func requireFilled(t *testing.T, n *testcluster.Node, tag string, count int) {
	t.Helper()
	args, want := []any{"MGET"}, []any{}
	for i := range count {
		args, want = append(args, fmt.Sprintf("{%s}%d", tag, i)), append(want, fmt.Sprint(i))
	}
	eventually(t, want, n, args...)
}

// later runs a command in the background, and returns the means to wait for it.
func later(n *testcluster.Node, args ...any) (wait func() (any, error)) {
	var reply any
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		reply, err = n.Do(args...)
	}()
	return func() (any, error) {
		<-done
		return reply, err
	}
}
