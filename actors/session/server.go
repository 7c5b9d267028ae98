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

	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/data/mailbox"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// Authenticator decides who a client is.
type Authenticator interface {
	// Welcome makes a new or reset session the default user's, authenticated if that needs no password.
	Welcome(clients.Conn)
	// Authenticate switches a session to a user, or returns the error for the client.
	Authenticate(conn clients.Conn, user, password []byte) error
	// Open reports whether the default user needs no password.
	Open() bool
	HasUser(name string) bool
}

// Server accepts clients, and is the parent of their sessions.
type Server struct {
	// Authenticator must be set before Spawn.
	Authenticator Authenticator
	// WriteModules writes HELLO's list of modules. It must be set before Spawn.
	WriteModules func(*resp.Writer)
	// Zone returns availability-zone. It must be set before Spawn too.
	Zone func() string

	data        *data.Plane
	log         hclog.Logger
	settings    settings
	mostClients int64
	workspaces  sync.Pool
	heldReplies sync.Pool
	started     time.Time
	mailbox     mailbox.Mailbox
	root        *actor.RootContext
	workers     *workers.Group
	dispatchers []dispatcher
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
func NewServer(e *data.Plane, log hclog.Logger, background *workers.Group) *Server {
	return &Server{
		data: e, log: log, settings: newSettings(),
		sessions: map[int64]*Session{}, workers: background,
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
		Settings: v.keys(),
		Info:     v.infoSections(),
		Metrics:  v.holdMetrics(),
	}
}

// Start puts the configuration into effect.
func (v *Server) Start(plugins.Host) error { return v.applyImportMode() }

func (v *Server) applyImportMode() error {
	v.data.Exec.ImportMode.Store(v.settings.importMode.Get())
	return nil
}

// MaxBulkLen is proto-max-bulk-len.
func (v *Server) MaxBulkLen() int64 { return v.settings.maxBulk.Get() }

// OutputLimit is client-output-buffer-limit for a kind other than Master.
func (v *Server) OutputLimit(kind clients.Kind) OutputLimit {
	return v.settings.outputLimits.get()[kind]
}

// Spawn starts the sessions' supervisor as a child of ctx's actor.
func (v *Server) Spawn(ctx actor.Context) error {
	v.root = ctx.ActorSystem().Root
	v.sessionProps = actor.PropsFromProducer(func() actor.Actor { return v.newest },
		actor.WithMailbox(func() actor.Mailbox { return &v.newest.mailbox }))
	_, err := ctx.SpawnNamed(v.mailbox.Props(v), "sessions")
	v.startDispatchers()
	v.workers.Every("patrol", time.Second, v.patrol)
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

// HandleFailure logs a session's panic. The session has killed itself, and its goroutine closes it.
func (v *Server) HandleFailure(_ *actor.ActorSystem, _ actor.Supervisor, child *actor.PID,
	_ *actor.RestartStatistics, reason, _ any) {
	v.log.Error("closing a client whose session panicked", "actor", child.Id, "reason", fmt.Sprint(reason))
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
	v.workers.Go("listener", func() {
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
			v.workers.Go("reader", func() { v.handle(conn) })
		}
	})
}

func (v *Server) handle(conn net.Conn) {
	s := v.newSession(conn)
	s.socket, s.dispatcher = newSocket(conn), &v.dispatchers[s.id%int64(len(v.dispatchers))]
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
	v.Authenticator.Welcome(s)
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
		v.workers.Go("reader", func() {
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
	s.info = clients.Info{User: "default", Opened: now, Active: now, Queued: -1, Redirect: -1}
	s.reply.Meter = (*replyMeter)(s)
	_, secure := conn.(*tls.Conn)
	local, overTCP := conn.LocalAddr().(*net.TCPAddr)
	s.runner = v.data.Exec.NewRunner(exec.Client{Identity: s, TLS: secure, IPv6: overTCP && local.IP.To4() == nil})
	return s
}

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
	if info.Kind != clients.Master {
		v.admitted--
	}
	v.departed.add(info)
}

// ListMaster shows a replica's link to its master among the clients, where
// CLIENT KILL can break it, until the returned function is called.
func (v *Server) ListMaster(conn net.Conn) (unlist func()) {
	s := v.newSession(conn)
	s.info.Kind = clients.Master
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

// All implements clients.Directory.
func (v *Server) All() (all []clients.Conn) {
	for _, s := range v.Sessions() {
		all = append(all, s)
	}
	return all
}

// Find implements clients.Directory.
func (v *Server) Find(id int64) clients.Conn {
	if s := v.Session(id); s != nil {
		return s
	}
	return nil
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
		case <-v.workers.Context().Done():
		}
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
	v.workers.Cancel()
	v.pause.lift()
	v.workers.Stop()
}
