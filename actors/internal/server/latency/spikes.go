package latency

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	commandEvent     = "command"
	fastCommandEvent = "fast-command"

	// maxSpikes is the length of an event's history.
	maxSpikes = 160
)

// spike is an event's longest delay within one second.
type spike struct{ second, millis int64 }

// history is never empty.
type history struct {
	event  string
	spikes []spike // oldest first
	// worst includes the spikes that have dropped out.
	worst int64
}

type spikes struct {
	mu     sync.Mutex
	events map[string]history
}

func (s *spikes) add(event string, next spike) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.events[event]
	h.event, h.worst = event, max(h.worst, next.millis)
	if last := len(h.spikes) - 1; last >= 0 && h.spikes[last].second == next.second {
		h.spikes[last].millis = max(h.spikes[last].millis, next.millis)
	} else {
		h.spikes = append(h.spikes[max(len(h.spikes)+1-maxSpikes, 0):], next)
	}
	if s.events == nil {
		s.events = map[string]history{}
	}
	s.events[event] = h
}

// all returns copies of the histories, by name.
func (s *spikes) all() []history {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := slices.SortedFunc(maps.Values(s.events), func(a, b history) int { return strings.Compare(a.event, b.event) })
	for i := range all {
		all[i].spikes = slices.Clone(all[i].spikes)
	}
	return all
}

// of returns a copy of an event's history, with no spikes if there is none.
func (s *spikes) of(event []byte) history {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.events[string(event)]
	h.spikes = slices.Clone(h.spikes)
	return h
}

func (s *Service) command() plugins.Command {
	subcommands := []plugins.Command{
		{Name: "doctor", Arity: 2, Run: s.doctor, Summary: "Sums up the spikes, and suggests what to do about them."},
		{Name: "graph", Syntax: "event", Arity: 3, Run: s.graph, Summary: "Draws an event's spikes."},
		{Name: "histogram", Syntax: "[command [command ...]]", Arity: -2, Run: s.histogram,
			Summary: "Counts the calls of commands by how long they took."},
		{Name: "history", Syntax: "event", Arity: 3, Run: s.spikes.history, Summary: "Lists the times and milliseconds of an event's spikes."},
		{Name: "latest", Arity: 2, Run: s.spikes.latest, Summary: "Gives each event's last and worst spike."},
		{Name: "reset", Syntax: "[event [event ...]]", Arity: -2, Run: s.spikes.reset, Summary: "Forgets the spikes of some events, or of all.",
			Tips: []string{"request_policy:all_nodes", "response_policy:agg_sum"}},
	}
	for i := range subcommands {
		sub := &subcommands[i]
		sub.Flags = operator | plugins.NoScript
		if sub.Tips == nil {
			sub.Tips = []string{"nondeterministic_output", "request_policy:all_nodes", "response_policy:special"}
		}
	}
	return plugins.Command{Name: "latency", Summary: "Shows what has held up the node's clients.", Subcommands: subcommands}
}

func (s *spikes) history(c plugins.Call) error {
	h := s.of(c.Args()[2])
	c.Reply().Array(len(h.spikes))
	for _, spike := range h.spikes {
		c.Reply().Array(2)
		spike.write(c.Reply())
	}
	return nil
}

func (s spike) write(w *resp.Writer) {
	w.Int(s.second)
	w.Int(s.millis)
}

func (s *spikes) latest(c plugins.Call) error {
	all, w := s.all(), c.Reply()
	w.Array(len(all))
	for _, h := range all {
		w.Array(4)
		w.BulkString(h.event)
		h.spikes[len(h.spikes)-1].write(w)
		w.Int(h.worst)
	}
	return nil
}

func (s *spikes) reset(c plugins.Call) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, named := len(s.events), c.Args()[2:]
	maps.DeleteFunc(s.events, func(event string, _ history) bool {
		return len(named) == 0 || slices.ContainsFunc(named, func(name []byte) bool { return plugins.Is(name, event) })
	})
	c.Reply().Int(int64(before - len(s.events)))
	return nil
}
