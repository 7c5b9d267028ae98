package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/launch/launchtest"
)

const seven = "#!lua name=lib\nredis.register_function('seven', function() return 7 end)"

// server starts a standalone one, and sends it commands.
func server(t *testing.T, commands ...string) *launch.Process {
	t.Helper()
	nodes, err := launch.StartStandalone(launchtest.Context(t), launch.Spec{Path: launchtest.Node(t), Dir: t.TempDir()}, 0)
	require.NoError(t, err)
	launchtest.Keep(t, nodes...)
	send(t, nodes[0], commands...)
	return nodes[0]
}

func send(t *testing.T, p *launch.Process, commands ...string) {
	t.Helper()
	for _, command := range commands {
		var args []any
		for word := range strings.FieldsSeq(command) {
			args = append(args, word)
		}
		require.NoError(t, p.Client.Do(t.Context(), args...).Err(), command)
	}
}

func backupOf(t *testing.T, p *launch.Process) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "backup")
	tool(t, exitOK, "backup", p.Addr, dir)
	return dir
}

func TestARestoreTakesNoKeyWithAnotherExpiryForItsOwn(t *testing.T) {
	t.Parallel()
	p := server(t, "set lasting 1", "set timed 1 pxat 4102444800000")
	dir := backupOf(t, p)
	tool(t, exitOK, "restore", p.Addr, dir)
	for _, change := range []string{"expire lasting 1000", "persist timed", "expire timed 1000"} {
		send(t, p, change)
		refuses(t, "another expiry", "restore", p.Addr, dir)
		tool(t, exitOK, "restore", "-overwrite", p.Addr, dir)
	}
	assert.EqualValues(t, 4102444800, p.Client.ExpireTime(t.Context(), "timed").Val().Seconds())
}

func TestARestoreIsRepeatedAfterAFieldHasExpired(t *testing.T) {
	t.Parallel()
	p := server(t, "hset h lasting 1 brief 2", "hpexpire h 300 fields 1 brief")
	dir := backupOf(t, p)
	launchtest.Eventually(t, func(c *assert.CollectT) { assert.False(c, p.Client.HExists(t.Context(), "h", "brief").Val()) })
	send(t, p, "flushall")
	tool(t, exitOK, "restore", p.Addr, dir)
	launchtest.Eventually(t, func(c *assert.CollectT) { assert.NotContains(c, p.Client.Dump(t.Context(), "h").Val(), "brief") })
	tool(t, exitOK, "restore", p.Addr, dir)
	send(t, p, "hexpire h 1000 fields 1 lasting")
	refuses(t, "another value", "restore", p.Addr, dir)
}

func TestATransferFailsIfTheTargetHasRestarted(t *testing.T) {
	t.Parallel()
	source, target := server(t), server(t)
	require.NoError(t, source.Client.FunctionLoad(t.Context(), seven).Err())
	restart := func() {
		target.Kill()
		assert.NoError(t, target.Restart(launchtest.Context(t)))
	}
	for step, args := range map[string][]string{
		"storing": {"restore", target.Addr, backupOf(t, source)},
		"in sync": {"import", "-cut-over", target.Addr, source.Addr},
	} {
		code, progress := runWithFault(t, step, restart, args...)
		assert.Equal(t, exitFailed, code, progress)
		assert.Contains(t, progress, target.Addr+" has restarted")
	}
}

func TestARestoreFailsAfterAFailoverThatMayLoseWrites(t *testing.T) {
	t.Parallel()
	dir := backupOf(t, server(t, "set k v"))
	nodes := launchtest.Start(t, launchtest.Node(t), 2, "--replica-ack", "none")
	tool(t, exitOK, "create", "-replicas", "1", nodes[0].Addr, nodes[1].Addr)
	code, progress := runWithFault(t, "storing", func() { tool(t, exitOK, "failover", nodes[0].Addr, nodes[1].Addr) }, "restore", nodes[0].Addr, dir)
	assert.Equal(t, exitFailed, code, progress)
	assert.Contains(t, progress, nodes[0].Addr+" is no longer a master")
	tool(t, exitOK, "restore", nodes[0].Addr, dir)
}

