package engine

import (
	"maps"
	"math/bits"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	// LatencyBuckets is the size of a command's histogram. Bucket i counts the
	// calls that took under 1024<<i nanoseconds and fit no earlier bucket; the
	// last takes the rest.
	LatencyBuckets = 24
	// maxErrorCodes bounds the codes that are counted apart: scripts can invent them.
	maxErrorCodes = 128
)

// Stats counts what commands did. Runners gather counts for a batch and add
// them to one of several stripes, so cores share no counter.
type Stats struct {
	mu      sync.Mutex
	stripes []*stripe
	runners int
	errors  map[string]int64
	// errorReplies also counts the codes that errors has no room for.
	errorReplies int64

	// BlockingKeys counts the keys that clients wait for, and BlockingKeysOnDelete
	// those of them whose deletion would wake a client.
	BlockingKeys, BlockingKeysOnDelete atomic.Int64
}

type stripe struct {
	hits, misses, expired, changes atomic.Int64
	commands                       []commandCounters
}

type commandCounters struct {
	nanos, rejected, failed atomic.Int64
	latency                 [LatencyBuckets]atomic.Int64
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
	Latency                 [LatencyBuckets]int64
}

func (s *Stats) stripe(commands int) *stripe {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runners++
	if len(s.stripes) < min(runtime.GOMAXPROCS(0), 32) {
		s.stripes = append(s.stripes, &stripe{commands: make([]commandCounters, commands)})
		return s.stripes[len(s.stripes)-1]
	}
	return s.stripes[s.runners%len(s.stripes)]
}

// Changes counts the changes to keys since the node started. Reset leaves it alone.
func (s *Stats) Changes() (changes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, stripe := range s.stripes {
		changes += stripe.changes.Load()
	}
	return changes
}

// Totals adds up the stripes.
func (s *Stats) Totals() Totals {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := Totals{Errors: maps.Clone(s.errors), ErrorReplies: s.errorReplies}
	for _, stripe := range s.stripes {
		t.Hits += stripe.hits.Load()
		t.Misses += stripe.misses.Load()
		t.Expired += stripe.expired.Load()
		if t.Commands == nil {
			t.Commands = make([]CommandTotals, len(stripe.commands))
		}
		for id := range stripe.commands {
			stripe.commands[id].addTo(&t.Commands[id])
		}
	}
	return t
}

func (c *commandCounters) addTo(t *CommandTotals) {
	t.Time += time.Duration(c.nanos.Load())
	t.Rejected += c.rejected.Load()
	t.Failed += c.failed.Load()
	for bucket := range c.latency {
		calls := c.latency[bucket].Load()
		t.Latency[bucket] += calls
		t.Calls += calls
	}
}

// Reset sets the totals to zero.
func (s *Stats) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.errors, s.errorReplies = nil, 0
	for _, stripe := range s.stripes {
		zero(&stripe.hits, &stripe.misses, &stripe.expired)
		for id := range stripe.commands {
			c := &stripe.commands[id]
			zero(&c.nanos, &c.rejected, &c.failed)
			for bucket := range c.latency {
				zero(&c.latency[bucket])
			}
		}
	}
}

func zero(counters ...*atomic.Int64) {
	for _, counter := range counters {
		counter.Store(0)
	}
}

func (s *Stats) replyError(reply *resp.Writer, err error) {
	text := plugins.ErrorText(err)
	reply.Error(text)
	code, _, spaced := strings.Cut(text[:min(len(text), 32)], " ")
	if !spaced {
		code = "ERR"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.errorReplies++
	if s.errors == nil {
		s.errors = map[string]int64{}
	}
	if _, known := s.errors[code]; known || len(s.errors) < maxErrorCodes {
		s.errors[strings.Clone(code)]++
	}
}

// tally is a runner's counts that have not reached its stripe yet.
type tally struct {
	stripe                         *stripe
	hits, misses, expired, changes int64

	// A run of calls of one command in one latency bucket, as pipelines make.
	id, bucket   int
	calls, nanos int64
}

func (t *tally) command(id int, took time.Duration) {
	bucket := min(bits.Len64(uint64(took)>>10), LatencyBuckets-1)
	if id != t.id || bucket != t.bucket {
		t.flushRun()
		t.id, t.bucket = id, bucket
	}
	t.calls++
	t.nanos += int64(took)
}

func (t *tally) flushRun() {
	c := &t.stripe.commands[t.id]
	transfer(&t.calls, &c.latency[t.bucket])
	transfer(&t.nanos, &c.nanos)
}

func (t *tally) flush() {
	t.flushRun()
	transfer(&t.hits, &t.stripe.hits)
	transfer(&t.misses, &t.stripe.misses)
	transfer(&t.expired, &t.stripe.expired)
	transfer(&t.changes, &t.stripe.changes)
}

func transfer(from *int64, to *atomic.Int64) {
	if *from != 0 {
		to.Add(*from)
		*from = 0
	}
}
