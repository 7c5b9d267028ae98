package aof

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/transport/resp"
)

func command(args ...string) string { return string(resp.AppendCommand(nil, args...)) }

func readAll(file string) (entries []string, r *Reader, err error) {
	r = NewReader(bufio.NewReaderSize(strings.NewReader(file), 16), 0)
	for {
		entry, err := r.Next()
		if err != nil {
			return entries, r, err
		}
		entries = append(entries, fmt.Sprintf("%s", entry.Commands))
	}
}

var sample = []string{
	"#TS:1\r\n",
	command("SET", "k", "a value longer than the buffer\r\n"),
	command("multi") + command("INCR", "a") + "#TS:2\r\n" + command("INCR", "") + command("EXEC"),
	command("DEL", "k"),
}

func TestTruncationAtEveryLengthKeepsWholeEntries(t *testing.T) {
	file := strings.Join(sample, "")
	want := []string{"[]", "[[SET k a value longer than the buffer\r\n]]", "[[multi] [INCR a] [INCR ] [EXEC]]", "[[DEL k]]"}
	for size := range len(file) + 1 {
		entries, r, err := readAll(file[:size])
		whole := len(strings.Join(sample[:len(entries)], ""))
		require.Equal(t, want[:len(entries)], append([]string{}, entries...))
		require.EqualValues(t, whole, r.Offset())
		if whole == size {
			require.Equal(t, io.EOF, err)
		} else {
			require.Equal(t, ErrTruncated, err, size)
			require.Less(t, size, whole+len(sample[len(entries)]))
		}
	}
}

func TestDamageGivesItsOffset(t *testing.T) {
	for damage, want := range map[string]string{
		"SET k v\r\n":                       `at offset 14: expected '*', found 'S'`,
		"\x00\x00":                          `at offset 14: expected '*', found '\x00'`,
		"*0\r\n":                            "at offset 14: a command has no name",
		"*1\n":                              "at offset 14: the length after '*' is not valid",
		"*1\r\n$-1\r\n":                     "at offset 14: the length after '$' is not valid",
		"*1\r\n$3\r\nPING\r\n":              "at offset 14: an argument does not have its stated length",
		command("EXEC"):                     "at offset 14: EXEC without MULTI",
		command("MULTI") + command("MULTI"): "at offset 29: MULTI inside a transaction",
	} {
		_, _, err := readAll(command("PING") + damage + command("PING"))
		assert.EqualError(t, err, want)
	}
}

func TestManifests(t *testing.T) {
	const redis8 = "file a.2.base.rdb seq 2 type b\nfile a.1.incr.aof seq 1 type h\nfile \"a b\" seq 2 type i startoffset 7\n"
	want := manifest{{"a.2.base.rdb", 2, typeBase}, {"a b", 2, typeIncremental}}
	for _, text := range []string{redis8, "\uFEFF\r\n" + strings.ReplaceAll(redis8, "\n", "\r\n\r\n"), string(want.encode())} {
		m, err := parseManifest([]byte(text))
		require.NoError(t, err)
		assert.Equal(t, want, m)
	}
	for size := range len(want.encode()) - 1 {
		_, err := parseManifest(want.encode()[:size])
		assert.Error(t, err, "cut at %d", size)
	}
	for text, problem := range map[string]string{
		"file ../x seq 1 type b":                   `line 1: "../x" is not the name of a file in the same directory`,
		"file x type b":                            `line 1: "" is not a sequence number`,
		"file x seq 1 type z":                      `line 1: "z" is not a type of file`,
		"file x seq 1 type b\nfile y seq 2 type b": "line 2: a second base file",
		"file x seq 2 type i\nfile y seq 1 type i": "line 2: the incremental files are out of order",
		"file x seq 1 type i\nfile x seq 2 type i": `line 2: "x" is listed twice`,
	} {
		_, err := parseManifest([]byte(text))
		assert.EqualError(t, err, problem)
	}
}

func FuzzReader(f *testing.F) {
	f.Add(strings.Join(sample, ""))
	f.Fuzz(func(t *testing.T, file string) {
		entries, r, _ := readAll(file)
		again, _, err := readAll(file[:r.Offset()])
		require.Equal(t, io.EOF, err, "what precedes the offset is whole")
		require.Equal(t, entries, again)
	})
}

func FuzzManifest(f *testing.F) {
	f.Add("file \"a b\" seq 1 type b\nfile c seq 2 type i\n")
	f.Fuzz(func(t *testing.T, text string) {
		if m, err := parseManifest([]byte(text)); err == nil {
			again, err := parseManifest(m.encode())
			require.NoError(t, err)
			require.Equal(t, m, again)
		}
	})
}