func TestAnImportEndsImportModeThoughItsSeedIsGone(t *testing.T) {
	t.Parallel()
	source, nodes := server(t, "set k v"), launchtest.Start(t, launchtest.Node(t), 2)
	master, seed := nodes[0], nodes[1]
	tool(t, exitOK, "create", master.Addr)
	tool(t, exitOK, "add", master.Addr, seed.Addr)
	code, progress := runWithFault(t, "pausing", seed.Kill, "import", "-cut-over", seed.Addr, source.Addr)
	assert.Equal(t, exitFailed, code, progress)
	assert.Equal(t, "no", master.Client.ConfigGet(t.Context(), "import-mode").Val()["import-mode"])
	send(t, source, "set unpaused 1")
}

func TestAnImportThatCannotEndImportModeSaysThatTheSourceIsPaused(t *testing.T) {
	t.Parallel()
	source, target := server(t, "set k v"), server(t)
	code, progress := runWithFault(t, "pausing", func() { send(t, target, "acl setuser default -config") }, "import", "-cut-over", target.Addr, source.Addr)
	assert.Equal(t, exitFailed, code, progress)
	assert.Contains(t, progress, "the import is whole, and the source takes no writes")
}

func TestAnImportReplacesNoLibraryUnasked(t *testing.T) {
	t.Parallel()
	source, target := server(t), server(t)
	require.NoError(t, source.Client.FunctionLoad(t.Context(), seven).Err())
	require.NoError(t, target.Client.FunctionLoad(t.Context(), strings.Replace(seven, "7", "8", 1)).Err())
	refuses(t, `other code for the library "lib"`, "import", "-cut-over", target.Addr, source.Addr)
	assert.EqualValues(t, 8, target.Client.FCall(t.Context(), "seven", nil).Val())
	tool(t, exitOK, "import", "-cut-over", "-flush", target.Addr, source.Addr)
	assert.EqualValues(t, 7, target.Client.FCall(t.Context(), "seven", nil).Val())
}

func TestARestoreRefusesWhatItCannotReadWhole(t *testing.T) {
	t.Parallel()
	p := server(t, "set k v")
	snapshot, err := os.ReadFile(filepath.Join(backupOf(t, p), "shard-1.rdb"))
	require.NoError(t, err)
	dir := t.TempDir()
	base := filepath.Join(dir, "appendonly.aof.1.base.rdb")
	require.NoError(t, os.WriteFile(base, snapshot, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "appendonly.aof.1.incr.aof"), []byte("*2\r\n$3\r\ndel\r\n$1\r\nk\r\n"), 0o600))
	refuses(t, "append-only", "restore", p.Addr, dir)
	tool(t, exitOK, "restore", p.Addr, base)

	in, out, err := os.Pipe()
	require.NoError(t, err)
	defer in.Close()
	_, err = out.Write(snapshot)
	require.NoError(t, errors.Join(err, out.Close()))
	refuses(t, "not a regular file", "restore", p.Addr, fmt.Sprint("/dev/fd/", in.Fd()))
}

func TestTwoBackupsNeverShareADirectory(t *testing.T) {
	t.Parallel()
	first, second, dir := server(t, "set k first"), server(t, "set k second"), t.TempDir()
	code, progress := runWithFault(t, "taking", func() { refuses(t, "another backup", "backup", second.Addr, dir) }, "backup", first.Addr, dir)
	assert.Equal(t, exitOK, code, progress)
}

