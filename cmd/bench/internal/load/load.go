// Package load is the benchmark's client. One goroutine drives all connections
// with one write and one read a batch, allocates nothing for a request, and
// checks every reply, so that the server tires first.
package load

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sys/unix"
)

// stallLimit is how long a server may answer nothing before a run fails.
const stallLimit = 30 * time.Second

// mostSwept is the most connections for which failed reads cost less than polling.
const mostSwept = 64

// Work is what to send. It ends at Duration or Count, whichever is set and first.
type Work struct {
	Op
	Keys     int  // keys are numbered from zero up to this
	InOrder  bool // take keys in turn, not at random
	Pipeline int  // requests in one batch
	Duration time.Duration
	Count    int
	// Spin keeps the client from sleeping, where it has a core to itself. Waking
	// it would cost the server more than many commands do.
	Spin bool

	// Rate, if set, sends this many requests a second whether or not earlier
	// ones were answered, and times each from the moment when it was due.
	Rate float64
}

// Result is what a run achieved.
type Result struct {
	Ops       int
	Elapsed   time.Duration
	Latencies []time.Duration // only with a Rate
}

// PerSecond is the run's throughput.
func (r Result) PerSecond() float64 { return float64(r.Ops) / r.Elapsed.Seconds() }

// Client is connections to one server. After an error it can only be closed.
type Client struct {
	conns []*conn
	polls []unix.PollFd
}

// Dial opens n connections.
func Dial(addr string, n int) (*Client, error) {
	c := &Client{}
	for range n {
		conn, err := dial(addr)
		if err != nil {
			c.Close()
			return nil, err
		}
		c.conns = append(c.conns, conn)
		c.polls = append(c.polls, unix.PollFd{Fd: int32(conn.fd), Events: unix.POLLIN})
	}
	return c, nil
}

// Close closes the connections.
func (c *Client) Close() {
	for _, conn := range c.conns {
		unix.Close(conn.fd)
	}
}

type run struct {
	*Client
	Work
	result Result
	start  time.Time
	now    time.Duration
	heard  time.Duration // when the last reply came
	sent   int
}

// Run does the work and waits for its last reply.
func (c *Client) Run(ctx context.Context, w Work) (Result, error) {
	r := &run{Client: c, Work: w}
	r.result.Latencies = make([]time.Duration, 0, int(w.Rate*w.Duration.Seconds())+1)
	r.start = time.Now()
	for i := range c.conns {
		if err := r.refill(i); err != nil {
			return Result{}, err
		}
	}
	for r.wantsMore() || r.result.Ops < r.sent {
		if err := errors.Join(context.Cause(ctx), r.sendDue(), r.poll()); err != nil {
			return Result{}, err
		}
		if r.now-r.heard > stallLimit {
			return Result{}, fmt.Errorf("no reply for %s", stallLimit)
		}
	}
	r.result.Elapsed = time.Since(r.start)
	return r.result, nil
}

func (r *run) wantsMore() bool {
	return (r.Duration == 0 || r.now < r.Duration) && (r.Count == 0 || r.sent < r.Count)
}

func (r *run) enqueue(c *conn, due time.Duration) {
	key := r.sent % r.Keys
	if !r.InOrder {
		key = rand.IntN(r.Keys)
	}
	req := request{newNumber(key), due}
	c.out = r.request.appendTo(c.out, &req.key)
	c.inFlight = append(c.inFlight, req)
	r.sent++
}

// refill gives a connection its next batch once the last is answered.
func (r *run) refill(i int) error {
	c := r.conns[i]
	if c.answered == len(c.inFlight) {
		c.inFlight, c.answered = c.inFlight[:0], 0
		for r.Rate == 0 && len(c.inFlight) < r.Pipeline && r.wantsMore() {
			r.enqueue(c, 0)
		}
	}
	return r.flush(i)
}

func (r *run) flush(i int) error {
	err := r.conns[i].flush()
	r.polls[i].Events = r.conns[i].events()
	return err
}

// sendDue sends at most one request on each connection, so that replies are
// still read in time when the client has fallen behind.
func (r *run) sendDue() error {
	for n := 0; r.Rate > 0 && n < len(r.conns) && r.wantsMore(); n++ {
		due := time.Duration(float64(r.sent) / r.Rate * float64(time.Second))
		if due > r.now {
			break
		}
		i := r.sent % len(r.conns)
		r.enqueue(r.conns[i], due)
		if err := r.flush(i); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) poll() error {
	if r.Spin && r.Rate == 0 && len(r.conns) <= mostSwept {
		return r.sweep()
	}
	timeoutMillis := 100
	if r.Spin || r.Rate > 0 {
		timeoutMillis = 0 // with a rate, a sleep would be far longer than the gap between requests
	}
	ready, err := unix.Poll(r.polls, timeoutMillis)
	r.now = time.Since(r.start)
	if err != nil {
		return unlessTransient(err)
	}
	for i := 0; ready > 0; i++ {
		if r.polls[i].Revents == 0 {
			continue
		}
		ready--
		if r.polls[i].Revents != unix.POLLOUT {
			if err := r.receive(r.conns[i]); err != nil {
				return err
			}
		}
		if err := r.refill(i); err != nil {
			return err
		}
	}
	return nil
}

// sweep reads every connection without asking which are ready. When the client is the limit, all are.
func (r *run) sweep() error {
	r.now = time.Since(r.start)
	for i, c := range r.conns {
		if err := r.receive(c); err != nil {
			return err
		}
		if err := r.refill(i); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) receive(c *conn) error {
	had := len(c.in)
	if err := c.fill(); err != nil {
		return fmt.Errorf("reading replies: %w", err)
	}
	if len(c.in) == had {
		return nil
	}
	r.heard = r.now
	unread := c.in
	for len(unread) > 0 {
		if c.answered == len(c.inFlight) {
			return fmt.Errorf("a reply without a request: %.100q", unread)
		}
		req := &c.inFlight[c.answered]
		n, err := r.check(unread, &req.key)
		if err != nil {
			return err
		}
		if n == 0 {
			break
		}
		if r.Rate > 0 {
			r.result.Latencies = append(r.result.Latencies, time.Since(r.start)-req.due)
		}
		unread = unread[n:]
		c.answered++
		r.result.Ops++
	}
	if len(unread) < len(c.in) {
		c.in = append(c.in[:0], unread...)
	}
	return nil
}
