package node_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/troupekv/troupe/"

// rows is the import order: a package imports only from its own row and those
// above. A package is in the row that names it or, failing that, its nearest parent.
var rows = [][]string{
	{"keyspace/hashslot", "keyspace/internal", "transport"},
	{"keyspace", "transport/natsbus", "transport/tcpbus", "transport/membus"},
	{"keyspace/rdb", "keyspace/aof", "keyspace/listpack", "keyspace/glob"},
	{"plugins.", "plugins/setting"},
	{"plugins", "actors/cluster", "actors/internal/cluster/quorum", "actors/internal/data/commitlog"},
	{"plugins/standard", "actors/msg", "actors/internal/mailbox", "actors/internal/command", "actors/internal/engine"},
	siblings,
	{"actors/internal"},
	{"actors/node"},
	{"cmd", "testcluster", "internal/ports", "plugins/internal/plugintest"},
}

// siblings are the actors, which do not import each other.
var siblings = []string{
	"actors/topology", "actors/gossip", "actors/failure", "actors/election",
	"actors/migration", "actors/replication", "actors/slot", "actors/session",
}

// rowOf takes a name with a final dot to mean that package without its children.
func rowOf(t *testing.T, pkg string) int {
	for name := pkg + "."; name != "."; name = parentOf(name) {
		if row := slices.IndexFunc(rows, func(names []string) bool { return slices.Contains(names, name) }); row >= 0 {
			return row
		}
	}
	t.Fatalf("package %s has no place in the import order", pkg)
	return 0
}

func parentOf(name string) string {
	if exact, ok := strings.CutSuffix(name, "."); ok {
		return exact
	}
	return path.Dir(name)
}

func TestImportOrder(t *testing.T) {
	root, checked := os.DirFS("../.."), 0
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (name == "bin" || name == ".git" || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../../"+name, nil, parser.ImportsOnly)
		require.NoError(t, err)
		for _, spec := range file.Imports {
			checkImport(t, path.Dir(name), strings.Trim(spec.Path.Value, `"`))
			checked++
		}
		return nil
	}))
	require.NotZero(t, checked)
}

func checkImport(t *testing.T, pkg, imported string) {
	if imported == "unsafe" {
		require.Equal(t, "keyspace/internal/slab", pkg, "only one package may use unsafe")
	}
	imported, ours := strings.CutPrefix(imported, module)
	switch {
	case !ours:
	case rowOf(t, imported) > rowOf(t, pkg):
		t.Errorf("%s imports %s, which comes later", pkg, imported)
	case slices.Contains(siblings, pkg) && slices.Contains(siblings, imported):
		t.Errorf("%s imports its sibling %s", pkg, imported)
	case strings.HasPrefix(pkg, "actors/") && strings.HasPrefix(imported, "plugins/") && imported != "plugins/setting":
		t.Errorf("%s imports the concrete plugin %s", pkg, imported)
	case strings.HasPrefix(pkg, "plugins/") && strings.HasPrefix(imported, "actors/"):
		t.Errorf("plugin %s goes around the public API to %s", pkg, imported)
	}
}
