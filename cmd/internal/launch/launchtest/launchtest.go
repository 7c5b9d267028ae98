// Package launchtest gives tests built binaries, real tools and running nodes,
// and cleans up after them.
package launchtest

import (
	"context"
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
)

// Patience bounds every wait. It is generous, for the sake of busy machines.
const Patience = time.Minute

// Context ends with the test, or after Patience.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Node returns the path of the node's binary. It is built into the module's bin
// directory, where the go command relinks it only if the source has changed, so
// all the packages of a test run share one build.
func Node(t testing.TB) string { return build(t, "node") }

// ClusterTool is Node for troupe-cluster.
func ClusterTool(t testing.TB) string { return build(t, "cluster") }

// built saves each test from asking the go command again.
var built sync.Map

func build(t testing.TB, program string) string {
	t.Helper()
	if path, ok := built.Load(program); ok {
		return path.(string)
	}
	root := strings.TrimSpace(Run(t, "go", "list", "-m", "-f", "{{.Dir}}"))
	path := filepath.Join(root, "bin", "test", "troupe-"+program)
	defer lock(t, path+".lock")()
	out, err := exec.Command("go", "build", "-C", root, "-buildvcs=false", "-pgo=off", "-o", path, "./cmd/"+program).CombinedOutput()
	require.NoError(t, err, "%s", out)
	built.Store(program, path)
	return path
}

// Tool returns the path of a real tool, and skips the test if it is missing.
func Tool(t testing.TB, tool launch.Tool) string {
	t.Helper()
	path, err := tool.Find()
	if err != nil {
		t.Skip(err)
	}
	return path
}

// Run runs a program that must succeed, and returns what it printed.
func Run(t testing.TB, path string, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(Context(t), path, args...).CombinedOutput()
	require.NoError(t, err, "%s %s\n%s", path, strings.Join(args, " "), out)
	return string(out)
}

// Start runs n separate nodes until the test ends, and shows their logs if it fails.
func Start(t testing.TB, path string, n int, flags ...string) launch.Nodes {
	t.Helper()
	nodes, err := launch.StartNodes(Context(t), launch.Spec{Path: path, Dir: t.TempDir(), Flags: flags}, n)
	require.NoError(t, err)
	Keep(t, nodes...)
	return nodes
}

// Keep is the end of Start, for nodes that were started in another way.
func Keep(t testing.TB, nodes ...*launch.Process) {
	t.Cleanup(func() {
		launch.Nodes(nodes).Kill()
		for _, p := range nodes {
			if t.Failed() {
				t.Logf("log of %s:\n%s", p.Addr, p.Log())
			}
		}
	})
}

// Eventually retries check until its assertions hold.
func Eventually(t testing.TB, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, Patience, 20*time.Millisecond)
}

// lock keeps test processes from building the same binary at once.
func lock(t testing.TB, path string) (unlock func()) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	file, err := os.Create(path)
	require.NoError(t, err)
	require.NoError(t, syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
	return func() { file.Close() }
}
