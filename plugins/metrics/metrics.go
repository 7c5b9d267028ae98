// Package metrics serves Prometheus metrics at /metrics, and health checks at
// /healthz and /readyz, on the node's http-port.
//
// Every figure is read from the node when it is scraped, so commands pay
// nothing for it. The metrics that other plugins declare are included.
package metrics

import (
	"net/http"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/troupekv/troupe/plugins"
)

const maxScrapes = 4

type plugin struct{ host plugins.Host }

// New returns the plugin.
func New() plugins.Plugin { return &plugin{} }

func (p *plugin) Manifest() plugins.Manifest {
	exporter := sync.OnceValue(p.newExporter) // A node that nobody scrapes builds none.
	scrape := func(out http.ResponseWriter, r *http.Request) { exporter().ServeHTTP(out, r) }
	return plugins.Manifest{Name: "metrics", Routes: []plugins.Route{
		{Pattern: "GET /metrics", Handler: http.HandlerFunc(scrape)},
		{Pattern: "GET /healthz", Handler: http.HandlerFunc(alive), Public: true},
		{Pattern: "GET /syncedz", Handler: http.HandlerFunc(p.synced), Public: true},
		{Pattern: "GET /readyz", Handler: http.HandlerFunc(p.ready), Public: true},
	}}
}

func (p *plugin) Start(host plugins.Host) error {
	p.host = host
	return nil
}

func (p *plugin) newExporter() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{p.host})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		MaxRequestsInFlight: maxScrapes,
		// One plugin's bad metric must not blind the operator to all others.
		ErrorHandling: promhttp.ContinueOnError,
		ErrorLog:      p.host.Logger().StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	})
}
