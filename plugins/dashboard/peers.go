package dashboard

import (
	"encoding/json"
	"maps"
	"sync"
	"time"

	"github.com/troupekv/troupe/plugins"
)

// message goes between dashboards. Without a report, it asks for one.
type message struct {
	Report *report `json:"report,omitempty"`
}

// peers holds the latest report of each node.
type peers struct {
	mu      sync.Mutex
	asked   time.Time
	answers map[string]answer
}

type answer struct {
	report   *report
	received time.Time
}

// askAll does not wait for the answers: they serve the next poll. So does this
// node's own, or it would always seem a second ahead of its replicas.
func (d *dashboard) askAll(myself string, now time.Time) {
	if d.peers.due(now) {
		d.send("", message{})
		d.peers.keep(myself, d.meter.read(d.host, now), now)
	}
}

func (d *dashboard) receive(received plugins.Message) {
	var m message
	switch err := json.Unmarshal(received.Payload, &m); {
	case err != nil:
		d.host.Logger().Debug("ignoring a message that cannot be read", "from", received.From, "error", err)
	case m.Report != nil:
		d.peers.keep(received.From, m.Report, time.Now())
	default:
		d.send(received.From, message{Report: d.meter.read(d.host, time.Now())})
	}
}

func (d *dashboard) send(to string, m message) {
	payload, err := json.Marshal(m)
	if err == nil {
		err = d.host.Send(to, payload)
	}
	if err != nil {
		d.host.Logger().Debug("could not send a message", "to", to, "error", err)
	}
}

// due lets any number of viewers share one round of questions.
func (p *peers) due(now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.asked) < shortestWindow {
		return false
	}
	p.asked = now
	return true
}

func (p *peers) keep(from string, r *report, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.answers == nil {
		p.answers = map[string]answer{}
	}
	p.answers[from] = answer{r, now}
}

// fresh returns the recent reports by node id, and forgets the others.
func (p *peers) fresh(now time.Time) map[string]*report {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.answers, func(_ string, a answer) bool { return now.Sub(a.received) > longestWindow })
	reports := map[string]*report{}
	for id, a := range p.answers {
		reports[id] = a.report
	}
	return reports
}
