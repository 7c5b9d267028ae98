package hosting

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/keyspace/glob"
	"github.com/troupekv/troupe/plugins"
)

const (
	maxWebConnections = 256
	maxHeaderBytes    = 16 << 10
	maxBodyBytes      = 1 << 20
	webTimeout        = 30 * time.Second
)

// Web serves plugins' HTTP routes.
type Web struct {
	// Open reports that the node has no credentials, and Protected that it then serves only its own machine.
	Open, Protected func() bool
	// Names returns the host names under which a node without credentials is served, besides those that need no listing.
	Names func() []string
	// TLS, if set before Serve, is offered beside plain HTTP. With OnlyTLS, that gets only the public routes.
	TLS     *tls.Config
	OnlyTLS bool
	// Authorize checks credentials. The error is ErrForbidden if they are right but not enough.
	Authorize func(client, user, password string) error
	// Enter and Leave bracket each handler. Enter fails once the node is closing.
	Enter func() bool
	Leave func()

	mux         http.ServeMux
	routes      []ownedRoute
	connections atomic.Int64
}

// ErrForbidden is Web.Authorize's answer to a user who lacks the permission.
var ErrForbidden = errors.New("this user may not run INFO")

type ownedRoute struct{ plugin, pattern string }

// Add registers a plugin's route.
func (w *Web) Add(plugin string, route plugins.Route) error {
	if route.Handler == nil {
		return fmt.Errorf("plugin %s: route %q has no handler", plugin, route.Pattern)
	}
	if err := checkPatterns(route.Pattern); err != nil {
		return fmt.Errorf("plugin %s: bad route: %w", plugin, err)
	}
	for _, taken := range w.routes {
		if checkPatterns(taken.pattern, route.Pattern) != nil {
			return fmt.Errorf("plugin %s: route %q conflicts with %q of plugin %s", plugin, route.Pattern, taken.pattern, taken.plugin)
		}
	}
	w.routes = append(w.routes, ownedRoute{plugin, route.Pattern})
	w.mux.HandleFunc(route.Pattern, func(out http.ResponseWriter, r *http.Request) {
		if route.Public || w.admits(out, r) {
			route.Handler.ServeHTTP(out, r)
		}
	})
	return nil
}

// checkPatterns asks a ServeMux, which objects by panicking.
func checkPatterns(patterns ...string) (err error) {
	defer func() {
		if objection := recover(); objection != nil {
			err = fmt.Errorf("%v", objection)
		}
	}()
	var mux http.ServeMux
	for _, pattern := range patterns {
		mux.Handle(pattern, http.NotFoundHandler())
	}
	return nil
}

// admits guards a route that is not public, and answers a request that it turns away.
func (w *Web) admits(out http.ResponseWriter, r *http.Request) bool {
	switch {
	case w.OnlyTLS && r.TLS == nil:
		// Asking for the password would have it sent in clear.
		http.Error(out, "this node uses only TLS: ask for this page with https://", http.StatusBadRequest)
	case !w.Open():
		return w.authorized(out, r)
	case r.TLS == nil && !w.isOwnName(r.Host):
		http.Error(out, "without a password, this node answers only to its own names: use its IP address, or add this name to http-allowed-hosts", http.StatusForbidden)
	default:
		return true
	}
	return false
}

// isOwnName is false for a name that another site could point at this node, so
// that a browser lets that site's page read the answers. Nobody can register an
// address or a name without a dot.
func (w *Web) isOwnName(host string) bool {
	name := strings.ToLower(strings.TrimSuffix((&url.URL{Host: host}).Hostname(), "."))
	if _, err := netip.ParseAddr(name); err == nil || !strings.Contains(name, ".") || strings.HasSuffix(name, ".localhost") {
		return true
	}
	return slices.ContainsFunc(w.Names(), func(own string) bool { return glob.Match([]byte(own), []byte(name), true) })
}

func (w *Web) authorized(out http.ResponseWriter, r *http.Request) bool {
	if user, password, given := r.BasicAuth(); given {
		switch err := w.Authorize("http addr="+r.RemoteAddr, user, password); {
		case err == nil:
			return true
		case errors.Is(err, ErrForbidden):
			http.Error(out, err.Error(), http.StatusForbidden)
			return false
		}
	}
	out.Header().Set("WWW-Authenticate", `Basic realm="Troupe", charset="UTF-8"`)
	http.Error(out, "give the name and password of one of this node's users", http.StatusUnauthorized)
	return false
}

func (w *Web) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	if !w.Enter() {
		http.Error(out, "the node is stopping", http.StatusServiceUnavailable)
		return
	}
	defer w.Leave()
	out.Header().Set("X-Content-Type-Options", "nosniff")
	if peer, _ := netip.ParseAddrPort(r.RemoteAddr); !peer.Addr().IsLoopback() && w.Protected() && w.Open() {
		http.Error(out, "this node is in protected mode: without a password it serves only its own machine", http.StatusForbidden)
		return
	}
	r.TLS = tlsState(r)
	// A browser would add the password that it remembers to a form that another site's page sends.
	new(http.CrossOriginProtection).Handler(&w.mux).ServeHTTP(out, r)
}

// Serve answers on the listeners until stop, which closes every connection and so ends the requests' contexts.
func (w *Web) Serve(listeners []net.Listener, log hclog.Logger, background *workers.Group) (stop func()) {
	server := &http.Server{
		Handler: http.MaxBytesHandler(w, maxBodyBytes), MaxHeaderBytes: maxHeaderBytes, ConnState: w.count, ConnContext: withConn,
		ReadHeaderTimeout: webTimeout / 3, ReadTimeout: webTimeout, WriteTimeout: webTimeout, IdleTimeout: 4 * webTimeout,
		ErrorLog: log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}
	var serving sync.WaitGroup
	for _, listener := range listeners {
		scheme := "http://"
		if w.TLS != nil {
			scheme, listener = "https://", eitherListener{listener, w.TLS}
		}
		log.Info("serving HTTP", "url", scheme+listener.Addr().String())
		background.GoIn(&serving, "http", func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				log.Error("stopped serving HTTP", "cause", err)
			}
		})
	}
	return func() {
		server.Close()
		serving.Wait()
	}
}

func (w *Web) count(conn net.Conn, state http.ConnState) {
	if state == http.StateNew && w.connections.Add(1) > maxWebConnections {
		conn.Close()
	} else if state == http.StateClosed || state == http.StateHijacked {
		w.connections.Add(-1)
	}
}

// Connections is the number of open connections. Package net/http serves each on a goroutine.
func (w *Web) Connections() int { return int(w.connections.Load()) }
