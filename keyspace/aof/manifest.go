package aof

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/transport/resp"
)

// These comments frame the manifests written here, so that one that was cut
// short at the end of a line is not mistaken for a whole one.
const (
	manifestFirstLine = "# Append-only files, oldest first"
	manifestLastLine  = "# End"
)

// The types of file in a manifest.
const (
	typeBase        = "b"
	typeIncremental = "i"
	typeHistory     = "h" // replaced, and waiting to be removed
)

type part struct {
	name string
	seq  int64
	kind string
}

// manifest lists the files to load: a base, if there is one, then the incremental ones.
type manifest []part

func parseManifest(data []byte) (manifest, error) {
	text := strings.TrimSpace(strings.TrimPrefix(string(data), "\uFEFF"))
	framed := strings.HasPrefix(text, manifestFirstLine)
	if framed && !strings.Contains(text, "\n"+manifestLastLine) {
		return nil, fmt.Errorf("it is cut short: the line %q is missing", manifestLastLine)
	}
	var m manifest
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		p, err := parsePart(line)
		if err == nil {
			m, err = m.with(p)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	if len(m) == 0 && !framed {
		return nil, errors.New("it lists no file")
	}
	return m, nil
}

func parsePart(line string) (part, error) {
	words, ok := resp.SplitArgs([]byte(line))
	if !ok || len(words)%2 != 0 {
		return part{}, errors.New(`expected "file NAME seq NUMBER type LETTER"`)
	}
	fields := map[string]string{} // Newer servers add fields of their own.
	for pair := range slices.Chunk(words, 2) {
		fields[string(bytes.ToLower(pair[0]))] = string(pair[1])
	}
	p := part{name: fields["file"], kind: strings.ToLower(fields["type"])}
	p.seq, _ = strconv.ParseInt(fields["seq"], 10, 63)
	switch {
	case !IsFileName(p.name):
		return p, fmt.Errorf("%q is not the name of a file in the same directory", p.name)
	case p.seq < 1:
		return p, fmt.Errorf("%q is not a sequence number", fields["seq"])
	case p.kind != typeBase && p.kind != typeIncremental && p.kind != typeHistory:
		return p, fmt.Errorf("%q is not a type of file", fields["type"])
	}
	return p, nil
}

// IsFileName reports whether name is one element of a path.
func IsFileName(name string) bool {
	return name == filepath.Base(name) && name != "." && name != ".." && !strings.ContainsAny(name, "/\\\x00")
}

func (m manifest) with(p part) (manifest, error) {
	last := len(m) - 1
	switch {
	case p.kind == typeHistory:
		return m, nil
	case m.lists(p.name):
		return nil, fmt.Errorf("%q is listed twice", p.name)
	case p.kind == typeBase && last >= 0 && m[0].kind == typeBase:
		return nil, errors.New("a second base file")
	case p.kind == typeBase:
		return slices.Insert(m, 0, p), nil
	case last >= 0 && m[last].kind == typeIncremental && m[last].seq >= p.seq:
		return nil, errors.New("the incremental files are out of order")
	}
	return append(m, p), nil
}

func (m manifest) lists(name string) bool {
	return slices.ContainsFunc(m, func(p part) bool { return p.name == name })
}

func (m manifest) encode() []byte {
	text := []byte(manifestFirstLine + "\n")
	for _, p := range m {
		name := []byte(p.name)
		if bytes.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }) {
			name = resp.AppendQuoted(nil, name)
		}
		text = fmt.Appendf(text, "file %s seq %d type %s\n", name, p.seq, p.kind)
	}
	return append(text, manifestLastLine+"\n"...)
}

// IsSnapshot reports whether a listed file's name says that it is an RDB file.
func IsSnapshot(path string) bool { return strings.HasSuffix(path, ".base.rdb") }
