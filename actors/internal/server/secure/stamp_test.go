package secure

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnAuthorityThatIsOverwrittenInItsDirectoryIsNoticed(t *testing.T) {
	dir, keys := t.TempDir(), New(func(name string) string { return name })
	require.NoError(t, keys.caDir.Set(dir))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "ca.crt"), []byte("old"), 0o600))
	before := keys.stamp()
	assert.Equal(t, before, keys.stamp())
	require.NoError(t, os.WriteFile(filepath.Join(dir, "ca.crt"), []byte("newer"), 0o600))
	assert.NotEqual(t, before, keys.stamp())
}
