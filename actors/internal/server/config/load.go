package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/troupekv/troupe/actors/internal/server/calls"
	"github.com/troupekv/troupe/plugins/setting"
	"github.com/troupekv/troupe/transport/resp"
)

// maxIncludeDepth stops a file that includes itself.
const maxIncludeDepth = 16

// directive is one line of a file, or one flag.
type directive struct {
	origin   string // "file:line", a variable or "command line"
	name     string
	words    []string
	included bool
}

// Load reads a command line as redis-server takes it: an optional file, then
// "--name value" flags. They override the variables of environ, which override the file. It returns notices for the log.
// An error is one line that names the place and the cause.
func (r *Registry) Load(args []string, environ ...string) (notices []string, err error) {
	var fromFile []directive
	if len(args) > 0 && !strings.HasPrefix(args[0], "--") {
		if r.file, err = filepath.Abs(args[0]); err != nil {
			return nil, err
		}
		if fromFile, err = readFile(args[0], 0); err != nil {
			return nil, err
		}
		r.redacted, args = []string{args[0]}, args[1:]
	}
	flags, err := r.readFlags(args)
	if err != nil {
		return nil, err
	}
	l := loader{registry: r, seen: map[*key]bool{}, refused: map[*key]error{}}
	for layer, directives := range [][]directive{fromFile, readEnvironment(environ), flags} {
		l.layer = layer
		if err := l.applyAll(directives); err != nil {
			return nil, err
		}
	}
	return l.finish()
}

type loader struct {
	registry *Registry
	layer    int
	seen     map[*key]bool
	// refused waits for the end, because a later line or flag may override the value.
	refused map[*key]error
}

func (l *loader) applyAll(directives []directive) error {
	for _, d := range directives {
		k := l.registry.find(d.name)
		if k == nil {
			return fmt.Errorf("%s: unknown config key %.100q", d.origin, d.name)
		}
		err := l.apply(k, d)
		if delete(l.refused, k); err == nil {
			continue
		}
		err = fmt.Errorf("%s: %w", d.origin, err)
		if !errors.Is(err, errUnsupported) {
			return err
		}
		l.refused[k] = err
	}
	return nil
}

func (l *loader) apply(k *key, d directive) error {
	switch {
	case len(d.words) == 0 && !k.Multi: // a list may be empty: Redis reads a bare "save" as no rules
		return fmt.Errorf(`%s needs a value; write "" for an empty one`, k.Name)
	case len(d.words) > 1 && !k.Multi && strings.HasPrefix(d.words[1], "#"):
		return fmt.Errorf("%s: a comment must have a line of its own", k.Name)
	case len(d.words) > 1 && !k.Multi:
		return fmt.Errorf("%s takes one value, not %d; put quotes around a value with spaces", k.Name, len(d.words))
	}
	set, value := k.Value.Set, strings.Join(d.words, " ")
	if directive, ok := k.Value.(Directive); ok {
		set = func(string) error { return directive.Append(d.words, Source{l.layer, d.included}) }
	}
	if accumulator, ok := k.Value.(setting.Accumulator); ok && l.seen[k] {
		set = accumulator.Add
	}
	l.seen[k] = true
	k.included = k.included || d.included
	return k.describe(set(value), value)
}

func (l *loader) finish() (notices []string, err error) {
	var inert []string
	for _, k := range l.registry.sorted() {
		if err := l.refused[k]; err != nil {
			return nil, err
		}
		if l.seen[k] && k.fromFile() {
			return nil, fmt.Errorf("both %[1]s and %[1]s-file are set; keep the secret in one place", k.Name)
		}
		if l.seen[k] && k.isInert() {
			inert = append(inert, k.Name)
		}
	}
	if len(inert) > 0 {
		notices = append(notices, "these keys of Redis or Valkey do not apply to Troupe, and have no effect: "+strings.Join(inert, ", "))
	}
	return notices, nil
}

func readFile(path string, depth int) ([]directive, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the config file: %w", err)
	}
	var directives []directive
	for i, line := range SplitLines(data) {
		origin := fmt.Sprintf("%s:%d", path, i+1)
		words, err := splitWords(line)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", origin, err)
		}
		if len(words) == 0 {
			continue
		}
		expanded, err := expand(directive{origin, words[0], words[1:], depth > 0}, depth)
		if err != nil {
			return nil, err
		}
		directives = append(directives, expanded...)
	}
	return directives, nil
}

