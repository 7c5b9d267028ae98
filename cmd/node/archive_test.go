package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/node"
	"github.com/troupekv/troupe/cmd/internal/launch/launchtest"
)

func TestAnArchiveSaysItsVersionAndHasAllThatItsManualLinksTo(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	launchtest.Run(t, "make", "-C", "../..", "dist-files", "INTO="+dir, "BUILD=abc")
	version, err := os.ReadFile(filepath.Join(dir, "VERSION"))
	require.NoError(t, err)
	assert.Equal(t, "Troupe "+node.Version+" (build abc)\n", string(version))

	pages, err := filepath.Glob(filepath.Join(dir, "docs", "*.md"))
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	localLink := regexp.MustCompile(`\]\(([\w./-]+)[#)]`)
	for _, page := range append(pages, filepath.Join(dir, "README.md")) {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, link := range localLink.FindAllStringSubmatch(string(text), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), link[1]))
			assert.NoError(t, err, "a link in %s", filepath.Base(page))
		}
	}
}

func TestANodeNamesItsReleaseAndItsBuild(t *testing.T) {
	t.Parallel()
	program := launchtest.Node(t)
	info := launchtest.Start(t, program, 1)[0].Client.InfoMap(t.Context(), "server").Val()["Server"]
	assert.Regexp(t, `^\d+\.\d+\.\d+$`, info["troupe_version"])
	assert.Equal(t, "Troupe "+info["troupe_version"]+" (build "+info["troupe_build"]+")\n", launchtest.Run(t, program, "--version"))
}
