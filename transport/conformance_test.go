package transport_test

import (
	"bytes"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/transport"
)

var classes = []transport.Class{transport.Control, transport.Bulk}

func TestFramesArriveWholeAndInOrder(t *testing.T) {
	sizes := []int{12, 2256, 64 << 10, 64<<10 + 1, 2<<20 + 7, 13, 2256}
	everywhere(t, func(w *world) {
		_, _, out, in := w.pair(transport.Options{})
		for _, ends := range [][2]*end{{in, out}, {out, in}} {
			from, to := ends[0], ends[1]
			assert.Equal(w, loopback, from.LocalIP())
			assert.Equal(w, loopback, from.RemoteIP())
			for _, class := range classes {
				for i, size := range sizes {
					from.Send(frame(i, size), class)
				}
				for i, size := range sizes {
					require.True(w, bytes.Equal(frame(i, size), receive(w.T, to.frames)), "frame %d", i)
				}
			}
			w.eventually(func() bool { return from.Queued() == 0 })
		}
	})
}

func TestFramesSentWhileDiallingWait(t *testing.T) {
	everywhere(t, func(w *world) {
		a, b := w.node(transport.Options{}), w.node(transport.Options{})
		out := a.dial(b.addr)
		out.Send(frame(1, 12), transport.Control)
		out.Send(frame(2, 12), transport.Bulk)
		in := receive(w.T, b.ups)
		assert.ElementsMatch(w, []int{1, 2}, []int{in.next(), in.next()})
	})
}

func TestEitherEndCloses(t *testing.T) {
	everywhere(t, func(w *world) {
		a, b, out, in := w.pair(transport.Options{})
		out.Close()
		assert.ErrorIs(w, out.down(), transport.ErrClosed)
		assert.NotErrorIs(w, in.down(), transport.ErrClosed)
		out.Send(frame(1, 12), transport.Control)
		assert.Zero(w, out.Queued())

		out, in = a.connect(b)
		in.Close()
		assert.ErrorIs(w, in.down(), transport.ErrClosed)
		assert.NotErrorIs(w, out.down(), transport.ErrClosed)
	})
}

func TestClosedTransport(t *testing.T) {
	everywhere(t, func(w *world) {
		a, b, out, in := w.pair(transport.Options{})
		back, _ := b.connect(a)
		b.Close()
		for _, e := range []*end{in, back} {
			require.True(w, happened(e.closed), "Close waits for Down")
			assert.ErrorIs(w, e.err, transport.ErrClosed)
		}
		assert.NotErrorIs(w, out.down(), transport.ErrClosed)
		assert.ErrorIs(w, b.dial(a.addr).down(), transport.ErrClosed)
		assert.ErrorIs(w, b.Listen([]string{b.addr}, b.recorder), transport.ErrClosed)

		refused := a.dial(b.addr)
		assert.ErrorIs(w, refused.down(), transport.ErrRefused)
		assert.False(w, happened(refused.up))
	})
}

func TestCloseAmidHandshakes(t *testing.T) {
	everywhere(t, func(w *world) {
		a, b := w.node(transport.Options{}), w.node(transport.Options{})
		var ends []*end
		for range 8 {
			for _, e := range []*end{a.dial(b.addr), b.dial(a.addr)} {
				e.Send(frame(1, 12), transport.Bulk)
				ends = append(ends, e)
			}
		}
		receive(w.T, a.ups)
		var closing sync.WaitGroup
		closing.Go(a.Close)
		closing.Go(b.Close)
		closing.Wait()
		for _, e := range ends {
			assert.True(w, happened(e.closed))
		}
	})
}

func TestListenKeepsAllAddressesOrNone(t *testing.T) {
	everywhere(t, func(w *world) {
		taken, vacated := w.node(transport.Options{}), w.node(transport.Options{})
		vacated.Close()
		late := w.transport(vacated.addr, transport.Options{})
		require.ErrorContains(w, late.Listen([]string{vacated.addr, taken.addr}, vacated.recorder), taken.addr)
		require.NoError(w, late.Listen([]string{vacated.addr}, vacated.recorder))
		out, in := taken.connect(vacated)
		out.reaches(in)
	})
}

func TestGarbageClosesOnlyItsLink(t *testing.T) {
	everywhere(t, func(w *world) {
		a, b, healthy, healthyIn := w.pair(transport.Options{MaxFrame: 100})
		for _, garbage := range [][]byte{[]byte("GET / HTTP/1.1\r\n"), []byte("RCmb\x00\x00\x00\x07"), frame(1, 101)} {
			out, in := a.connect(b)
			out.Send(garbage, transport.Control)
			assert.ErrorIs(w, in.down(), transport.ErrGarbage)
			assert.Error(w, out.down())
			assert.Empty(w, in.frames)
		}
		healthy.reaches(healthyIn)
	})
}

