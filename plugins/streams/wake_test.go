package streams_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/plugintest"
	"github.com/troupekv/troupe/testcluster"
)

// readCounter counts the runs of the commands that can block.
type readCounter struct{ runs atomic.Int64 }

func (r *readCounter) Manifest() plugins.Manifest {
	return plugins.Manifest{Name: "counter", Intercept: func(_ string, command plugins.Command, next plugins.Handler) plugins.Handler {
		if command.Flags&plugins.Blocking == 0 {
			return nil
		}
		return func(c plugins.Call) error {
			r.runs.Add(1)
			return next(c)
		}
	}}
}

func TestAChangeWakesOnlyThoseItCanServe(t *testing.T) {
	counter := &readCounter{}
	cluster := testcluster.Start(t, testcluster.Options{Masters: 1, Plugins: func() []plugins.Plugin { return []plugins.Plugin{counter} }})
	node := plugintest.Node{Addr: cluster.Addrs()[0]}
	c, blocked := node.Dial(t, 2), int64(0)
	c.Play(`
		XGROUP CREATE s g $ MKSTREAM
		XGROUP CREATE s h $
		XADD s 1 n 1
		XREADGROUP GROUP g early STREAMS s >
		XGROUP SETID s h $`)
	counter.runs.Store(0)
	block := func(command string) *plugintest.Conn {
		conn := node.Dial(t, 2)
		conn.Send(strings.Fields(command)...)
		blocked++
		require.Eventually(t, func() bool { return counter.runs.Load() >= blocked }, time.Minute, time.Millisecond)
		return conn
	}
	const each = 10
	var consumers []*plugintest.Conn
	for i := range each {
		consumers = append(consumers, block(fmt.Sprintf("XREADGROUP GROUP g c%d BLOCK 0 STREAMS s >", i)))
		block("XREAD BLOCK 0 STREAMS s 100")
	}
	other, reader := block("XREADGROUP GROUP h c BLOCK 0 STREAMS s >"), block("XREAD BLOCK 0 STREAMS s $")
	runsAfter := func(transcript string) int64 {
		c.Play(transcript)
		return counter.runs.Swap(0)
	}

	assert.Equal(t, blocked, runsAfter("XLEN s"), "a consumer that joins wakes nobody")
	assert.Zero(t, runsAfter(`
		XCLAIM s g late 0 1
		XACK s g 1 => 1
		XGROUP CREATE s third $
		XDEL s 1 => 1`))

	// Three are served. One of the group and one of those that wait for a later id find nothing.
	assert.EqualValues(t, 5, runsAfter("XADD s 2 n 2"))
	for _, served := range []*plugintest.Conn{consumers[0], other, reader} {
		assert.Equal(t, `[["s" [["2-0" ["n" "2"]]]]]`, served.Receive().String())
	}
	c.Play("XGROUP SETID s g 0")
	assert.Contains(t, consumers[1].Receive().String(), "2-0")
	c.Play("XGROUP DESTROY s g")
	for _, consumer := range consumers[2:] {
		assert.Contains(t, consumer.Receive().Text, "NOGROUP")
	}
}
