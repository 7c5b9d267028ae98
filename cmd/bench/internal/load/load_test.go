package load

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/launch/launchtest"
)

func TestReplyLength(t *testing.T) {
	for _, reply := range []string{"+OK\r\n", "-ERR x\r\n", ":1\r\n", "$-1\r\n", "$0\r\n\r\n", "$2\r\n\r\n\r\n", "*-1\r\n", "*2\r\n*1\r\n:1\r\n$1\r\na\r\n"} {
		assert.Equal(t, len(reply), replyLength([]byte(reply+"+next\r\n")), "%q", reply)
		for i := range len(reply) {
			assert.Zero(t, replyLength([]byte(reply[:i])), "%q", reply[:i])
		}
	}
}

func TestRunChecksEveryReply(t *testing.T) {
	server := launchtest.Start(t, launchtest.Tool(t, launch.ValkeyServer), 1, "--cluster-enabled", "no")[0]
	run := func(w Work) (Result, error) {
		c, err := Dial(server.Addr, 3)
		require.NoError(t, err)
		defer c.Close()
		return c.Run(t.Context(), w)
	}
	value := "v###" + strings.Repeat("x", 300_000) // a batch takes several writes and reads
	set := Work{Op: Command("SET", "k###", value), Keys: 100, InOrder: true, Pipeline: 16, Count: 100}
	result, err := run(set)
	require.NoError(t, err)
	assert.Equal(t, 100, result.Ops)
	assert.Equal(t, "v042x", server.Client.GetRange(t.Context(), "k042", 0, 4).Val())

	get := set
	get.Op = Command("GET", "k###").Returns(value)
	_, err = run(get)
	require.NoError(t, err)

	require.NoError(t, server.Client.SetRange(t.Context(), "k042", 3, "3").Err())
	_, err = run(get)
	assert.ErrorContains(t, err, "v043")

	_, err = run(Work{Op: Command("INCR", "k###").Starts(":"), Keys: 100, Pipeline: 1, Count: 1})
	assert.ErrorContains(t, err, "not an integer")

	result, err = run(Work{Op: Command("INCR", "n").Starts(":"), Keys: 1, Rate: 1000, Count: 20, Duration: time.Minute})
	require.NoError(t, err)
	assert.Len(t, result.Latencies, 20)
	assert.Equal(t, "20", server.Client.Get(t.Context(), "n").Val())
}

// BenchmarkOneGet is the client's own cost for a request and its reply.
func BenchmarkOneGet(b *testing.B) {
	r := &run{Work: Work{Op: Command("GET", "key:############").Returns("val:############"), Keys: 1_000_000}}
	var c conn
	for b.Loop() {
		c.out, c.inFlight = c.out[:0], c.inFlight[:0]
		r.enqueue(&c, 0)
		c.in = r.reply.appendTo(c.in[:0], &c.inFlight[0].key)
		if _, err := r.check(c.in, &c.inFlight[0].key); err != nil {
			b.Fatal(err)
		}
	}
}
