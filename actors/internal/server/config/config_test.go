package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/setting"
)

// list is an Accumulator that "" empties, as save is.
type list struct{ text string }

func (l *list) String() string        { return l.text }
func (l *list) Set(text string) error { l.text = text; return nil }
func (l *list) Add(text string) error {
	if text == "" {
		return l.Set("")
	}
	return l.Set(strings.TrimSpace(l.text + " " + text))
}

func newRegistry(t testing.TB, more ...setting.Key) *Registry {
	r := NewRegistry()
	require.NoError(t, r.Add(append(more,
		setting.Key{Name: "port", Value: setting.NewInt(6379, 0, 65535), Immutable: true, Doc: "The port."},
		setting.Key{Name: "size", Aliases: []string{"old-size"}, Value: setting.NewBytes(1, 0, 1<<30)},
		setting.Key{Name: "title", Value: setting.NewString("", nil)},
		setting.Key{Name: "file", Value: setting.NewString("f", nil), Protected: true},
		setting.Key{Name: "save", Value: &list{"default"}, Multi: true},
		setting.Key{Name: "secret", Secret: true, Value: setting.NewString("", func(text string) error {
			if strings.HasPrefix(text, "bad") {
				return errors.New("too weak")
			}
			return nil
		})},
	)...))
	return r
}

func write(t testing.TB, path, text string) string {
	require.NoError(t, os.WriteFile(path, []byte(text), 0o640))
	return path
}

func values(r *Registry, names ...string) (all []string) {
	for _, name := range names {
		value, _ := r.Get(name)
		all = append(all, value)
	}
	return all
}

func words(text string) (all [][]byte) {
	for word := range strings.FieldsSeq(text) {
		all = append(all, []byte(word))
	}
	return all
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "1.inc", "old-size 2kb")
	const clean = "# it's a comment\nport 7000\ntitle \"a \\\"b\\\"\"\nsave 1 2\nsave 3 4\ninclude *.inc\n"
	for _, text := range []string{
		clean, "\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
		strings.ReplaceAll(clean, "\n", " \n\n\t"), strings.Replace(clean, "port ", "PORT\t", 1), strings.TrimSpace(clean),
	} {
		r := newRegistry(t)
		_, err := r.Load([]string{write(t, "node.conf", text)})
		require.NoError(t, err)
		assert.Equal(t, []string{"7000", `a "b"`, "1 2 3 4", "2048"}, values(r, "port", "title", "save", "size"))
	}
}

func TestFlagsOverrideTheFile(t *testing.T) {
	file := write(t, filepath.Join(t.TempDir(), "node.conf"), "port 1\nsave 1 2\nsyslog-enabled yes\nhz 50\nio-threads 4\n")
	r := newRegistry(t)
	notices, err := r.Load([]string{file, "--port=2", "--save", "--size 3", "--title", "a b", "--secret", "--x", "--syslog-enabled", "NO"})
	require.NoError(t, err)
	assert.Equal(t, []string{"2", "", "3", "a b", "--x", "50"}, values(r, "port", "save", "size", "title", "secret", "hz"))
	assert.Equal(t, []string{"these keys of Redis or Valkey do not apply to Troupe, and have no effect: hz, io-threads"}, notices)
}

