package dashboard

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/troupekv/troupe/plugins"
)

const (
	// firstAnswers is how long a page that has just begun to look waits for the other nodes.
	firstAnswers = 300 * time.Millisecond
	// overdue is how long a question may stay unanswered before that is a problem.
	overdue = 3 * time.Second
)

// message goes between dashboards. Without a report, it asks for one.
type message struct {
	Report *report `json:"report,omitempty"`
}

// survey is what the nodes have said lately, by id.
type survey struct {
	reports map[string]*report
	// silent holds the nodes whose answer is overdue.
	silent map[string]bool
}

// awaits reports whether a node's first report may yet come.
func (s survey) awaits(n plugins.Node) bool {
	return reportsOwed(n) && s.reports[n.ID] == nil && !s.silent[n.ID]
}

func reportsOwed(n plugins.Node) bool { return !isForeign(n) && !n.Failed && !n.Suspected }

// isForeign is true only of a node that has shown itself to be Redis or Valkey.
func isForeign(n plugins.Node) bool { return !n.Troupe && n.Promise == "" }

// peers holds the latest report of each node.
type peers struct {
	mu      sync.Mutex
	asked   time.Time
	answers map[string]answer
	// unanswered holds when each node was first asked since its last answer.
	unanswered map[string]time.Time
	// answered, if set, closes with the next answer.
	answered chan struct{}
}

type answer struct {
	report   *report
	received time.Time
}

// survey returns the last round's answers, and asks for the next. This node's own
// report waits a round too, or it would always seem a second ahead of its replicas.
func (d *dashboard) survey(ctx context.Context, topology plugins.Topology, now time.Time) survey {
	due := d.peers.due(topology.Nodes, now)
	s, answered := d.peers.fresh(now)
	own := d.meter.read(d.host, now)
	if due {
		d.send("", message{})
		d.keep(topology.Myself, own, now)
	}
	ctx, cancel := context.WithTimeout(ctx, firstAnswers)
	defer cancel()
	for slices.ContainsFunc(topology.Nodes, s.awaits) && ctx.Err() == nil {
		select {
		case <-answered:
			s, answered = d.peers.fresh(now)
		case <-ctx.Done():
		}
	}
	if s.reports[topology.Myself] == nil {
		s.reports[topology.Myself] = own
	}
	return s
}

func (d *dashboard) receive(received plugins.Message) {
	var m message
	switch err := json.Unmarshal(received.Payload, &m); {
	case err != nil:
		d.host.Logger().Debug("ignoring a message that cannot be read", "from", received.From, "error", err)
	case m.Report != nil:
		d.keep(received.From, m.Report, time.Now())
	default:
		d.send(received.From, message{Report: d.meter.read(d.host, time.Now())})
	}
}

func (d *dashboard) keep(from string, r *report, now time.Time) {
	for _, failure := range r.Failures {
		d.timeline.addFailure(failure, from)
	}
	d.peers.keep(from, r, now)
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

// due begins a round of questions, unless one has just begun: any number of viewers share it.
func (p *peers) due(nodes []plugins.Node, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	pause := now.Sub(p.asked)
	if pause < shortestWindow {
		return false
	}
	unanswered := map[string]time.Time{}
	for _, n := range slices.DeleteFunc(slices.Clone(nodes), isForeign) {
		if since, asked := p.unanswered[n.ID]; asked && pause <= longestWindow {
			unanswered[n.ID] = since
		} else {
			unanswered[n.ID] = now
		}
	}
	p.asked, p.unanswered = now, unanswered
	return true
}

func (p *peers) keep(from string, r *report, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.answers == nil {
		p.answers = map[string]answer{}
	}
	p.answers[from] = answer{r, now}
	delete(p.unanswered, from)
	if p.answered != nil {
		close(p.answered)
		p.answered = nil
	}
}

// fresh returns the recent reports, and forgets the others. The channel closes when there is a newer one.
func (p *peers) fresh(now time.Time) (survey, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := survey{reports: map[string]*report{}, silent: map[string]bool{}}
	for id, since := range p.unanswered {
		s.silent[id] = now.Sub(since) >= overdue
	}
	maps.DeleteFunc(p.answers, func(id string, a answer) bool { return s.silent[id] || now.Sub(a.received) > longestWindow })
	for id, a := range p.answers {
		s.reports[id] = a.report
	}
	if p.answered == nil {
		p.answered = make(chan struct{})
	}
	return s, p.answered
}
