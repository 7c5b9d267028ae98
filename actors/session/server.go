package session

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/internal/data/mailbox"
	"github.com/troupekv/troupe/actors/internal/engine"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// Authenticator decides who a client is.
type Authenticator interface {
	// Welcome makes a new or reset session the default user's, authenticated if that needs no password.
	Welcome(*Session)
	// Authenticate switches a session to a user, or returns the error for the client.
	Authenticate(s *Session, user, password []byte) error
	// Open reports whether the default user needs no password.
	Open() bool
	HasUser(name string) bool
}

// Server accepts clients, and is the parent of their sessions.
type Server struct {
	// Authenticator may be replaced before Spawn.
	Authenticator Authenticator
	// WriteModules writes HELLO's list of modules. It must be set before Spawn.
	WriteModules func(*resp.Writer)

	engine      *engine.Engine
	log         hclog.Logger
	settings    settings
	mostClients int64
	workspaces  sync.Pool
	heldReplies sync.Pool
	started     time.Time
	mailbox     mailbox.Mailbox
	root        *actor.RootContext
	running     sync.WaitGroup
	done        chan struct{}
	pause       pause
	counters    counters
	// thawed is set while the server is frozen.
	thawed atomic.Pointer[chan struct{}]
	// Every release writes holdTimes, and every batch reads what is above.
	_         [64]byte
	holdTimes holdTimes
	couriers  couriers
	evicting  sync.Mutex
	// sessionProps spawns newest, so that all sessions share one. Sessions are never restarted.
	sessionProps *actor.Props
	newest       *Session

	mu        sync.Mutex
	sessions  map[int64]*Session
	listeners []net.Listener
	lastID    int64
	admitted  int64
	closed    bool
	// departed sums the traffic of the sessions that have closed.
	departed traffic
}

type counters struct {
	accepted, rejected, queryLimitKills, outputLimitKills, evicted atomic.Int64
}

// NewServer returns a server that has yet to be spawned.
func NewServer(e *engine.Engine, log hclog.Logger) *Server {
	return &Server{
		Authenticator: anyone{}, engine: e, log: log, settings: newSettings(),
		sessions: map[int64]*Session{}, done: make(chan struct{}),
		workspaces:  sync.Pool{New: func() any { return new(workspace) }},
		heldReplies: sync.Pool{New: func() any { return new(heldReplies) }}, started: time.Now(),
		couriers: couriers{most: runtime.GOMAXPROCS(0)},
	}
}

// Manifest declares the commands and keys that concern connections.
func (v *Server) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name:     "connections",
		Commands: slices.Concat(connectionCommands(), transactionCommands(), v.clientCommands()),
		Settings: v.settings.keys(v.checkMaxClients, v.evictClients),
		Info:     v.infoSections(),
		Metrics:  v.holdMetrics(),
	}
}

// MaxBulkLen is proto-max-bulk-len.
func (v *Server) MaxBulkLen() int64 { return v.settings.maxBulk.Get() }

// OutputLimit is client-output-buffer-limit for a kind other than Master.
func (v *Server) OutputLimit(kind Kind) OutputLimit { return v.settings.outputLimits.get()[kind] }

// Spawn starts the sessions' supervisor as a child of ctx's actor.
func (v *Server) Spawn(ctx actor.Context) error {
	v.root = ctx.ActorSystem().Root
	v.sessionProps = actor.PropsFromProducer(func() actor.Actor { return v.newest },
		actor.WithMailbox(func() actor.Mailbox { return &v.newest.mailbox }))
	_, err := ctx.SpawnNamed(actor.PropsFromProducer(func() actor.Actor { return v },
		actor.WithMailbox(func() actor.Mailbox { return &v.mailbox })), "sessions")
	v.running.Go(v.patrol)
	return err
}

// Receive spawns the actor of each new session.
func (v *Server) Receive(ctx actor.Context) {
	if s, ok := ctx.Message().(*Session); ok {
		v.newest = s
		s.pid, _ = ctx.SpawnNamed(v.sessionProps, strconv.FormatInt(s.id, 10)) // Ids are unique.
		v.newest = nil
	}
}

// HandleFailure logs a session's panic. The session's goroutine closes it.
func (v *Server) HandleFailure(_ *actor.ActorSystem, _ actor.Supervisor, child *actor.PID,
	_ *actor.RestartStatistics, reason, _ any) {
	v.log.Error("closing a client whose session panicked", "actor", child.Id, "reason", fmt.Sprint(reason))
	for _, s := range v.Sessions() {
		if s.pid != nil && s.pid.Id == child.Id {
			s.Kill()
		}
	}
}

func (v *Server) recoverIn(s *Session) {
	if reason := recover(); reason != nil {
		s.Drop(fmt.Sprintf("a waiting command panicked: %v\n%s", reason, debug.Stack()))
	}
}

// Serve accepts clients from a listener, which Close closes.
func (v *Server) Serve(listener net.Listener) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.listeners = append(v.listeners, listener)
	v.running.Go(func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil {
				v.log.Warn("cannot accept a client", "error", err)
				time.Sleep(100 * time.Millisecond) // Out of descriptors, most likely: let some close.
				continue
			}
			v.running.Go(func() { v.handle(conn) })
		}
	})
}