func TestErrorsNameThePlaceAndTheCause(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]string{
		"\nprot 1":                               `c:2: unknown config key "prot"`,
		"port 70000":                             `c:1: port "70000": argument must be between 0 and 65535 inclusive`,
		"port":                                   `c:1: port needs a value; write "" for an empty one`,
		"port 1 # why":                           "c:1: port: a comment must have a line of its own",
		"title a b":                              "c:1: title takes one value, not 2; put quotes around a value with spaces",
		`title "a`:                               "c:1: unbalanced quotes",
		"secret bad-word":                        "c:1: secret: too weak",
		"\xff\xfep\x00o\x00":                     "c:1: the file is not plain text; save it as UTF-8",
		"include c":                              "c:1: includes nest too deeply; does a file include itself?",
		"include gone":                           "c:1: cannot read the config file: open gone: no such file or directory",
		"hz fast":                                `c:1: hz "fast": argument couldn't be parsed into an integer`,
		"loadmodule json.so":                     `c:1: loadmodule "json.so": not supported: C modules cannot be loaded; Troupe is extended with Go plugins`,
		"locale-collate C\nlocale-collate de_DE": `c:2: locale-collate "de_DE": not supported: strings are always compared by their bytes`,
		"slave-read-only no":                     `c:1: replica-read-only "no": not supported: a replica holds exactly its master's data`,
	} {
		_, err := newRegistry(t).Load([]string{write(t, "c", text)})
		assert.EqualError(t, err, want)
	}
}

func TestDeclarations(t *testing.T) {
	r := newRegistry(t)
	assert.EqualError(t, r.Add(setting.Key{Name: "old-size", Value: &list{}}), `config key "old-size" is declared twice`)
	assert.Error(t, r.Add(setting.Key{Name: "Upper", Value: &list{}}))
	assert.Contains(t, r.Help(), "  --port 6379\n        The port.\n")

	mine := setting.NewString("", nil)
	require.NoError(t, r.Add(setting.Key{Name: "replica-read-only", Value: mine}))
	require.NoError(t, r.Set("SLAVE-READ-ONLY", "x"), "a declared key replaces a foreign one, and keeps its other names")
	assert.Equal(t, "x", mine.Get())
}

func TestSetChangesAllKeysOrNone(t *testing.T) {
	var applied []int64
	limit, fragile := setting.NewInt(1, 0, 9), setting.NewBool(false)
	r := newRegistry(t,
		setting.Key{Name: "limit", Value: limit, Apply: func() error { applied = append(applied, limit.Get()); return nil }},
		setting.Key{Name: "fragile", Value: fragile, Apply: func() error { return errors.New("broke") }})
	for pairs, want := range map[string]string{
		"limit 2 size big":          "'size') - argument must be a memory value",
		"limit 2 port 1":            "'port') - can't set immutable config",
		"limit 2 file g":            "'file') - can't set protected config",
		"limit 2 size 1 old-size 2": "'old-size') - duplicate parameter",
		"limit 2 loadmodule x":      "Unknown option or number of arguments for CONFIG SET - 'loadmodule'",
		"limit 2 size":              "syntax error",
		"limit 2 fragile yes":       "'fragile') - broke",
	} {
		assert.ErrorContains(t, r.change(words(pairs), true), want)
		assert.Equal(t, []string{"1", "no"}, values(r, "limit", "fragile"))
	}
	assert.Equal(t, []int64{2, 1}, applied)

	require.NoError(t, r.Set("enable-protected-configs", "local"))
	require.Error(t, r.change(words("file g"), false))
	require.NoError(t, r.change(words("LIMIT 3 file g fragile no"), true))
	assert.Equal(t, map[string]string{"limit": "3", "file": "g", "old-size": "1"}, r.match(words("Limit fil? old-* limit")))
}

func TestRewriteKeepsCommentsAndSurvivesARestart(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "shared", "hz 20\nfile shared\n")
	write(t, "real", "# top\nOLD-SIZE 1kb\n\nsave 1 2\n# between\nsave 3 4\nhz 15\ninclude shared\n")
	require.NoError(t, os.Symlink("real", "link"))
	r := newRegistry(t)
	_, err := r.Load([]string{"link", "--port", "1"})
	require.NoError(t, err)
	require.NoError(t, r.change([][]byte{[]byte("title"), []byte("a\nport 9"), []byte("hz"), []byte("10")}, false))
	for range 2 {
		require.NoError(t, r.rewrite())
		text, err := os.ReadFile("real")
		require.NoError(t, err)
		assert.Equal(t, "# top\nsize 1024\n\nsave 1 2 3 4\n# between\ninclude shared\n"+
			generatedHeading+"\nfile shared\nhz 10\nport 1\ntitle \"a\\nport 9\"\n", string(text))
	}
	info, err := os.Stat("real")
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o640), info.Mode().Perm())

	restarted := newRegistry(t)
	_, err = restarted.Load([]string{"link"})
	require.NoError(t, err)
	assert.Equal(t, r.match(words("*")), restarted.match(words("*")))
	assert.EqualError(t, newRegistry(t).rewrite(), "The server is running without a config file")
}