func TestAnImportOutlivesItsTerminal(t *testing.T) {
	t.Parallel()
	source, target := server(t, "set k v"), server(t)
	cmd := exec.CommandContext(launchtest.Context(t), launchtest.ClusterTool(t), "import", target.Addr, source.Addr)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	progress, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	for lines := bufio.NewScanner(progress); lines.Scan() && !strings.Contains(lines.Text(), "in sync"); {
	}
	progress.Close()
	// A job in the background gets the first when it reads the keyboard.
	require.NoError(t, errors.Join(cmd.Process.Signal(syscall.SIGTTIN), cmd.Process.Signal(syscall.SIGUSR1)))
	assert.NoError(t, cmd.Wait())
	assert.Equal(t, "no", target.Client.ConfigGet(t.Context(), "import-mode").Val()["import-mode"])
}

func TestANewMastersEarlierEvictionsFailNoRestore(t *testing.T) {
	t.Parallel()
	dir := backupOf(t, server(t, "set k v"))
	nodes := launchtest.Start(t, launchtest.Node(t), 2)
	tool(t, exitOK, "create", "-replicas", "1", nodes[0].Addr, nodes[1].Addr)
	send(t, nodes[0], "set evicted 1", "config set maxmemory-policy allkeys-random maxmemory 1")
	launchtest.Eventually(t, func(c *assert.CollectT) { assert.Zero(c, nodes[0].Client.DBSize(t.Context()).Val()) })
	send(t, nodes[0], "config set maxmemory 0")
	failOver := func(to *launch.Process) {
		launchtest.Eventually(t, func(c *assert.CollectT) {
			assert.Equal(c, exitOK, execute(t.Context(), []string{"failover", to.Addr, to.Addr}, console{io.Discard, io.Discard}))
		})
	}
	failOver(nodes[1])
	code, progress := runWithFault(t, "storing", func() { failOver(nodes[0]) }, "restore", nodes[1].Addr, dir)
	assert.Equal(t, exitOK, code, progress)
}

func TestAnImportFailsIfTheFirstMastersPauseHasEnded(t *testing.T) {
	t.Parallel()
	target, source := server(t), launchtest.Start(t, launchtest.Node(t), 2, "--cluster-node-timeout", "60000")
	tool(t, exitOK, append([]string{"create"}, source.Addrs()...)...)
	var thawing sync.WaitGroup
	defer thawing.Wait()
	code, progress := runWithFault(t, "pausing", func() {
		source[1].Freeze()
		thawing.Go(func() {
			defer source[1].Thaw()
			assert.Eventually(t, func() bool {
				return strings.Contains(source[0].Client.Info(t.Context(), "commandstats").Val(), "client|pause")
			}, launchtest.Patience, time.Millisecond)
			assert.NoError(t, source[0].Client.Set(t.Context(), "b", "after the pause", 0).Err())
		})
	}, "import", "-cut-over", "-pause", "1s", target.Addr, source[0].Addr)
	assert.Equal(t, exitFailed, code, progress)
	assert.Contains(t, progress, "pause has ended")
}

func TestARestoreRefusesFilesThatDisagreeOnAKey(t *testing.T) {
	t.Parallel()
	source, target := server(t, "set k 1", "hset h f 1"), server(t)
	first := backupOf(t, source)
	for _, change := range []string{"set k 2", "expire k 1000", "hset h f 2"} {
		send(t, source, change)
		second := backupOf(t, source)
		refuses(t, fmt.Sprintf("has the key %q with another value or expiry", strings.Fields(change)[1]), "restore", "-overwrite", target.Addr, first, second)
		refuses(t, "one after the other", "restore", "-dry-run", target.Addr, first, second)
		send(t, source, "set k 1", "hset h f 1")
	}
	assert.Zero(t, target.Client.DBSize(t.Context()).Val())
	send(t, source, "set other 1")
	out, _ := tool(t, exitOK, "restore", "-overwrite", target.Addr, first, backupOf(t, source))
	assert.Contains(t, out, "3 keys")
	assert.EqualValues(t, 3, target.Client.DBSize(t.Context()).Val())
}
