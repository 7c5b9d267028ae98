package launch_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/launch/launchtest"
)

func TestTheNodeIsFoundByEitherNameButNoOtherProgramIs(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	node, dir := launchtest.Node(t), t.TempDir()
	installed, released := filepath.Join(dir, "node"), filepath.Join(dir, "troupe-node")

	require.NoError(t, os.Symlink(self, installed))
	require.Equal(t, "troupe-node", launch.NodeIn(dir))

	require.NoError(t, os.Remove(installed))
	require.NoError(t, os.Symlink(node, installed))
	require.Equal(t, installed, launch.NodeIn(dir))

	require.NoError(t, os.Symlink(node, released))
	require.Equal(t, released, launch.NodeIn(dir))
}
