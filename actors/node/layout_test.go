package node_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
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
	{"keyspace/rdb", "keyspace/aof", "keyspace/listpack", "keyspace/glob", "keyspace/balance", "keyspace/placement"},
	{"plugins.", "plugins/setting"},
	{"plugins", "actors/internal/cluster", "actors/internal/workers", "actors/internal/data/commitlog"},
	{"plugins/standard", "actors/internal/data"},
	{"actors/internal"},
	{"actors"},
	{"actors/node"},
	{"cmd", "testcluster", "plugins/internal/plugintest", "actors/internal/data/datatest"},
}

// pluginAPIs are the packages under plugins that are no plugin.
var pluginAPIs = []string{"plugins/setting", "plugins/durable", "plugins/wasm/abi"}

// actorOf returns the folder directly under actors that a package is in, or "" if that is not an actor's.
func actorOf(pkg string) string {
	rest, ok := strings.CutPrefix(pkg, "actors/")
	if name, _, _ := strings.Cut(rest, "/"); ok && name != "internal" {
		return name
	}
	return ""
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
	case actorOf(imported) != "" && !slices.Contains([]string{"", "node", actorOf(imported)}, actorOf(pkg)):
		t.Errorf("the actor %s imports the actor %s", pkg, imported)
	case pkg == "actors/node" && (imported == "plugins/basics" || imported == "plugins/keys"):
	case strings.HasPrefix(pkg, "actors/") && !strings.HasSuffix(pkg, "test") && strings.HasPrefix(imported, "plugins/") && !slices.Contains(pluginAPIs, imported):
		t.Errorf("%s imports the concrete plugin %s", pkg, imported)
	case strings.HasPrefix(pkg, "plugins/") && strings.HasPrefix(imported, "actors/"):
		t.Errorf("plugin %s goes around the public API to %s", pkg, imported)
	}
}

func TestEveryActorHasTestsOfItsOwn(t *testing.T) {
	folders, err := os.ReadDir("..")
	require.NoError(t, err)
	for _, folder := range folders {
		if name := actorOf("actors/" + folder.Name()); name != "" {
			tests, _ := fs.Glob(os.DirFS(".."), name+"/*_test.go")
			require.NotEmpty(t, tests, name)
		}
	}
}

// A bare goroutine has nobody to stop it, to answer for its panic or to show it in the tree.
func TestOnlyWorkersAndMailboxesStartGoroutines(t *testing.T) {
	var found []string
	require.NoError(t, fs.WalkDir(os.DirFS(".."), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "/testdata/") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../"+name, nil, 0)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			if _, starts := node.(*ast.GoStmt); starts {
				found = append(found, path.Dir(name))
			}
		}
		return nil
	}))
	require.Equal(t, []string{"internal/data/mailbox", "internal/workers"}, slices.Compact(found))
}

func TestTheFilesThatTheArchitectureNamesExist(t *testing.T) {
	page, err := os.ReadFile("../../docs/architecture.md")
	require.NoError(t, err)
	names := regexp.MustCompile("`(\\w+/[\\w/]+\\.go)`").FindAllStringSubmatch(string(page), -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		_, asActor := os.Stat("../" + name[1])
		_, asLibrary := os.Stat("../internal/data/" + name[1])
		require.True(t, asActor == nil || asLibrary == nil, name[1])
	}
}
