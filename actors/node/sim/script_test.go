package sim

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

const (
	timeout = 2 * time.Second
	// moment is ample for a change to be pushed to every node, and far less than a ping interval.
	moment = 100 * time.Millisecond
)

// script is a world that a test steers by hand. Its trace is printed if the test fails.
type script struct {
	*world
	t    *testing.T
	log  bytes.Buffer
	sent []sent
}

type sent struct {
	from, to *node
	at       time.Duration
	*bus.Message
}

// begin forms a cluster whose masters come first; replica i follows master i modulo masters.
func begin(t *testing.T, masters, replicas int, tune ...func(*msg.Config)) (*script, []*node) {
	s := &script{t: t}
	s.world = newWorld(1, &s.log)
	for _, f := range tune {
		f(&s.config)
	}
	t.Cleanup(func() {
		if s.err != nil {
			t.Error(s.err)
		}
		if t.Failed() {
			t.Log("\n" + s.log.String())
		}
	})
	s.form(masters, replicas)
	s.converge()
	s.within(time.Second, "every replica in sync", s.inSync)
	s.openLedgers()
	s.advance(moment)
	s.watch(nil)
	return s, s.nodes
}

func slowFailover(c *msg.Config) { c.FastFailover = false }
func ackNone(c *msg.Config)      { c.AckNone = true }
func noFailover(c *msg.Config)   { c.NoFailover = true }

// watch records packets from now on, and drops those for which drop is true.
func (s *script) watch(drop func(sent) bool) {
	s.sent = nil
	s.tap = func(from, to *node, packet *bus.Message) bool {
		p := sent{from, to, s.now, packet}
		s.sent = append(s.sent, p)
		return drop == nil || !drop(p)
	}
}

func (s *script) packetsOf(kind bus.Type) []sent {
	return slices.DeleteFunc(slices.Clone(s.sent), func(p sent) bool { return p.Type != kind })
}

func (s *script) within(limit time.Duration, what string, done func() bool) {
	s.t.Helper()
	_, ok := s.await(limit, done)
	require.NoError(s.t, s.err)
	require.True(s.t, ok, "%s: not within %v", what, limit)
}

func (s *script) never(span time.Duration, what string, happened func() bool) {
	s.t.Helper()
	after, ok := s.await(span, happened)
	require.False(s.t, ok, "%s, after %v", what, after)
}

func (s *script) converge() {
	s.t.Helper()
	s.await(convergenceBound, s.agreed)
	require.NoError(s.t, s.err)
	require.Empty(s.t, s.disagreement())
	s.checkLedgers()
}

// quiet stops the clients, and waits until every copy has all their writes on disk.
func (s *script) quiet() {
	s.idle = true
	s.advance(time.Second + moment)
}

func (s *script) try(n *node, c msg.Command) msg.Result {
	s.t.Helper()
	var result *msg.Result
	n.order(c, func(r msg.Result) { result = &r })
	s.within(10*time.Second, "a reply", func() bool { return result != nil })
	return *result
}

func (s *script) do(n *node, c msg.Command) msg.Result {
	s.t.Helper()
	result := s.try(n, c)
	require.NoError(s.t, result.Err)
	return result
}

func (s *script) logged(text string) {
	s.t.Helper()
	require.True(s.t, bytes.Contains(s.log.Bytes(), []byte(text)), "the log lacks %q", text)
}

func (s *script) newNode() *node {
	n := s.addNode()
	n.start()
	s.advance(moment)
	return n
}

// inject has one node send a packet of the test's making to another.
func (s *script) inject(from, to *node, packet *bus.Message) {
	s.t.Helper()
	packet.Sender = from.id
	for _, e := range from.process.ends() {
		if e.target == to && !e.id.Inbound() {
			e.transmit(packet)
			s.advance(moment)
			return
		}
	}
	s.t.Fatalf("%s has no link to %s", from.name, to.name)
}

func (n *node) view() *cluster.View { return n.process.view }
func (n *node) me() *cluster.Node   { return n.view().Myself() }
func (n *node) isMaster() bool      { return n.me().Is(cluster.Master) }

func (n *node) knows(other *node) bool   { return n.view().Node(other.id) != nil }
func (n *node) follows(other *node) bool { return n.me().MasterID == other.id }

func (n *node) sees(other *node, flags cluster.Flags) bool {
	return n.knows(other) && n.view().Node(other.id).Is(flags)
}

func (n *node) reconfigure(change func(*msg.Config)) {
	change(&n.config)
	for role, each := range n.process.actors {
		if each.machine != nil {
			n.process.post(msg.Role(role), msg.Configure{Config: n.config})
		}
	}
}

func slotSet(slots ...int) *cluster.SlotSet {
	set := new(cluster.SlotSet)
	for _, slot := range slots {
		set.Add(slot)
	}
	return set
}
