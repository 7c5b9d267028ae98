package metrics

import (
	"fmt"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/troupekv/troupe/plugins"
)

const prefix = "troupe_"

type collector struct{ host plugins.Host }

// Describe names nothing, which lets the set of metrics differ between scrapes.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	s := scrape(out)
	s.info(c.host.Info())
	s.commands(c.host.Commands())
	s.topology(c.host.Topology())
	s.moves(c.host.Moves())
	s.actors("", c.host.Actors())
	for _, metric := range c.host.Metrics() {
		s.declared(metric)
	}
}

// scrape is where one scrape's samples go.
type scrape chan<- prometheus.Metric

// family returns the function that adds a metric's series.
func (s scrape) family(kind prometheus.ValueType, name, help string, labels ...string) func(float64, ...string) {
	desc := prometheus.NewDesc(prefix+name, help, labels, nil)
	return func(value float64, labelValues ...string) {
		sample, err := prometheus.NewConstMetric(desc, kind, value, labelValues...)
		if err != nil {
			sample = prometheus.NewInvalidMetric(desc, err)
		}
		s <- sample
	}
}

// add is family for this package's own metrics, whose names tell their kind.
func (s scrape) add(name, help string, labels ...string) func(float64, ...string) {
	if strings.HasSuffix(name, "_total") {
		return s.family(prometheus.CounterValue, name, help, labels...)
	}
	return s.family(prometheus.GaugeValue, name, help, labels...)
}

func (s scrape) declared(metric plugins.Metric) {
	// The registry collects on a goroutine of its own, where a panic would end the process.
	defer func() {
		if reason := recover(); reason != nil {
			s <- prometheus.NewInvalidMetric(prometheus.NewDesc(prefix+metric.Name, metric.Help, nil, nil), fmt.Errorf("panic: %v", reason))
		}
	}()
	kind := prometheus.GaugeValue
	if metric.Counter {
		kind = prometheus.CounterValue
	}
	metric.Collect(s.family(kind, metric.Name, metric.Help, metric.Labels...))
}

func (s scrape) commands(used []plugins.CommandStats) {
	calls := s.add("commands_total", "Commands that ran.", "command")
	failed := s.add("commands_failed_total", "Commands that ran and answered an error.", "command")
	rejected := s.add("commands_rejected_total", "Commands that were refused or redirected before they ran.", "command")
	duration := prometheus.NewDesc(prefix+"command_duration_seconds", "How long commands ran.", []string{"command"}, nil)
	for _, command := range used {
		calls(float64(command.Calls), command.Name)
		failed(float64(command.Failed), command.Name)
		rejected(float64(command.Rejected), command.Name)
		buckets := map[float64]uint64{}
		for bound, count := range command.Within {
			buckets[bound.Seconds()] = uint64(min(count, command.Calls))
		}
		if histogram, err := prometheus.NewConstHistogram(duration, uint64(command.Calls), command.Time.Seconds(), buckets, command.Name); err == nil {
			s <- histogram
		}
	}
}

func (s scrape) topology(t plugins.Topology) {
	s.add("cluster_up", "1 if this node sees the cluster as able to serve.")(oneIf(t.Up))
	s.add("cluster_epoch", "The cluster's current epoch.")(float64(t.Epoch))
	lag := s.add("replication_lag_bytes", "How far this replica, or each replica of this master, is behind.", "replica")
	states := map[string]float64{"healthy": 0, "suspected": 0, "failed": 0}
	for _, node := range t.Nodes {
		states[stateOf(node)]++
		if node.Master != "" && (node.ID == t.Myself || node.Master == t.Myself) {
			lag(float64(node.Lag), node.ID)
		}
		if node.ID == t.Myself {
			s.add("master", "1 on a master, 0 on a replica.")(oneIf(node.Master == ""))
			s.add("slots", "Slots that this node owns.")(countSlots(node.Slots))
		}
	}
	nodes := s.add("cluster_nodes", "Known nodes, this one included.", "state")
	for state, count := range states {
		nodes(count, state)
	}
}

func stateOf(node plugins.Node) string {
	switch {
	case node.Failed:
		return "failed"
	case node.Suspected:
		return "suspected"
	}
	return "healthy"
}

func (s scrape) moves(moves []plugins.Move) {
	var keyByKey, atomic, succeeded, cancelled, failed float64
	for _, move := range moves {
		switch {
		case !move.Atomic:
			keyByKey += countSlots(move.Slots)
		case !move.Done:
			atomic += countSlots(move.Slots)
		case move.Failure == "":
			succeeded++
		case move.State == "cancelled":
			cancelled++
		default:
			failed++
		}
	}
	moving := s.add("migrating_slots", "Slots on their way to or from this node.", "method")
	moving(keyByKey, "key-by-key")
	moving(atomic, "atomic")
	ended := s.add("recent_slot_moves", "Ended atomic moves that this node still lists.", "outcome")
	ended(succeeded, "success")
	ended(cancelled, "cancelled")
	ended(failed, "failure")
}

func (s scrape) actors(parent string, actor plugins.ActorInfo) {
	path := parent + actor.Name
	s.add("actors", "Running actors.", "path")(float64(actor.Count), path)
	// The node measures the queues of these two kinds.
	if path == "node/slots/slot" || actor.Name == "subscribers" {
		s.add("mailbox_messages", "Messages that wait for the slots, or for a plugin's subscribers.", "path")(float64(actor.Queued), path)
	}
	for _, child := range actor.Children {
		s.actors(path+"/", child)
	}
}

func countSlots(ranges []plugins.SlotRange) (count float64) {
	for _, r := range ranges {
		count += float64(r.Last - r.First + 1)
	}
	return count
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
