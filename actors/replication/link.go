package replication

import (
	"bufio"
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/cluster"
)

const (
	firstRetry = 5 * time.Millisecond
	lastRetry  = 500 * time.Millisecond
	// A sync that fails for its content will fail again, and each try costs the master a snapshot.
	lastCostlyRetry = 30 * time.Second

	readBuffer = 256 << 10
)

// linkState is named as ROLE names it.
type linkState string

const (
	linkConnecting linkState = "connecting"
	linkHandshake  linkState = "handshake"
	linkSyncing    linkState = "sync"
	linkUp         linkState = "connected"
)

// link is a replica's connection to one master, rebuilt until it is cancelled.
type link struct {
	replication *Replication
	addr        string
	cancel      context.CancelCauseFunc
	done        chan struct{}
	// ackDue asks for an acknowledgement now.
	ackDue chan struct{}

	current atomic.Pointer[linkState]
	heard   atomic.Pointer[time.Time]
	// received counts the bytes of the present connection.
	received atomic.Int64

	conn net.Conn
	in   *bufio.Reader
}

// dataError is a snapshot or a stream that this node cannot take.
type dataError struct{ error }

func (r *Replication) follow(master *cluster.Node) {
	if master == nil {
		return
	}
	ctx, cancel := context.WithCancelCause(r.life)
	l := &link{replication: r, addr: r.MasterAddr(master), cancel: cancel, done: make(chan struct{}), ackDue: make(chan struct{}, 1)}
	l.current.Store(new(linkConnecting))
	l.heard.Store(new(time.Now()))
	r.mu.Lock()
	r.link = l
	r.mu.Unlock()
	r.Logger.Info("following a master", "master", master.ID, "addr", l.addr)
	r.running.Go(func() {
		defer close(l.done)
		l.run(ctx)
	})
}

// unfollow returns once the master's stream is no longer applied, which is between two of its transactions.
func (r *Replication) unfollow() {
	if r.link == nil {
		return
	}
	r.link.cancel(errRoleChanged)
	<-r.link.done
	r.mu.Lock()
	defer r.mu.Unlock()
	r.link = nil
}

// Acknowledge has a replica report its offsets to its master now, as after a sync to disk.
func (r *Replication) Acknowledge() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.link != nil {
		r.link.acknowledge()
	}
}

func (l *link) acknowledge() {
	select {
	case l.ackDue <- struct{}{}:
	default:
	}
}

func (l *link) state() linkState { return *l.current.Load() }

func (l *link) silence() time.Duration { return time.Since(*l.heard.Load()) }

func (l *link) run(ctx context.Context) {
	var lastError string
	for pause := firstRetry; ; pause *= 2 {
		began := time.Now()
		err := l.connect(ctx)
		wasUp := l.state() == linkUp
		l.goDown()
		if ctx.Err() != nil {
			return
		}
		if wasUp || err.Error() != lastError {
			l.replication.Logger.Warn("the link to the master is down", "addr", l.addr, "reason", err)
		}
		lastError = err.Error()
		_, costly := errors.AsType[dataError](err)
		switch {
		case costly && time.Since(began) < 10*lastCostlyRetry:
			pause = min(max(pause, lastRetry), lastCostlyRetry)
		case wasUp:
			pause = firstRetry
		default:
			pause = min(pause, lastRetry)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

func (l *link) connect(ctx context.Context) error {
	r := l.replication
	dialCtx, cancel := context.WithTimeout(ctx, min(r.settings.timeout(), 5*time.Second))
	defer cancel()
	conn, err := r.Dial(dialCtx, l.addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	l.conn, l.in = conn, bufio.NewReaderSize(l, readBuffer)
	l.received.Store(0)
	l.current.Store(new(linkHandshake))
	if err := l.greet(); err != nil {
		return err
	}
	if err := l.synchronize(ctx); err != nil {
		return err
	}
	defer r.ListMaster(conn)()
	l.goUp(ctx)
	return l.applyStream(ctx)
}

func (l *link) goUp(ctx context.Context) {
	r := l.replication
	r.mu.Lock()
	// A link that has been cancelled speaks for a master that is no longer this node's.
	r.standing = standing{whole: ctx.Err() == nil}
	l.current.Store(new(linkUp))
	r.mu.Unlock()
	_ = r.reviewRefusals()
}

func (l *link) goDown() {
	r := l.replication
	r.mu.Lock()
	if l.state() == linkUp {
		r.standing.downSince = time.Now().Add(-r.linkDown())
	}
	l.current.Store(new(linkConnecting))
	r.mu.Unlock()
	_ = r.reviewRefusals()
}

// Read reads from the master, and fails if it is silent for repl-timeout.
func (l *link) Read(buf []byte) (int, error) {
	_ = l.conn.SetReadDeadline(time.Now().Add(l.replication.settings.timeout()))
	n, err := l.conn.Read(buf)
	if n > 0 {
		l.heard.Store(new(time.Now()))
		l.received.Add(int64(n))
		l.replication.counters.bytesIn.Add(int64(n))
	}
	return n, err
}

func (l *link) write(data []byte) error {
	_ = l.conn.SetWriteDeadline(time.Now().Add(l.replication.settings.timeout()))
	_, err := l.conn.Write(data)
	return err
}
