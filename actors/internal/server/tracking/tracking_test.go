package tracking_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/testcluster"
)

func TestTracking(t *testing.T) {
	cluster := testcluster.Start(t, testcluster.Options{Transport: "tcp"})
	run := func(name string, test func(t *testing.T, cache, writer *dialogue.Conn)) {
		t.Run(name, func(t *testing.T) {
			cache := dialogue.Dial(t, cluster.Addrs()[0])
			cache.Play("FLUSHALL => OK\nHELLO 3 => {...")
			test(t, cache, dialogue.Dial(t, cluster.Addrs()[0]))
		})
	}
	run("a read key is invalidated once", func(_ *testing.T, cache, writer *dialogue.Conn) {
		cache.Play("CLIENT TRACKING ON => OK\nGET k => nil")
		writer.Play("SET k 1 => OK\nSET k 2 EX 1000 => OK\nSET unread 1 => OK")
		cache.Play("=> >[invalidate [k]]\nGET k => 2")
		cluster.AdvanceClock(time.Hour)
		cache.Play("=> >[invalidate [k]]\nFLUSHALL => OK\n=> >[invalidate nil]")
	})
	run("opting in covers the next command or transaction", func(_ *testing.T, cache, writer *dialogue.Conn) {
		cache.Play(`
			CLIENT TRACKING ON OPTIN => OK
			CLIENT CACHING YES => OK
			MULTI => OK
			GET a => QUEUED
			EXEC => [nil]
			GET b => nil`)
		writer.Play("SET b 1 => OK\nSET a 1 => OK")
		cache.Play("=> >[invalidate [a]]")
	})
	run("a broadcast gathers a command's keys and can skip one's own", func(_ *testing.T, cache, writer *dialogue.Conn) {
		cache.Play(`
			CLIENT TRACKING ON BCAST PREFIX {a} NOLOOP => OK
			CLIENT TRACKING ON BCAST PREFIX {a}b => -ERR Prefix '{a}b' overlaps ...
			SET {a}own 1 => OK
			CLIENT TRACKINGINFO => {flags [on bcast noloop] redirect 0 prefixes [{a}]}`)
		writer.Play("MSET {a}1 1 x{a} 1 {a}2 1 => OK")
		cache.Play("=> >[invalidate [{a}1 {a}2]]")
	})
	run("a redirect reaches a RESP2 subscriber", func(_ *testing.T, cache, listener *dialogue.Conn) {
		id := listener.Ask("CLIENT ID")
		listener.Play("SUBSCRIBE __redis__:invalidate => [subscribe ...")
		cache.Play("CLIENT TRACKING ON REDIRECT " + id + " => OK\nGET k => nil\nSET k 1 => OK")
		listener.Play("=> [message __redis__:invalidate [k]]")
	})
	run("a full table invalidates to make room", func(_ *testing.T, cache, _ *dialogue.Conn) {
		cache.Play(`
			CONFIG SET tracking-table-max-keys 1 => OK
			CLIENT TRACKING ON => OK
			GET a => nil
			GET b => nil
			=> >[invalidate ...`)
	})
}

func TestClientsThatHaveGoneAreForgotten(t *testing.T) {
	n := testcluster.Start(t, testcluster.Options{Transport: "tcp"}).Nodes()[0]
	stays := dialogue.Dial(t, n.Addr())
	stays.Play("HELLO 3 => {...\nCLIENT TRACKING ON => OK\nGET k => nil")
	for range 50 {
		dialogue.Dial(t, n.Addr()).Play("CLIENT TRACKING ON => OK\nGET k => nil\nRESET => RESET")
	}
	items, err := strconv.Atoi(n.Info("tracking_total_items"))
	require.NoError(t, err)
	assert.LessOrEqual(t, items, 16)
	stays.Play("SET k 1 => OK\n=> >[invalidate [k]]")
	assert.Equal(t, "0", n.Info("tracking_total_items"))
}

func TestTheKeysOfASlotThatLeavesAreInvalidated(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Masters: 2, Transport: "tcp"})
	target, source := c.Nodes()[0], c.Owner("a")
	cache := dialogue.Dial(t, source.Addr())
	cache.Play("HELLO 3 => {...\nCLIENT TRACKING ON => OK\nGET a => nil\nGET d => nil")
	c.MoveSlot(testcluster.Slot("a"), target)
	cache.Play("=> >[invalidate [a]]")
	assert.Equal(t, "1", source.Info("tracking_total_keys"))
}
