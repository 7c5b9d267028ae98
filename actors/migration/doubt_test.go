package migration_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

// follow sends a command to the slot's owner, and after ASK to the target.
func follow(t *testing.T, c *testcluster.Cluster, target *testcluster.Node, args ...any) (reply any) {
	t.Helper()
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		var err error
		if reply, err = c.Owner("b").Do(args...); redis.HasErrorPrefix(err, "ASK") {
			reply, err = asking(t, target, args...)
		}
		if err != redis.Nil { //nolint:errorlint // It is never wrapped.
			require.NoError(collect, err)
		}
	}, patience, 5*time.Millisecond)
	return reply
}

// interrupted is a MIGRATE of {b}1 that the proxy holds.
type interrupted struct {
	*testcluster.Cluster
	source, target *testcluster.Node
	hold           *proxy
}

func interrupt(t *testing.T, options testcluster.Options, at step) *interrupted {
	m := &interrupted{Cluster: testcluster.Start(t, options)}
	m.source, m.target = ends(m.Cluster, "b")
	fill(t, m.source, "b", 3)
	m.HoldSlot(3300, m.target, "{b}0")
	m.hold = holdAt(t, at, m.source, m.target)
	m.Settle()
	assert.EqualValues(t, 1, follow(t, m.Cluster, m.target, "INCR", "{b}0"))
	return m
}

func (m *interrupted) begin(t *testing.T, timeout time.Duration) (wait func() (any, error)) {
	wait = later(m.source, migrateWithin(timeout, m.hold.addr, "{b}1")...)
	t.Cleanup(func() { m.hold.release(); _, _ = wait() })
	m.hold.await(t)
	return wait
}

func TestKeyThatIsDeletedAfterAnInterruptedMigrateStaysDeleted(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name     string
		replicas int
		strike   func(*testing.T, *interrupted)
	}{
		{"timeout", 0, func(t *testing.T, m *interrupted) {
			_, err := m.begin(t, time.Second)()
			require.ErrorContains(t, err, "IOERR")
		}},
		{"timeout in a script", 0, func(t *testing.T, m *interrupted) {
			script := append([]any{"EVAL", "return redis.call(unpack(ARGV))", 1, "{b}1"}, migrateWithin(time.Second, m.hold.addr, "{b}1")...)
			require.Contains(t, refused(t, m.source, script...), "IOERR")
			m.hold.await(t)
		}},
		{"deletion in the same script", 0, func(t *testing.T, m *interrupted) {
			const source = "redis.pcall(unpack(ARGV)) return redis.call('DEL', KEYS[1])"
			script := append([]any{"EVAL", source, 1, "{b}1"}, migrateWithin(time.Second, m.hold.addr, "{b}1")...)
			wait := later(m.source, script...)
			m.hold.await(t)
			// A target that answers could end the doubt before the script gets to its DEL.
			m.target.Freeze()
			defer m.target.Thaw()
			_, err := wait()
			require.ErrorContains(t, err, "TRYAGAIN")
		}},
		{"source restarts", 0, func(t *testing.T, m *interrupted) {
			m.begin(t, patience)
			m.source.Restart()
		}},
		{"source crashes", 1, func(t *testing.T, m *interrupted) {
			m.begin(t, patience)
			m.source.Kill()
		}},
		{"source freezes", 1, func(t *testing.T, m *interrupted) {
			m.begin(t, patience)
			m.source.Freeze()
		}},
		{"target crashes", 1, func(t *testing.T, m *interrupted) {
			wait, successor := m.begin(t, time.Second), m.target.Replicas()[0]
			m.target.Kill()
			m.target = successor
			_, err := wait()
			require.ErrorContains(t, err, "IOERR")
		}},
	} {
		for _, at := range []step{beforeRestore, afterRestore} {
			t.Run(test.name+"/"+at.name, func(t *testing.T) {
				t.Parallel()
				m := interrupt(t, durable(3, test.replicas), at)
				first := m.target
				test.strike(t, m)
				m.Settle()
				assert.EqualValues(t, 1, follow(t, m.Cluster, m.target, "DEL", "{b}1"))

				m.Heal()
				m.hold.release()
				if at == beforeRestore && m.target == first {
					require.Eventually(t, func() bool { return first.Info("errorstat_TRYAGAIN") != "" }, patience, time.Millisecond)
				}
				m.Settle()
				assert.Nil(t, follow(t, m.Cluster, m.target, "GET", "{b}1"))
				m.MoveSlot(3300, m.target)
				assert.Equal(t, []any{"1", nil, "2"}, do(t, m.target, "MGET", "{b}0", "{b}1", "{b}2"))
			})
		}
	}
}

