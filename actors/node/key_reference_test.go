package node

import (
	"flag"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/standard"
)

var updateKeys = flag.Bool("update-keys", false, "rewrite the reference in docs/configuration.md")

func TestTheKeyReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/configuration.md"
	const marker = "<!-- The rest is generated: go test ./actors/node -run KeyReference -update-keys -->\n\n"
	n, err := assemble(Options{Plugins: standard.Plugins(), Log: io.Discard})
	t.Cleanup(n.Close)
	require.NoError(t, err)
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	manual, reference, found := strings.Cut(string(page), marker)
	require.True(t, found)
	if *updateKeys {
		require.NoError(t, os.WriteFile(path, []byte(manual+marker+n.config.Reference()), 0o644))
		return
	}
	require.Equal(t, n.config.Reference(), reference, "run: go test ./actors/node -run KeyReference -update-keys")
}
