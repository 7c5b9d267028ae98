package replication

import (
	"bufio"
	"context"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/workers"
)

const (
	firstRetry = 5 * time.Millisecond
	lastRetry  = 500 * time.Millisecond

	// A master that is not yet ready will soon hold replies for this replica.
	lastEagerRetry = 50 * time.Millisecond

	readBuffer = 256 << 10
)

var errNewKey = errors.New("the bus has brought the master's link key")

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
	replication  *Replication
	master, addr string
	cancel       context.CancelCauseFunc
	done         chan struct{}
	// restart ends the present connection, or the pause after it. It is guarded by the replication's lock.
	restart context.CancelCauseFunc

	current atomic.Pointer[linkState]
	// fault is why the link last went down, until it is up again.
	fault atomic.Pointer[string]
	// heard is when the master was last heard, as the time since born.
	born  time.Time
	heard atomic.Int64
	// received counts the bytes of the present connection.
	received atomic.Int64

	conn             net.Conn
	in               *bufio.Reader
	reading, writing deadline
	// broken tells that a read of the present connection has failed.
	broken bool
	// stuck is why this node cannot apply the stream's next command, so that resuming is of no use.
	stuck   error
	upSince time.Time
}

func (r *Replication) follow(master *cluster.Node) {
	if master == nil {
		return
	}
	ctx, cancel := context.WithCancelCause(r.Workers.Context())
	l := &link{replication: r, master: master.ID, addr: r.MasterAddr(master), cancel: cancel, done: make(chan struct{}), born: time.Now()}
	l.current.Store(new(linkConnecting))
	r.mu.Lock()
	r.link = l
	r.mu.Unlock()
	r.Logger.Info("following a master", "master", master.ID, "addr", l.addr)
	r.Workers.Go("link", func() {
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

// linkIsUp needs the lock.
func (r *Replication) linkIsUp() bool { return r.link != nil && r.link.state() == linkUp }

func (l *link) state() linkState { return *l.current.Load() }

func (l *link) silence() time.Duration { return time.Since(l.born) - time.Duration(l.heard.Load()) }

func (l *link) run(ctx context.Context) {
	r := l.replication
	var pauses setbacks
	for pause := firstRetry; ctx.Err() == nil; pause *= 2 {
		attempt, restart := context.WithCancelCause(ctx)
		r.mu.Lock()
		l.restart = restart
		r.mu.Unlock()
		err := l.connect(ctx, attempt)
		r.answerFailover(err)
		wasUp := l.state() == linkUp
		// The bus gives master and replica their key at about the same time, but not at once.
		keyPending := errors.Is(err, errUnheard) || errors.Is(err, errWrongProof)
		news := attempt.Err() == nil && (!keyPending || pause > lastEagerRetry) && l.noteFault(err)
		l.goDown()
		if wasUp && time.Since(l.upSince) >= forgetSetbacks {
			pauses = setbacks{}
		}
		_, setback := errors.AsType[dataError](err)
		switch {
		case setback:
			pause = pauses.next()
			r.Logger.Error("this replica cannot take what its master sends, and will ask for a full sync",
				"addr", l.addr, "reason", err, "in", pause)
		case wasUp:
			pause = firstRetry
		case keyPending || refusedWith(err, "NOMASTERLINK", "LOADING"):
			pause = min(pause, lastEagerRetry)
		default:
			pause = min(pause, lastRetry)
		}
		if news && !setback {
			r.Logger.Warn("the link to the master is down", "addr", l.addr, "reason", err)
		}
		if !workers.Sleep(attempt, pause) {
			pause = firstRetry
		}
		restart(nil)
	}
}

// noteFault keeps err as one line for INFO, and reports whether it differs from the last.
func (l *link) noteFault(err error) bool {
	line := strings.Join(strings.Fields(err.Error()), " ")
	last := l.fault.Swap(&line)
	return last == nil || *last != line
}

// keyOf returns the key with which a master proves itself, which is zero for a Foreign one.
func keyOf(master *cluster.Node) (key cluster.LinkKey, heard bool) {
	if master == nil || master.Is(cluster.Foreign) {
		return key, master != nil
	}
	return master.LinkKey, master.LinkKey != key
}

// connect serves one connection, which ends with attempt. The link ends with ctx.
func (l *link) connect(ctx, attempt context.Context) error {
	r := l.replication
	key, heard := keyOf(r.Data.View().Node(l.master))
	if !heard {
		return errUnheard
	}
	dialCtx, cancel := context.WithTimeout(attempt, min(r.settings.timeout(), 5*time.Second))
	defer cancel()
	conn, err := r.Dial(dialCtx, l.addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(attempt, func() { conn.Close() })()
	l.attach(conn)
	l.current.Store(new(linkHandshake))
	if err := l.identify(key); err != nil {
		return err
	}
	if err := l.greet(); err != nil {
		return err
	}
	if err := l.synchronize(attempt); err != nil {
		return l.blameSync(attempt, err, key == cluster.LinkKey{})
	}
	defer r.ListMaster(conn)()
	l.goUp(ctx)
	return l.applyStream(attempt, &acknowledger{link: l, proved: key != cluster.LinkKey{}, ended: attempt.Err})
}

func (l *link) attach(conn net.Conn) {
	if l.conn = quick(conn); l.in == nil {
		l.in = bufio.NewReaderSize(l, readBuffer)
	}
	l.in.Reset(l)
	l.reading, l.writing = deadline{set: conn.SetReadDeadline}, deadline{set: conn.SetWriteDeadline}
	l.received.Store(0)
	l.broken = false
}

func (l *link) goUp(ctx context.Context) {
	r := l.replication
	l.stuck, l.upSince = nil, time.Now()
	l.fault.Store(nil)
	r.mu.Lock()
	// A link that has been cancelled speaks for a master that is no longer this node's.
	r.setWhole(ctx.Err() == nil, l.master)
	r.standing.downSince = time.Time{}
	l.current.Store(new(linkUp))
	r.mu.Unlock()
	r.reviewRefusals()
}

func (l *link) goDown() {
	r := l.replication
	r.mu.Lock()
	if l.state() == linkUp {
		r.standing.downSince = time.Now().Add(-r.linkDown())
	}
	l.current.Store(new(linkConnecting))
	r.mu.Unlock()
	r.reviewRefusals()
}

// Read reads from the master, and fails if it is silent for repl-timeout.
func (l *link) Read(buf []byte) (int, error) {
	l.reading.extend(l.replication.settings.timeout())
	n, err := l.conn.Read(buf)
	l.broken = err != nil
	if n > 0 {
		l.heard.Store(int64(time.Since(l.born)))
		l.received.Add(int64(n))
		l.replication.counters.bytesIn.Add(int64(n))
	}
	return n, err
}

func (l *link) write(data []byte) error {
	l.writing.extend(l.replication.settings.timeout())
	_, err := l.conn.Write(data)
	return err
}
