package testcluster_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnotherModuleTestsItsPluginAndBuildsANode(t *testing.T) {
	t.Parallel()
	const troupe = "github.com/troupekv/troupe"
	root, err := filepath.Abs("..")
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/module")))
	// Starting from Troupe's requirements takes the place of go mod tidy, which needs the network.
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(root, name))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	// The same mode as this test's lets the build cache supply nearly everything.
	race := "-race=false"
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		race = "-race"
	}
	goTool := func(args ...string) string {
		command := exec.CommandContext(t.Context(), "go", args...)
		command.Dir = dir
		command.Env = append(command.Environ(), "GOPROXY=off", "GOWORK=off")
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	goTool("mod", "edit", "-module", "example.com/outside", "-require", troupe+"@v0.0.0", "-replace", troupe+"="+root)
	require.Contains(t, goTool("test", race, "-vet=off", "-v", "./tally"), "--- PASS: TestATallyTravels")
	help := goTool("run", race, "./node", "--help")
	require.Contains(t, help, "tally-longest-word")
	require.Contains(t, help, "cluster-transport")
}
