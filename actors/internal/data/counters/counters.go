// Package counters counts what commands did: their calls, times and errors, and
// the keys that they found, missed and changed.
package counters

import (
	"maps"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// maxErrorCodes bounds the codes that are counted apart: scripts can invent them.
const maxErrorCodes = 128

// Node holds the counts of a node. Each client gathers its own in a Tally and
// adds them to one of several stripes, so cores share no counter.
type Node struct {
	mu      sync.Mutex
	stripes []*stripe
	tallies int
	errors  map[string]int64
	// errorReplies also counts the codes that errors has no room for.
	errorReplies int64
}

type stripe struct {
	hits, misses, expired, changes atomic.Int64
	// mu guards the commands' timings. Taking it once for a batch costs less
	// than an atomic addition for each call.
	mu       sync.Mutex
	commands []commandCounters
}

type commandCounters struct {
	rejected, failed atomic.Int64
	timings
}

type timings struct {
	calls int64
	time  time.Duration
	// latency is made by the first call, since most commands are never used.
	latency *Histogram
}

func (s *stripe) addCalls(calls []timedCall) {
	s.mu.Lock()
	for _, call := range calls {
		c := &s.commands[call.id]
		if c.latency == nil {
			c.latency = new(Histogram)
		}
		c.calls++
		c.time += call.took
		c.latency[bucketOf(call.took)]++
	}
	s.mu.Unlock()
}

// Totals are the node's counts since the last Reset.
type Totals struct {
	Hits, Misses, Expired, ErrorReplies int64
	// Errors counts error replies by code.
	Errors map[string]int64
	// Commands is indexed by command.Spec.ID.
	Commands []CommandTotals
}

// CommandTotals are the counts of one command.
type CommandTotals struct {
	Calls, Rejected, Failed int64
	Time                    time.Duration
}

func (n *Node) stripe(commands int) *stripe {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.tallies++
	if len(n.stripes) < min(runtime.GOMAXPROCS(0), 32) {
		n.stripes = append(n.stripes, &stripe{commands: make([]commandCounters, commands)})
		return n.stripes[len(n.stripes)-1]
	}
	return n.stripes[n.tallies%len(n.stripes)]
}

// Changes counts the changes to keys since the node started. Reset leaves it alone.
func (n *Node) Changes() (changes int64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, stripe := range n.stripes {
		changes += stripe.changes.Load()
	}
	return changes
}

// Totals adds up the stripes.
func (n *Node) Totals() Totals {
	n.mu.Lock()
	defer n.mu.Unlock()
	t := Totals{Errors: maps.Clone(n.errors), ErrorReplies: n.errorReplies}
	for _, stripe := range n.stripes {
		t.Hits += stripe.hits.Load()
		t.Misses += stripe.misses.Load()
		t.Expired += stripe.expired.Load()
		if t.Commands == nil {
			t.Commands = make([]CommandTotals, len(stripe.commands))
		}
		stripe.mu.Lock()
		for id := range stripe.commands {
			stripe.commands[id].addTo(&t.Commands[id])
		}
		stripe.mu.Unlock()
	}
	return t
}

func (c *commandCounters) addTo(t *CommandTotals) {
	t.Calls += c.calls
	t.Time += c.time
	t.Rejected += c.rejected.Load()
	t.Failed += c.failed.Load()
}

// Latency returns the histogram of the command with the given command.Spec.ID.
func (n *Node) Latency(id int) *Histogram {
	n.mu.Lock()
	defer n.mu.Unlock()
	sum := new(Histogram)
	for _, stripe := range n.stripes {
		stripe.mu.Lock()
		if latency := stripe.commands[id].latency; latency != nil {
			for bucket, calls := range latency {
				sum[bucket] += calls
			}
		}
		stripe.mu.Unlock()
	}
	return sum
}

// Reset sets the totals to zero.
func (n *Node) Reset() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.errors, n.errorReplies = nil, 0
	for _, stripe := range n.stripes {
		zero(&stripe.hits, &stripe.misses, &stripe.expired)
		stripe.mu.Lock()
		for id := range stripe.commands {
			c := &stripe.commands[id]
			zero(&c.rejected, &c.failed)
			c.timings = timings{}
		}
		stripe.mu.Unlock()
	}
}

func zero(counters ...*atomic.Int64) {
	for _, counter := range counters {
		counter.Store(0)
	}
}

// ReplyError writes an error reply, and counts it.
func (n *Node) ReplyError(reply *resp.Writer, err error) {
	text := plugins.ErrorText(err)
	reply.Error(text)
	n.CountError(text)
}

// CountError counts an error by its first word.
func (n *Node) CountError(text string) {
	code := "ERR"
	if end := strings.IndexAny(text[:min(len(text), 32)], " \r\n"); end >= 0 {
		code = text[:end]
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.errorReplies++
	if n.errors == nil {
		n.errors = map[string]int64{}
	}
	if _, known := n.errors[code]; known || len(n.errors) < maxErrorCodes {
		n.errors[strings.Clone(code)]++
	}
}