func (v *Server) handle(conn net.Conn) {
	s := v.newSession(conn)
	s.socket = newSocket(conn)
	if tcp, ok := withoutTLS(conn).(*net.TCPConn); ok {
		period := time.Duration(v.settings.keepAlive.Get()) * time.Second
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: period > 0, Idle: period, Interval: period / 3, Count: 3})
	}
	early, ok := v.admit(s)
	if !ok {
		conn.Close()
		return
	}
	v.counters.accepted.Add(1)
	v.mailbox.Run(s)
	v.register(s)
	v.welcome(s)
	if early != nil {
		s.mailbox.Run(received(early))
	}
	v.serve(s)
}

// serve is a session's goroutine.
func (v *Server) serve(s *Session) {
	if s.socket == nil {
		s.readConn()
	} else if subscribed := s.socket.watch(s); subscribed {
		// Subscribers are many and mostly silent. A new goroutine has a quarter of the stack that commands have grown.
		v.running.Go(func() {
			s.socket.await()
			v.serve(s)
		})
		return
	}
	s.end()
	v.unregister(s)
	// A PID remembers the mailbox that it was used for, and a parent's list keeps the PIDs of past children.
	v.root.Stop(actor.NewPID(s.pid.Address, s.pid.Id))
}

// withoutTLS returns the connection that carries conn.
func withoutTLS(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return conn
}

func (v *Server) newSession(conn net.Conn) *Session {
	v.mu.Lock()
	v.lastID++
	s := &Session{server: v, conn: conn, id: v.lastID, gone: make(chan struct{})}
	v.mu.Unlock()
	now := time.Now()
	s.info = Info{User: "default", Opened: now, Active: now, Queued: -1, Redirect: -1}
	s.reply.Meter = (*replyMeter)(s)
	_, secure := conn.(*tls.Conn)
	s.runner = v.engine.NewRunner(engine.Client{Identity: s, TLS: secure})
	return s
}

func (v *Server) welcome(s *Session) { v.Authenticator.Welcome(s) }

func (v *Server) register(s *Session) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.sessions[s.id] = s; v.closed {
		s.Kill()
	}
}

func (v *Server) unregister(s *Session) {
	info := s.Info()
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.sessions, s.id)
	if info.Kind != Master {
		v.admitted--
	}
	v.departed.add(info)
}

// ListMaster shows a replica's link to its master among the clients, where
// CLIENT KILL can break it, until the returned function is called.
func (v *Server) ListMaster(conn net.Conn) (unlist func()) {
	s := v.newSession(conn)
	s.info.Kind = Master
	v.register(s)
	return func() { v.unregister(s) }
}

// Sessions returns the open sessions, by id.
func (v *Server) Sessions() []*Session {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.SortedFunc(maps.Values(v.sessions), func(a, b *Session) int { return cmp.Compare(a.id, b.id) })
}

// Session returns the session with that id, or nil.
func (v *Server) Session(id int64) *Session {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.sessions[id]
}

// Freeze holds up every session until thaw is called or the server closes.
func (v *Server) Freeze() (thaw func()) {
	thawed := make(chan struct{})
	v.thawed.Store(&thawed)
	return sync.OnceFunc(func() {
		v.thawed.CompareAndSwap(&thawed, nil)
		close(thawed)
	})
}

func (v *Server) awaitThaw() {
	if thawed := v.thawed.Load(); thawed != nil {
		select {
		case <-*thawed:
		case <-v.done:
		}
	}
}

// patrol closes the clients that have been idle, or over their soft output limit, for too long.
// It also has idle sessions let go of memory, and catches up with a lowered maxmemory.
func (v *Server) patrol() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-v.done:
			return
		case <-ticker.C:
		}
		timeout := time.Duration(v.settings.timeout.Get()) * time.Second
		for _, s := range v.Sessions() {
			s.checkLimits(timeout)
			s.restIfIdle()
		}
		v.evictClients()
	}
}

func (s *Session) restIfIdle() {
	info := s.Info()
	if info.Kind != Master && !info.Active.Equal(s.restedAfter) && time.Since(info.Active) > time.Second && s.mailbox.TryRun(idle{}) {
		s.restedAfter = info.Active
	}
}

func (s *Session) checkLimits(timeout time.Duration) {
	if info := s.Info(); timeout > 0 && info.mayTimeOut() && !s.Holding() && time.Since(info.Active) > timeout {
		s.server.log.Debug("closing a client", "id", s.id, "reason", "idle for longer than the timeout")
		s.Kill()
	}
	o := &s.output
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.overSoftSince.IsZero() && !s.withinLimit(o.size(), false) {
		s.overflow()
	}
}

// Close stops accepting, closes every session and waits for them.
func (v *Server) Close() {
	v.mu.Lock()
	v.closed = true
	for _, listener := range v.listeners {
		listener.Close()
	}
	v.mu.Unlock()
	for _, s := range v.Sessions() {
		s.Kill()
	}
	close(v.done)
	v.pause.lift()
	v.running.Wait()
}

// anyone is the Authenticator of a node without users.
type anyone struct{}

func (anyone) Welcome(*Session)         {}
func (anyone) Open() bool               { return true }
func (anyone) HasUser(name string) bool { return name == "default" }

func (anyone) Authenticate(*Session, []byte, []byte) error {
	return errors.New("this node has no users")
}
