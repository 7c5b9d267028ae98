package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/launch/launchtest"
)

// refusal runs a program that must fail, and returns what it printed.
func refusal(t *testing.T, path string, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(launchtest.Context(t), path, args...).CombinedOutput()
	require.Error(t, err, "%s", out)
	return string(out)
}

func clientOf(t *testing.T, nodes launch.Nodes) *redis.ClusterClient {
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: nodes.Addrs()})
	t.Cleanup(func() { client.Close() })
	return client
}

func TestABackupIsCheckedRestoredAndNeverOverwritesUnasked(t *testing.T) {
	t.Parallel()
	tool, dir := launchtest.ClusterTool(t), filepath.Join(t.TempDir(), "backup")
	source := formReal(t, launchtest.Tool(t, launch.ValkeyServer), 0)
	source.newest = newestOfValkey
	source.write("newest:")
	// It is longer than any buffer on its way.
	require.NoError(t, clientOf(t, source.masters).RPush(t.Context(), "large", strings.Repeat("0123456789", 300_000), "end").Err())
	want := contentsOf(t, source.masters)
	launchtest.Run(t, tool, "backup", source.masters[0].Addr, dir)
	assert.Contains(t, refusal(t, tool, "backup", source.masters[0].Addr, dir), "holds a backup")

	target := formTroupe(t, 2, 0)
	seed, client, last := target[0].Addr, clientOf(t, target), filepath.Join(dir, "shard-3.rdb")
	whole, err := os.ReadFile(last)
	require.NoError(t, err)
	other, err := os.ReadFile(filepath.Join(dir, "shard-1.rdb"))
	require.NoError(t, err)
	for cause, damaged := range map[string][]byte{"unexpected EOF": whole[:len(whole)-20], "not the file that was backed up": other} {
		require.NoError(t, os.WriteFile(last, damaged, 0o600))
		assert.Contains(t, refusal(t, tool, "restore", seed, dir), cause)
	}
	require.NoError(t, os.WriteFile(last, whole, 0o600))
	require.NoError(t, client.Set(t.Context(), "large", "in the way", 0).Err())
	assert.Contains(t, refusal(t, tool, "restore", seed, dir), `"large"]: the target has this key with another value`)
	assert.Len(t, contentsOf(t, target), 1, "nothing is written before all is checked")

	launchtest.Run(t, tool, "restore", "-overwrite", seed, dir)
	assert.Equal(t, want, contentsOf(t, target))
	assert.EqualValues(t, 7, send(t, target[1], "fcall kept 0"))

	// An interrupted restore has stored only some keys.
	send(t, target[1], "flushall")
	launchtest.Run(t, tool, "restore", seed, dir)
	assert.Equal(t, want, contentsOf(t, target))

	source.masters[1].Kill()
	failed := filepath.Join(t.TempDir(), "failed")
	assert.Contains(t, refusal(t, tool, "backup", source.masters[0].Addr, failed), source.masters[1].Addr)
	assert.NoFileExists(t, filepath.Join(failed, "manifest.json"))
}

func TestAPlainSnapshotIsRestoredWithItsDatabases(t *testing.T) {
	t.Parallel()
	tool, source := launchtest.ClusterTool(t), startStandalone(t, launchtest.Tool(t, launch.Redis8Server))
	fillDatabases(t, source, "k", newestOfRedis)
	send(t, source, "save")
	assert.Contains(t, refusal(t, tool, "restore", formTroupe(t, 1, 0)[0].Addr, source.Dir), "needs more cluster-databases")

	target := startStandalone(t, launchtest.Node(t))
	launchtest.Run(t, tool, "restore", target.Addr, filepath.Join(source.Dir, "dump.rdb"))
	assert.Equal(t, describeDatabases(t, source), describeDatabases(t, target))
}