// flood sends until the link pushes back or is down, and returns the count.
func flood(e *end, until int64) (sent int) {
	for ; e.Queued() <= until && !happened(e.closed); sent++ {
		e.Send(frame(sent, 128<<10), transport.Bulk)
	}
	return sent
}

func TestSenderThatWaitsLosesNothing(t *testing.T) {
	everywhere(t, func(w *world) {
		const queue = 2 << 20
		_, _, out, in := w.pair(transport.Options{QueueLimit: limit(queue)})
		sent := 0
		for sent < 80 {
			w.eventually(func() bool { return out.Queued() <= queue/2 })
			for ; out.Queued() <= queue/2 && sent < 80; sent++ {
				out.Send(frame(sent, 100<<10), transport.Bulk)
			}
		}
		for i := range sent {
			require.Equal(w, i, in.next())
		}
	})
}

func TestStuckHandlerOverflowsOnlyItsLink(t *testing.T) {
	everywhere(t, func(w *world) {
		a, b, out, in := w.pair(transport.Options{QueueLimit: limit(1 << 20)})
		healthy, healthyIn := a.connect(b)
		in.block()
		flood(out, 1<<30)
		assert.ErrorIs(w, out.down(), transport.ErrOverflow)
		healthy.reaches(healthyIn)
	})
}

func TestEmptyQueueTakesAnyFrame(t *testing.T) {
	everywhere(t, func(w *world) {
		_, _, out, in := w.pair(transport.Options{QueueLimit: limit(100)})
		out.Send(frame(1, 5000), transport.Bulk)
		assert.Equal(w, 1, in.next())
	})
}

func TestControlOvertakesBulk(t *testing.T) {
	on(t, func(w *world) {
		_, _, out, in := w.pair(transport.Options{})
		release := in.block()
		const bulk, urgent = 200, 1 << 20
		big := frame(0, 128<<10)
		for range bulk {
			out.Send(big, transport.Bulk)
		}
		out.Send(frame(urgent, 12), transport.Control)
		if w.kind == "nats" {
			require.Equal(w, urgent, in.next(), "control has a lane of its own")
			return
		}
		release()
		ahead := 0
		for in.next() != urgent {
			ahead++
		}
		assert.Less(w, ahead, bulk)
	}, "tcp", "nats", "mem")
}

// A freezer stops reading from its connections, as a stopped process does.
type freezer struct {
	net.Listener
	sync.RWMutex
}

type freezable struct {
	net.Conn
	*freezer
}

func (f *freezer) Accept() (net.Conn, error) {
	conn, err := f.Listener.Accept()
	return freezable{conn, f}, err
}

func (c freezable) Close() error { return c.Conn.Close() }

func (c freezable) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.RLock()
	defer c.RUnlock()
	return n, err
}

func TestCloseDoesNotWaitForFrozenPeer(t *testing.T) {
	on(t, func(w *world) {
		f := &freezer{Listener: w.listener()}
		a, b := w.node(transport.Options{}), w.node(transport.Options{Listeners: []net.Listener{f}})
		out, in := a.connect(b)
		out.Send(frame(1, 12), transport.Bulk)
		in.next()
		f.Lock()
		defer f.Unlock()
		flood(out, 16<<20)
		go a.Close()
		assert.ErrorIs(w, out.down(), transport.ErrClosed)
	}, "tcp", "nats")
}

func TestSilentPeerMeetsTheDialTimeout(t *testing.T) {
	on(t, func(w *world) {
		a := w.node(transport.Options{DialTimeout: 20 * time.Millisecond, Secret: "s"})
		silent := w.listener()
		defer silent.Close()
		var timeout net.Error
		require.ErrorAs(w, a.dial(silent.Addr().String()).down(), &timeout)
		assert.True(w, timeout.Timeout())

		conn, err := net.Dial("tcp", a.addr)
		require.NoError(w, err)
		defer conn.Close()
		require.NoError(w, conn.SetDeadline(time.Now().Add(patience)))
		_, err = conn.Read(make([]byte, 1))
		assert.EqualError(w, err, "EOF")
	}, "tcp", "nats")
}

func TestPeerOnTheOtherTransport(t *testing.T) {
	for _, secret := range []string{"", "shared"} {
		log := newLog()
		tcp := (&world{T: t, kind: "tcp"}).node(transport.Options{Secret: secret})
		nats := (&world{T: t, kind: "nats"}).node(transport.Options{Secret: secret, Logger: log.logger})

		assert.ErrorIs(t, nats.dial(tcp.addr).down(), transport.ErrWrongTransport)
		assert.ErrorIs(t, receive(t, tcp.ups).down(), transport.ErrWrongTransport)
		assert.Contains(t, receive(t, log.lines), "cannot open a bus link")

		out := tcp.dial(nats.addr)
		out.Send(frame(1, 2256), transport.Control)
		assert.ErrorIs(t, out.down(), transport.ErrWrongTransport)
		assert.Contains(t, receive(t, log.lines), "it uses tcp and this node uses nats")
	}
}
