package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/launch/launchtest"
)

func TestSampleConfigStartsANode(t *testing.T) {
	file, err := filepath.Abs("dist/troupe.conf")
	require.NoError(t, err)
	node, err := launch.Start(launchtest.Context(t), launch.Spec{Path: launchtest.Node(t), Dir: t.TempDir(), Config: file})
	require.NoError(t, err)
	defer node.Kill()

	sample, err := os.ReadFile(file)
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(`(?m)^(?:# )?([a-z-]+) (?:\S+|[\d ]+)$`).FindAllStringSubmatch(string(sample), -1) {
		assert.Contains(t, node.Client.ConfigGet(t.Context(), match[1]).Val(), match[1])
	}
	assert.NoError(t, node.Stop())
}