// startImport returns when the target is in sync. cutOver returns what the tool printed.
func startImport(t *testing.T, args ...string) (cutOver func() (string, error)) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*launchtest.Patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, launchtest.ClusterTool(t), append([]string{"import"}, args...)...)
	keyboard, err := cmd.StdinPipe()
	require.NoError(t, err)
	progress, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	var printed string
	for lines := bufio.NewScanner(progress); !strings.Contains(printed, "in sync") && lines.Scan(); {
		printed += lines.Text() + "\n"
	}
	require.Contains(t, printed, "in sync")
	return func() (string, error) {
		fmt.Fprintln(keyboard)
		rest, _ := io.ReadAll(progress)
		return string(rest), cmd.Wait()
	}
}

func TestAPlainServerIsImportedIntoAClusterWhateverItsCommands(t *testing.T) {
	t.Parallel()
	for tool, newest := range map[*launch.Tool][]string{&launch.ValkeyServer: newestOfValkey, &launch.Redis8Server: newestOfRedis} {
		t.Run(tool.Name, func(t *testing.T) {
			t.Parallel()
			source, target := startStandalone(t, launchtest.Tool(t, *tool)), formTroupe(t, 3, 0)
			send(t, source, "set flushed 1")
			cutOver := startImport(t, target[0].Addr, source.Addr)
			send(t, source, "flushall")
			fillKeys(t, source, "a")
			sendAll(t, source, "a", newest)
			loadFunction(t, source, "late")
			send(t, source, "client kill type replica")
			fillKeys(t, source, "b")
			sendAll(t, source, "", []string{
				"mset m1 1 m2 2 m3 3", "msetnx n1 1 n2 2", "del m1 n2", "rename btext renamed", "lmove alist blist left right", "copy ahash copied",
				"sunionstore union aset bints", "smove aset bset a", "zadd 2 1 z", "zunionstore sum 2 azset 2 weights 2 2", "pfmerge allhll ahll bhll",
				"sort alist alpha store sorted", "set brief 1 px 100000", "persist brief", "xgroup setid bstream g 0",
			})
			want := describeKeys(t, source, "*")
			printed, err := cutOver()
			require.NoError(t, err, printed)
			assert.Equal(t, want, contentsOf(t, target))
			assert.EqualValues(t, 7, send(t, target[2], "fcall late 0"))
			assert.Equal(t, []any{"import-mode", "no"}, send(t, target[1], "config get import-mode"))
		})
	}
}

func TestAClusterIsImportedUnderLoadThroughAFailoverOfTheTarget(t *testing.T) {
	t.Parallel()
	source, target := formReal(t, launchtest.Tool(t, launch.ValkeyServer), 0), formTroupe(t, 2, 1)
	want, tool := source.contents(), launchtest.ClusterTool(t)
	require.NoError(t, clientOf(t, target).Set(t.Context(), "old", 1, 0).Err())
	assert.Contains(t, refusal(t, tool, "import", target[0].Addr, source.masters[0].Addr), "-flush deletes them")
	assert.Contains(t, refusal(t, tool, "import", "-flush", target[0].Addr, target[1].Addr), "are the same")

	awaitWrites, verify := writeLoad(t, source.masters.Addrs())
	awaitWrites()
	cutOver := startImport(t, "-flush", target[0].Addr, source.masters[0].Addr)
	launchtest.Run(t, tool, "failover", target[0].Addr, target[2].Addr)
	awaitWrites()
	printed, err := cutOver()
	require.NoError(t, err, printed)
	verify(target.Addrs())
	got := contentsOf(t, launch.Nodes{target[1], target[2]})
	maps.DeleteFunc(got, func(key, _ string) bool { return strings.HasPrefix(key, "load:") })
	assert.Equal(t, want, got)
}

func TestABackupOfTheFirstFormatIsRestored(t *testing.T) {
	t.Parallel()
	target := startStandalone(t, launchtest.Node(t))
	launchtest.Run(t, launchtest.ClusterTool(t), "restore", target.Addr, "testdata/backup-1")
	assert.Equal(t, []any{"one", "two"}, send(t, target, "mget a b"))
	assert.EqualValues(t, 4102444800, send(t, target, "expiretime b"))
	assert.EqualValues(t, 7, send(t, target, "fcall seven 0"))
}
