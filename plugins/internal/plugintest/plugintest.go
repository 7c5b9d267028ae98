// Package plugintest tests commands as a client sees them. Only tests import
// it, and from an external test package, because it builds a whole node.
//
// A transcript has a command on each line, quoted as for redis-cli, and after
// an arrow the reply as [Reply.String] shows it:
//
//	# A command without an arrow must only not fail.
//	HSET h a 1
//	HGET h a      => "1"
//	GET h         => -WRONGTYPE ...
//	HGETALL h     => ["a" "1"] || {"a" "1"}
//	SMEMBERS s    ~> ["x" "y"] || ~["x" "y"]
//	TTL k         =~ 99|100
//
// After => the reply must be equal, or start alike if the text ends in "...".
// After ~> its elements are sorted first, and after =~ it must match a regular
// expression. Where RESP3 differs from RESP2, its reply follows "||".
package plugintest

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/transport/resp"
)

// Node is a server that owns every slot. Tests that share one must take turns.
type Node struct{ Addr string }

// Run plays a transcript in RESP2 and again in RESP3, each time with no keys at first.
func (n Node) Run(t *testing.T, transcript string) {
	t.Helper()
	for _, protocol := range []int{2, 3} {
		c := n.Dial(t, protocol)
		c.Must("FLUSHALL")
		c.Play(transcript)
		c.Close()
	}
}

// RoundTrip runs the transcript setup, which creates key. The commands in reads
// must then answer the same after the key has been through DUMP and RESTORE,
// COPY and RENAME. Replies are compared in any order.
func (n Node) RoundTrip(t *testing.T, key, setup string, reads ...string) {
	t.Helper()
	c := n.Dial(t, 3)
	defer c.Close()
	c.Must("FLUSHALL")
	c.Play(setup)
	read := func() []string {
		replies := []string{c.Must("TYPE", key).String()}
		for _, command := range reads {
			replies = append(replies, c.Must(c.split(command)...).Sorted().String())
		}
		return replies
	}
	want, payload := read(), c.Must("DUMP", key).Text
	c.Must("DEL", key)
	c.Must("RESTORE", key, "0", payload)
	assert.Equal(t, want, read(), "after RESTORE")

	other := "{" + string(hashslot.Tag([]byte(key))) + "}copy"
	c.Must("COPY", key, other)
	c.Must("DEL", key)
	c.Must("RENAME", other, key)
	assert.Equal(t, want, read(), "after COPY and RENAME")
}

// Play runs a transcript on this connection.
func (c *Conn) Play(transcript string) {
	c.t.Helper()
	arrow := regexp.MustCompile(`\s(=>|~>|=~)\s+`)
	for line := range strings.Lines(transcript) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if at := arrow.FindStringSubmatchIndex(line); at != nil {
			c.expect(line[:at[0]], line[at[2]:at[3]], line[at[1]:])
		} else {
			c.Must(c.split(line)...)
		}
	}
}

func (c *Conn) expect(command, arrow, want string) {
	c.t.Helper()
	if resp2, resp3, differs := strings.Cut(want, " || "); differs {
		want = strings.TrimSpace(map[int]string{2: resp2, 3: resp3}[c.protocol])
	}
	reply := c.Do(c.split(command)...)
	if arrow == "~>" {
		reply = reply.Sorted()
	}
	got := reply.String()
	matches := got == want
	if arrow == "=~" {
		matches = regexp.MustCompile("^(?:" + want + ")$").MatchString(got)
	} else if prefix, open := strings.CutSuffix(want, "..."); open {
		matches = strings.HasPrefix(got, prefix)
	}
	if !matches {
		c.t.Errorf("RESP%d: %s\n got: %s\nwant: %s", c.protocol, strings.TrimSpace(command), got, want)
	}
}

func (c *Conn) split(command string) []string {
	c.t.Helper()
	words, ok := resp.SplitArgs([]byte(command))
	require.True(c.t, ok, "unbalanced quotes in %s", command)
	args := make([]string, len(words))
	for i, word := range words {
		args[i] = string(word)
	}
	return args
}
