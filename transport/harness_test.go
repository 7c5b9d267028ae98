package transport_test

import (
	"encoding/binary"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/membus"
	"github.com/troupekv/troupe/transport/natsbus"
	"github.com/troupekv/troupe/transport/tcpbus"
)

const patience = 20 * time.Second

var loopback = netip.MustParseAddr("127.0.0.1")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A world is one test's network, on one kind of transport.
type world struct {
	*testing.T
	kind   string
	memory membus.Network
	faults *membus.Faults // if set, it wraps every transport
	ports  int
}

// everywhere runs a test on each transport, bare and under the fault wrapper.
func everywhere(t *testing.T, test func(*world)) {
	on(t, test, "tcp", "nats", "mem")
	t.Run("wrapped", func(t *testing.T) { withFaults(t, test) })
}

func on(t *testing.T, test func(*world), kinds ...string) {
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) { test(&world{T: t, kind: kind}) })
	}
}

func withFaults(t *testing.T, test func(*world)) {
	on(t, func(w *world) {
		w.faults = membus.NewFaults(1)
		test(w)
	}, "tcp", "nats", "mem")
}

type node struct {
	transport.Transport
	*recorder
	addr string
}

// node starts a listening transport.
func (w *world) node(opts transport.Options) *node {
	w.ports++
	n := &node{recorder: newRecorder(w.T), addr: "127.0.0.1:" + strconv.Itoa(w.ports)}
	if w.kind != "mem" {
		if opts.Listeners == nil {
			opts.Listeners = []net.Listener{w.listener()}
		}
		n.addr = opts.Listeners[0].Addr().String()
	}
	n.Transport = w.transport(n.addr, opts)
	require.NoError(w, n.Listen([]string{n.addr}, n.recorder))
	return n
}

func (w *world) listener() net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(w, err)
	return l
}

func (w *world) transport(addr string, opts transport.Options) transport.Transport {
	t := map[string]func(transport.Options) transport.Transport{
		"tcp": tcpbus.New, "nats": natsbus.New, "mem": w.memory.New,
	}[w.kind](opts)
	if w.faults != nil {
		t = w.faults.Wrap(addr, t, opts)
	}
	w.Cleanup(t.Close)
	return t
}

// pair returns two nodes and both ends of a link from the first to the second.
func (w *world) pair(opts transport.Options) (a, b *node, out, in *end) {
	a, b = w.node(opts), w.node(opts)
	out, in = a.connect(b)
	return a, b, out, in
}

func (n *node) dial(addr string) *end { return n.end(n.Dial(addr, n.recorder)) }

func (n *node) connect(peer *node) (out, in *end) {
	out = n.dial(peer.addr)
	receive(n.t, out.up)
	require.Same(n.t, out, receive(n.t, n.ups))
	return out, receive(n.t, peer.ups)
}

// A recorder is a handler that checks the order of each link's events.
type recorder struct {
	t    *testing.T
	ups  chan *end
	mu   sync.Mutex
	ends map[transport.Link]*end
}

// An end is a link and what its handler was told.
type end struct {
	transport.Link
	t          *testing.T
	up, closed chan struct{}
	frames     chan []byte
	gate       sync.RWMutex // held to block the handler on frames above 1 KiB
	calls      atomic.Int32
	err        error
}

func newRecorder(t *testing.T) *recorder {
	return &recorder{t: t, ups: make(chan *end, 100), ends: map[transport.Link]*end{}}
}

func (r *recorder) end(l transport.Link) *end {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ends[l] == nil {
		r.ends[l] = &end{Link: l, t: r.t, up: make(chan struct{}), closed: make(chan struct{}), frames: make(chan []byte, 4096)}
	}
	return r.ends[l]
}

func (r *recorder) Up(l transport.Link) {
	e := r.end(l)
	assert.False(r.t, happened(e.closed), "Up after Down")
	close(e.up)
	r.ups <- e
}

func (r *recorder) Frame(l transport.Link, frame []byte) {
	e := r.end(l)
	e.calls.Add(1)
	defer e.calls.Add(-1)
	assert.True(r.t, happened(e.up) && !happened(e.closed), "Frame outside Up and Down")
	if len(frame) > 1<<10 {
		e.gate.RLock()
		defer e.gate.RUnlock()
	}
	e.frames <- frame
}

func (r *recorder) Down(l transport.Link, err error) {
	e := r.end(l)
	assert.Zero(r.t, e.calls.Load(), "Down during Frame")
	assert.Error(r.t, err)
	e.err = err
	close(e.closed)
}

// next returns the number in the next frame.
func (e *end) next() int { return int(binary.BigEndian.Uint32(receive(e.t, e.frames)[8:])) }

func (e *end) down() error {
	receive(e.t, e.closed)
	return e.err
}

// block holds up the handler on large frames until the result is called.
func (e *end) block() (release func()) {
	e.gate.Lock()
	release = sync.OnceFunc(e.gate.Unlock)
	e.t.Cleanup(release)
	return release
}

// reaches checks that a new frame is the next thing to arrive at the peer.
func (e *end) reaches(peer *end) {
	e.t.Helper()
	e.Send(frame(777, 12), transport.Control)
	require.Equal(e.t, 777, peer.next())
}

func frame(number, size int) []byte {
	f := make([]byte, size)
	copy(f, "RCmb")
	binary.BigEndian.PutUint32(f[4:], uint32(size))
	binary.BigEndian.PutUint32(f[8:], uint32(number))
	for i := 12; i < size; i += 251 {
		f[i] = byte(i + number)
	}
	return f
}

func receive[T any](t *testing.T, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		require.FailNow(t, "timed out")
	}
	return v
}

func happened(event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	default:
		return false
	}
}

func (w *world) eventually(condition func() bool) {
	w.Helper()
	require.Eventually(w, condition, patience, time.Millisecond)
}

func limit(bytes int64) func() int64 { return func() int64 { return bytes } }
