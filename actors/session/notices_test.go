package session_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/dialogue"
)

func (m *master) subscribe(channel string) *dialogue.Conn {
	c := m.dial()
	c.Play("SUBSCRIBE " + channel + " => [subscribe ...")
	return c
}

// nothingMore shows that a subscriber has no message that is ahead of a plain one.
func (m *master) nothingMore(subscriber *dialogue.Conn, channel string) {
	m.t.Helper()
	m.dial().Play("PUBLISH " + channel + " plain => ...")
	subscriber.Play("=> [message " + channel + " plain]")
}

func TestKeyEventsWaitForTheirCommit(t *testing.T) {
	const channel = "__keyevent@0__:set"
	m := newMaster(t)
	m.configure("notify-keyspace-events", "EA")
	c := m.subscribe(channel)
	m.held("SET a 1")
	first := m.Stream.Offset()
	m.held("SET b 1")
	late := m.subscribe(channel)
	m.nothingMore(c, channel)
	late.Play("=> [message " + channel + " plain]")

	m.Watermark.Acknowledge("other", first)
	c.Play("=> [message " + channel + " a]")
	// The write may yet commit after a stall, and then its event is due.
	m.Watermark.Tenure().Stall(true)
	m.Watermark.Tenure().Stall(false)
	m.commit()
	c.Play("=> [message " + channel + " b]")
	m.nothingMore(late, channel)
	c.Play("=> [message " + channel + " plain]")

	m.held("SET undone 1")
	m.follow()
	m.lead()
	m.Watermark.Tenure().Require(commitlog.InSync{Alone: true})
	m.dial().Play("SET c 1 => OK")
	c.Play("=> [message " + channel + " c]")
}

func TestAMessageFromAScriptOrTransactionWaitsForItsWrites(t *testing.T) {
	for name, commands := range map[string]string{
		"script":               `EVAL "redis.call('publish','news','x') redis.call('set','k',1)" 1 k`,
		"transaction":          "MULTI\r\nPUBLISH news x\r\nSET k 1\r\nEXEC",
		"script that read":     `EVAL "redis.call('publish','news',redis.call('get','seen'))" 1 seen`,
		"keyless script, read": `EVAL "redis.call('publish','news',redis.call('get','seen'))" 0`,
	} {
		t.Run(name, func(t *testing.T) {
			m := newMaster(t)
			c := m.subscribe("news")
			m.held("SET seen x")
			publisher := m.held(commands)
			publisher.Send("PUBLISH news after")
			dialogue.Until(t, "both have run", func() bool { return strings.Contains(m.dial().Ask("CLIENT LIST"), "cmd=publish") })
			m.nothingMore(c, "news")
			require.EqualValues(t, 1, m.forwarded.Load(), "other nodes have only the plain message")
			m.commit()
			c.Play("=> [message news x]\n=> [message news after]")
			require.EqualValues(t, 3, m.forwarded.Load())

			m.held("SET seen y")
			m.held(commands)
			m.follow()
			m.nothingMore(c, "news")
			require.EqualValues(t, 4, m.forwarded.Load())
		})
	}
}

func TestTooManyWaitingMessagesStopWritesUntilTheyLeave(t *testing.T) {
	m := newMaster(t)
	m.held(`EVAL "redis.call('set','k',1) for i=1,33 do redis.call('publish','news',string.rep('x',1048576)) end" 1 k`)
	writer := m.dial()
	writer.Send("SET quiet 1")
	m.await("blocked_clients", 1)
	m.dial().Play("GET quiet => nil")
	m.holds(writer, m.commit)
	require.EqualValues(t, 33, m.forwarded.Load())
}
