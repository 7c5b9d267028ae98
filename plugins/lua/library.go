package lua

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

const badName = " names can only contain letters, numbers, or underscores(_) and must be at least one character long"

// library is a compiled function library. It never changes once it is built.
type library struct {
	name      string
	source    []byte
	chunk     *vm.Chunk
	functions []*function
}

// function is what a library declares about one of its functions.
type function struct {
	library     *library
	name        string
	description *string
	flags       scriptFlags
}

func isName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(c rune) bool {
		return c != '_' && (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z')
	})
}

// parseLibrary reads the first line of a library's source.
func parseLibrary(source []byte) (name string, code []byte, err error) {
	if !hasShebang(source) {
		return "", nil, plugins.Error("ERR Missing library metadata")
	}
	words, code, ok := cutShebang(source)
	if !ok {
		return "", nil, plugins.Error("ERR Invalid library metadata")
	}
	const prefix = "name="
	named := false
	for _, word := range words[1:] {
		if !plugins.Is(word[:min(len(word), len(prefix))], prefix) {
			return "", nil, plugins.Errorf("ERR Invalid metadata value given: %.128s", word)
		}
		if named {
			return "", nil, plugins.Error("ERR Invalid metadata value, name argument was given multiple times")
		}
		name, named = string(word[len(prefix):]), true
	}
	switch engine := words[0][len("#!"):]; {
	case !named:
		err = plugins.Error("ERR Library name was not given")
	case !isName(name):
		err = plugins.Error("ERR Library" + badName)
	case !plugins.Is(engine, "lua"):
		err = plugins.Errorf("ERR Engine '%.128s' not found", engine)
	}
	return name, code, err
}

// build compiles a library and runs its top level, to learn its functions.
func (p *plugin) build(source []byte, accepted bool) (*library, error) {
	name, code, err := parseLibrary(source)
	if err != nil {
		return nil, err
	}
	chunk, err := vm.Compile(string(code), "user_function")
	if err != nil {
		return nil, plugins.Errorf("ERR Error compiling function: %v", err)
	}
	lib := &library{name: name, source: bytes.Clone(source), chunk: chunk}
	r := p.takeRunner()
	defer p.release(r)
	if err := r.run(job{kind: kindLoad, name: name, library: lib, accepted: accepted}); err != nil {
		return nil, err
	}
	if len(lib.functions) == 0 {
		return nil, plugins.Error("ERR No functions registered")
	}
	return lib, nil
}

func (p *plugin) buildAll(sources [][]byte, accepted bool) ([]*library, error) {
	libraries := make([]*library, len(sources))
	for i, source := range sources {
		var err error
		if libraries[i], err = p.build(source, accepted); err != nil {
			return nil, err
		}
	}
	return libraries, nil
}

// catalog is a set of libraries. A change makes a new one, so it is all or nothing.
type catalog struct {
	libraries map[string]*library
	functions map[string]*function // by name in lower case
	size      int64
}

func (l *library) size() int64 { return int64(len(l.source) + scriptOverhead) }

func (c *catalog) function(name []byte) *function {
	if f := c.functions[string(name)]; f != nil {
		return f
	}
	return c.functions[strings.ToLower(string(name))]
}

func (c *catalog) sorted() []*library {
	return slices.SortedFunc(maps.Values(c.libraries), func(a, b *library) int { return strings.Compare(a.name, b.name) })
}

// without returns a copy that lacks the libraries with the names of the given ones.
func (c *catalog) without(unwanted ...*library) *catalog {
	next := &catalog{map[string]*library{}, map[string]*function{}, c.size}
	maps.Copy(next.libraries, c.libraries)
	maps.Copy(next.functions, c.functions)
	for _, lib := range unwanted {
		if old := next.libraries[lib.name]; old != nil {
			delete(next.libraries, old.name)
			next.size -= old.size()
			for _, f := range old.functions {
				delete(next.functions, strings.ToLower(f.name))
			}
		}
	}
	return next
}

// with returns a copy that also has the given libraries, whose names and
// functions' names must be free.
func (c *catalog) with(added ...*library) (*catalog, error) {
	next := c.without()
	for _, lib := range added {
		if next.libraries[lib.name] != nil {
			return nil, plugins.Errorf("ERR Library %s already exists", lib.name)
		}
		next.libraries[lib.name] = lib
		next.size += lib.size()
		for _, f := range lib.functions {
			key := strings.ToLower(f.name)
			if next.functions[key] != nil {
				return nil, plugins.Errorf("ERR Function %s already exists", f.name)
			}
			next.functions[key] = f
		}
	}
	return next, nil
}

// Sources implements plugins.Libraries.
func (p *plugin) Sources() [][]byte {
	var sources [][]byte
	for _, lib := range p.catalog.Load().sorted() {
		sources = append(sources, lib.source)
	}
	return sources
}

// Replace implements plugins.Libraries.
func (p *plugin) Replace(sources [][]byte) error {
	libraries, err := p.buildAll(sources, true)
	if err != nil {
		return err
	}
	next, err := new(catalog).with(libraries...)
	if err == nil {
		p.catalog.Store(next)
	}
	return err
}
