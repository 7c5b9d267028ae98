package natsbus

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/troupekv/troupe/transport"
)

const (
	// window is the most that a lane has sent and its peer has not yet read.
	// It keeps every buffer inside NATS far from the size at which NATS drops.
	window = 2 << 20
	// grantBytes is how much a reader consumes before it returns the credit.
	grantBytes = window / 4
	// chunkBytes is the largest NATS message. Longer frames span several.
	chunkBytes = 256 << 10
	// patience stands in for NATS's own timeouts. The dial timeout and the
	// cluster's failure detector decide when a peer is too slow.
	patience = time.Hour
)

// The last token of a lane's subjects.
const (
	subjectData     = "data"
	subjectCredit   = "credit"
	subjectWantBulk = "bulk"
)

// A lane is an ordered, flow-controlled byte stream between two NATS clients.
// It takes one reader and one writer at a time.
type lane struct {
	conn          net.Conn
	client        *nats.Conn
	inbox, outbox string
	ctx           context.Context
	fail          context.CancelCauseFunc

	readable, writable, bulkWanted chan struct{}

	mu       sync.Mutex
	chunks   [][]byte
	unread   int
	credit   int
	consumed int // since the last grant
}

// openLane takes over conn, which leads to a NATS server, as one end of a lane.
func openLane(conn net.Conn, h hello, e end) (*lane, error) {
	ln := &lane{
		conn: conn, inbox: h.inbox(e), outbox: h.inbox(e.other()),
		readable: make(chan struct{}, 1), writable: make(chan struct{}, 1), bulkWanted: make(chan struct{}, 1),
	}
	ln.ctx, ln.fail = context.WithCancelCause(context.Background())
	if err := ln.subscribe(h, e); err != nil {
		ln.close()
		return nil, fmt.Errorf("NATS handshake: %w", err)
	}
	return ln, nil
}

func (ln *lane) subscribe(h hello, e end) (err error) {
	ln.client, err = nats.Connect("",
		nats.InProcessServer(connected{ln.conn}),
		nats.Token(h.token),
		nats.NoReconnect(), // or stale frames would arrive seconds late
		nats.Timeout(patience),
		nats.FlusherTimeout(0),
		nats.ClosedHandler(func(c *nats.Conn) { ln.fail(cmp.Or(c.LastError(), io.EOF)) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { ln.fail(err) }),
	)
	if err != nil {
		return err
	}
	if _, err := ln.client.Subscribe(ln.inbox+"*", ln.receive); err != nil {
		return err
	}
	if e == acceptor {
		return nil // its first credit is the sign that the dialler has subscribed
	}
	ln.addCredit(window)
	return ln.grant(window)
}

// connected hands nats.go a connection that is already open, and keeps it from
// replacing the dial timeout with its own.
type connected struct{ net.Conn }

func (c connected) InProcessConn() (net.Conn, error) { return c, nil }

func (connected) SetDeadline(time.Time) error { return nil }

// close closes the connection first: the client would wait to flush to a frozen peer.
func (ln *lane) close() {
	ln.fail(transport.ErrClosed)
	ln.conn.Close()
	if ln.client != nil {
		ln.client.Close()
	}
}

func (ln *lane) err() error { return context.Cause(ln.ctx) }

// receive never blocks, so credit keeps flowing while the reader is held up.
func (ln *lane) receive(m *nats.Msg) {
	switch kind := strings.TrimPrefix(m.Subject, ln.inbox); {
	case kind == subjectData:
		ln.addChunk(m.Data)
	case kind == subjectCredit && len(m.Data) == 4:
		ln.addCredit(int(binary.BigEndian.Uint32(m.Data)))
	case kind == subjectWantBulk:
		ln.wantBulk()
	default:
		ln.fail(fmt.Errorf("%w: an unknown NATS message", transport.ErrGarbage))
	}
}

func (ln *lane) wantBulk() { signal(ln.bulkWanted) }

func (ln *lane) addChunk(chunk []byte) {
	ln.mu.Lock()
	defer ln.mu.Unlock()
	if ln.unread += len(chunk); ln.unread > window {
		ln.fail(fmt.Errorf("%w: the peer sent beyond its credit", transport.ErrGarbage))
	} else if len(chunk) > 0 {
		ln.chunks = append(ln.chunks, chunk)
		signal(ln.readable)
	}
}

func (ln *lane) addCredit(n int) {
	ln.mu.Lock()
	defer ln.mu.Unlock()
	ln.credit = min(window, ln.credit+n)
	signal(ln.writable)
}

func (ln *lane) Read(p []byte) (int, error) {
	for {
		n, earned := ln.takeBytes(p)
		if earned > 0 {
			return n, ln.grant(earned)
		}
		if n > 0 || len(p) == 0 {
			return n, nil
		}
		if err := ln.await(ln.readable); err != nil {
			return 0, err
		}
	}
}

// takeBytes also returns the credit that is now due to the peer.
func (ln *lane) takeBytes(p []byte) (n, earned int) {
	ln.mu.Lock()
	defer ln.mu.Unlock()
	if len(ln.chunks) == 0 {
		return 0, 0
	}
	n = copy(p, ln.chunks[0])
	if ln.chunks[0] = ln.chunks[0][n:]; len(ln.chunks[0]) == 0 {
		ln.chunks[0], ln.chunks = nil, ln.chunks[1:]
	}
	ln.unread -= n
	if ln.consumed += n; ln.consumed >= grantBytes {
		earned, ln.consumed = ln.consumed, 0
	}
	return n, earned
}

func (ln *lane) Write(p []byte) (written int, err error) {
	for written < len(p) {
		n, err := ln.awaitCredit(min(len(p)-written, chunkBytes))
		if err == nil {
			err = ln.publish(subjectData, p[written:written+n])
		}
		if err != nil {
			return written, err
		}
		written += n
	}
	return written, nil
}

// awaitCredit waits until there is credit, and spends up to most of it.
func (ln *lane) awaitCredit(most int) (int, error) {
	for {
		ln.mu.Lock()
		credit := ln.credit
		spent := min(credit, most)
		ln.credit -= spent
		ln.mu.Unlock()
		if credit > 0 {
			return spent, nil
		}
		if err := ln.await(ln.writable); err != nil {
			return 0, err
		}
	}
}

func (ln *lane) grant(n int) error {
	return ln.publish(subjectCredit, binary.BigEndian.AppendUint32(nil, uint32(n)))
}

func (ln *lane) publish(kind string, data []byte) error {
	return ln.client.Publish(ln.outbox+kind, data)
}

func (ln *lane) await(event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ln.ctx.Done():
		return ln.err()
	}
}

func signal(event chan<- struct{}) {
	select {
	case event <- struct{}{}:
	default:
	}
}