// SplitLines takes any kind of line ending, and drops a byte-order mark.
func SplitLines(data []byte) []string {
	text := strings.TrimPrefix(string(data), "\uFEFF")
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
}

// splitWords returns no words for a blank line or a comment.
func splitWords(line string) ([]string, error) {
	if strings.Contains(line, "\x00") {
		return nil, errors.New("the file is not plain text; save it as UTF-8")
	}
	if line = strings.TrimSpace(line); strings.HasPrefix(line, "#") {
		return nil, nil
	}
	split, ok := resp.SplitArgs([]byte(line))
	if !ok {
		return nil, errors.New("unbalanced quotes")
	}
	return calls.Texts(split), nil
}

// expand replaces an include, which may have wildcards, with what its files say.
func expand(d directive, depth int) ([]directive, error) {
	switch {
	case !strings.EqualFold(d.name, "include"):
		return []directive{d}, nil
	case len(d.words) != 1:
		return nil, fmt.Errorf("%s: include takes one path", d.origin)
	case depth == maxIncludeDepth:
		return nil, fmt.Errorf("%s: includes nest too deeply; does a file include itself?", d.origin)
	}
	paths := d.words
	if strings.ContainsAny(paths[0], "*?[") {
		var err error
		if paths, err = filepath.Glob(paths[0]); err != nil {
			return nil, fmt.Errorf("%s: include: %w", d.origin, err)
		}
	}
	var directives []directive
	for _, path := range paths {
		more, err := readFile(path, depth+1)
		if _, unreadable := errors.AsType[*os.PathError](err); unreadable && depth == 0 {
			err = fmt.Errorf("%s: %w", d.origin, err)
		}
		if err != nil {
			return nil, err
		}
		directives = append(directives, more...)
	}
	return directives, nil
}

// readEnvironment takes the variables such as TROUPE_CONF_CLUSTER_SEEDS. Kubernetes sets TROUPE_PORT
// for a service named troupe, so the shorter prefix would not do.
func readEnvironment(environ []string) (directives []directive) {
	for _, variable := range slices.Sorted(slices.Values(environ)) {
		name, value, _ := strings.Cut(variable, "=")
		if key, ours := strings.CutPrefix(name, "TROUPE_CONF_"); ours {
			directives = append(directives, directive{origin: name, name: strings.ToLower(strings.ReplaceAll(key, "_", "-")), words: []string{value}})
		}
	}
	return directives
}

// readFlags takes "--name value ...", "--name=value", and "--name value" as one argument.
func (r *Registry) readFlags(args []string) ([]directive, error) {
	const origin = "command line"
	isFlag := func(arg string) bool { return strings.HasPrefix(arg, "--") }
	var directives []directive
	for len(args) > 0 {
		if !isFlag(args[0]) {
			return nil, fmt.Errorf("%s: %.100q is not a flag; only the first argument may name a file", origin, args[0])
		}
		d := directive{origin: origin, name: args[0][2:]}
		args = args[1:]
		if at := strings.IndexAny(d.name, "= "); at >= 0 {
			d.name, d.words = d.name[:at], []string{d.name[at+1:]}
		} else if len(args) > 0 && isFlag(args[0]) && r.isSecret(d.name) && r.find(args[0][2:]) == nil {
			// A password may begin with dashes, and must not be echoed as an unknown key.
			d.words, args = []string{args[0]}, args[1:]
		}
		end := slices.IndexFunc(args, isFlag)
		if end < 0 {
			end = len(args)
		}
		d.words, args = append(d.words, args[:end]...), args[end:]
		r.redacted = append(r.redacted, r.redact(d)...)
		if len(d.words) == 0 && strings.EqualFold(d.name, "save") {
			d.words = []string{""} // Shells and container files often lose the empty argument.
		}
		expanded, err := expand(d, 0)
		if err != nil {
			return nil, err
		}
		directives = append(directives, expanded...)
	}
	return directives, nil
}

// RedactedArgs returns the command line that Load read, with stars for its secrets. It is no longer than that.
func (r *Registry) RedactedArgs() []string { return r.redacted }

func (r *Registry) redact(flag directive) []string {
	args := []string{"--" + flag.name}
	for _, word := range flag.words {
		if r.isSecret(flag.name) {
			word = strings.Repeat("*", min(len(word), 3))
		}
		args = append(args, word)
	}
	return args
}

func (r *Registry) isSecret(name string) bool {
	k := r.find(name)
	return k != nil && k.Secret
}