func FuzzLoad(f *testing.F) {
	f.Add("port 1\r\n# c\ntitle \"a\\x00 b\"\nsave 1 2\nsave ''\nhz 1kb\nignore-warnings a 'b c'")
	path := filepath.Join(f.TempDir(), "node.conf")
	f.Fuzz(func(t *testing.T, text string) {
		for _, line := range SplitLines([]byte(text)) {
			if words, _ := splitWords(line); len(words) > 0 && strings.EqualFold(words[0], "include") {
				t.Skip("an include would read files outside the test's own")
			}
		}
		r := newRegistry(t)
		if _, err := r.Load([]string{write(t, path, text)}); err != nil {
			require.NotContains(t, err.Error(), "\n")
			return
		}
		again := newRegistry(t)
		_, err := again.Load([]string{write(t, path, strings.Join(r.rewritten(SplitLines([]byte(text))), "\n"))})
		require.NoError(t, err)
		require.Equal(t, r.match(words("*")), again.match(words("*")))
	})
}

func TestVariablesComeBetweenTheFileAndTheFlags(t *testing.T) {
	file, r := write(t, filepath.Join(t.TempDir(), "node.conf"), "port 1\nsize 1\n"), newRegistry(t)
	_, err := r.Load([]string{file, "--port", "3"}, "TROUPE_CONF_PORT=2", "TROUPE_CONF_OLD_SIZE=2", "TROUPE_CONF_TITLE=a=b c", "TROUPE_PORT=tcp://x")
	require.NoError(t, err)
	assert.Equal(t, []string{"3", "2", "a=b c"}, values(r, "port", "size", "title"))
	_, err = newRegistry(t).Load(nil, "TROUPE_CONF_PROT=2")
	assert.EqualError(t, err, `TROUPE_CONF_PROT: unknown config key "prot"`)
}

func TestASecretFollowsItsFileAndStaysOutOfTheConfiguration(t *testing.T) {
	t.Chdir(t.TempDir())
	asItIs, r := func(name string) string { return name }, newRegistry(t)
	_, err := r.Load([]string{write(t, "node.conf", "secret-file "+write(t, "word", "\uFEFFfirst word\r\n\r\n"))})
	require.NoError(t, err)
	_, err = r.LoadSecrets(asItIs)
	require.NoError(t, err)
	for text, cause := range map[string]string{"\n": "is empty", "a\nb": "one line", "bad": "too weak"} {
		write(t, "word", text)
		assert.ErrorContains(t, r.ReloadSecrets(asItIs), cause)
		assert.Equal(t, []string{"first word"}, values(r, "secret"))
	}
	write(t, "word", "second")
	require.NoError(t, r.ReloadSecrets(asItIs))
	assert.Equal(t, []string{"second"}, values(r, "secret"))

	require.NoError(t, r.rewrite())
	text, _ := os.ReadFile("node.conf")
	assert.Equal(t, "secret-file word\n", string(text))
	_, err = newRegistry(t).Load([]string{"node.conf", "--secret", "x"})
	assert.ErrorContains(t, err, "both secret and secret-file are set")
}

func TestRefusedLinesKeepTheirSecrets(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, line := range []string{"sentinel auth-pass mymaster hunter2", "rename-command CONFIG hunter2", "loadmodule auth.so password hunter2"} {
		_, err := newRegistry(t).Load([]string{write(t, "c", line)})
		require.ErrorIs(t, err, errUnsupported)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