func TestDropThatArrivesLateDeletesNothing(t *testing.T) {
	t.Parallel()
	m := interrupt(t, durable(3, 0), beforeDrop)
	m.source.Restart()
	m.hold.await(t)
	m.Settle()
	eventually(t, "OK", m.source, migrate(m.target.Addr(), "{b}1")...)
	m.hold.release()
	require.Eventually(t, func() bool { return m.target.Info("errorstat_TRYAGAIN") != "" }, patience, time.Millisecond)
	assert.Equal(t, "1", follow(t, m.Cluster, m.target, "GET", "{b}1"))
}

func TestSourceInDoubtServesReadsAndSaysWhyWritesWait(t *testing.T) {
	t.Parallel()
	options := durable(3, 0)
	options.Config["cluster-require-full-coverage"] = "no"
	m := interrupt(t, options, afterRestore)
	wait := m.begin(t, patience)
	m.target.Kill()
	m.hold.drop()
	_, err := wait()
	require.ErrorContains(t, err, "IOERR")
	awaitLog(t, m.source, "CLUSTER SETSLOT with STABLE ends the wait")

	write := later(m.source, "SET", "{b}1", "new")
	require.Eventually(t, func() bool { return m.source.Info("blocked_clients") == "1" }, patience, time.Millisecond)
	assert.Equal(t, "1", do(t, m.source, "GET", "{b}1"))
	assert.Regexp(t, "^TRYAGAIN", refused(t, m.source, "EVAL", "return redis.call('DEL', '{b}1')", 0))
	assert.Regexp(t, "^TRYAGAIN", refused(t, m.source, migrateWithin(time.Millisecond, m.target.Addr(), "{b}2")...))
	do(t, m.source, "CLUSTER", "SETSLOT", 3300, "STABLE")
	_, err = write()
	assert.NoError(t, err)
}

func TestRestartedSourceLogsInAsTheNextMigrateDoes(t *testing.T) {
	t.Parallel()
	options := durable(3, 0)
	options.Config["requirepass"], options.Config["masterauth"] = "word", ""
	c := testcluster.Start(t, options)
	source, target := ends(c, "b")
	fill(t, source, "b", 3000)
	c.HoldSlot(3300, target)
	do(t, source, migrate(target.Addr(), "", "COPY", "AUTH", "word", "KEYS", "{b}0", "{b}1500", "{b}2999")...)
	source.Restart()
	awaitLog(t, source, "NOAUTH")
	c.Settle()
	c.MoveSlot(3300, target)
	requireFilled(t, target, "b", 3000)
}

func TestNoClientIsSentAfterAKeyThatTheSourceStillHolds(t *testing.T) {
	t.Parallel()
	m := interrupt(t, durable(3, 0), afterRestore)
	do(t, m.source, "DEBUG", "SET-ACTIVE-EXPIRE", 0)
	do(t, m.source, "EXPIRE", "{b}1", 100)
	do(t, m.source, "EXPIRE", "{b}2", 100)
	wait := m.begin(t, patience)
	m.AdvanceClock(time.Hour)

	assert.Regexp(t, "^ASK", refused(t, m.source, "SET", "{b}2", "new"))
	requireStored(t, "b", 1, m.source)
	write := later(m.source, "SET", "{b}1", "new")
	require.Eventually(t, func() bool { return m.source.Info("blocked_clients") == "2" }, patience, time.Millisecond)
	m.hold.release()
	_, err := wait()
	require.NoError(t, err)
	_, err = write()
	assert.Regexp(t, "^ASK", err)
}

func TestTokensGoOnlyToTheSlotsOwner(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Masters: 2})
	source, target := ends(c, "b")
	assert.EqualValues(t, 0, do(t, target, "CLUSTER", "IMPORTKEYS", 3300, source.ID()), "the slot is not being imported")
	c.HoldSlot(3300, target)
	assert.EqualValues(t, 0, do(t, target, "CLUSTER", "IMPORTKEYS", 3300, "of another cluster"))
	assert.Contains(t, refused(t, target, "CLUSTER", "IMPORTKEYS", 3300, target.ID()), "does not own the slot")
	assert.Contains(t, refused(t, target, "CLUSTER", "IMPORTKEYS", 16384, source.ID()), "out of range slot")
	assert.Contains(t, refused(t, target, "CLUSTER", "DROPKEY", 0, "b"), "another transfer")
	token := do(t, target, "CLUSTER", "IMPORTKEYS", 3300, source.ID())
	c.MoveSlot(3300, target)
	assert.Contains(t, refused(t, target, "CLUSTER", "DROPKEY", token, "b"), "does not own the slot")
}
