// Package dashboard serves a live, read-only page about the cluster at / on
// the node's http-port. The page is embedded and loads nothing from elsewhere.
//
// It polls /dashboard/state. Each poll has the node ask its peers for their
// figures over the bus, so nothing is measured or sent while no page is
// open. Peers answer whether or not they have an http-port themselves.
// The JSON belongs to the page, and may change with any release.
package dashboard

import (
	"embed"
	"encoding/json"
	"net"
	"net/http"
	"time"

	"github.com/troupekv/troupe/plugins"
)

//go:embed page
var page embed.FS

// policy allows the page its own files and no more. Trusted types make the
// browser refuse any assignment that would parse a string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

type dashboard struct {
	host     plugins.Host
	meter    meter
	peers    peers
	roster   roster
	timeline timeline
}

// New returns the plugin, for one node.
func New() plugins.Plugin { return &dashboard{} }

func (d *dashboard) Manifest() plugins.Manifest {
	return plugins.Manifest{Name: "dashboard", Routes: []plugins.Route{
		route("GET /{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, page, "page/index.html") }),
		route("GET /dashboard/{file}", func(w http.ResponseWriter, r *http.Request) {
			http.ServeFileFS(w, r, page, "page/"+r.PathValue("file"))
		}),
		route("GET /dashboard/state", d.serveState),
	}}
}

func (d *dashboard) Start(host plugins.Host) error {
	d.host = host
	host.OnMessage(d.receive)
	if port, _ := host.Setting("http-port"); port != "0" {
		host.OnClusterEvent(d.timeline.add)
	}
	return nil
}

func route(pattern string, serve http.HandlerFunc) plugins.Route {
	return plugins.Route{Pattern: pattern, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		serve(w, r)
	})}
}

func (d *dashboard) serveState(w http.ResponseWriter, r *http.Request) {
	now, topology := time.Now(), d.host.Topology()
	completeOwnAddr(topology, r)
	answers := d.survey(r.Context(), topology, now)

	s := newState(topology, answers, d.timeline.newestFirst())
	d.roster.arrange(s.Shards)
	s.Time, s.Version, s.Actors = now, d.host.Info("server")["troupe_version"], newActor(d.host.Actors())
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(s); err != nil {
		d.host.Logger().Debug("could not send the state", "error", err)
	}
}

// completeOwnAddr gives a node that has yet to learn its IP the one that the request came by.
func completeOwnAddr(topology plugins.Topology, r *http.Request) {
	local, isTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	for i, n := range topology.Nodes {
		if ip, port, _ := net.SplitHostPort(n.Addr); isTCP && ip == "" && n.ID == topology.Myself {
			topology.Nodes[i].Addr = net.JoinHostPort(local.IP.String(), port)
		}
	}
}
