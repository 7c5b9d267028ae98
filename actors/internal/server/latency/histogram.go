package latency

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/actors/internal/data/counters"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

func parsePercentiles(text string) (percentiles []float64, err error) {
	for word := range strings.FieldsSeq(text) {
		p, err := strconv.ParseFloat(word, 64)
		if inRange := p >= 0 && p <= 100; err != nil || !inRange {
			return nil, errors.New("each percentile must be a number from 0 to 100")
		}
		percentiles = append(percentiles, p)
	}
	return percentiles, nil
}

// eachCalled visits the commands that have run, unless latency-tracking is off.
func (s *Service) eachCalled(visit func(*command.Spec, *counters.Histogram)) {
	if !s.tracking.Get() {
		return
	}
	totals := s.data.Counters.Totals().Commands
	for id := range totals {
		if totals[id].Calls > 0 {
			visit(s.data.Commands.At(id), s.data.Counters.Latency(id))
		}
	}
}

func (s *Service) percentileFields(add func(name, value string)) {
	percentiles, _ := parsePercentiles(s.percentiles.Get()) // Set has checked it.
	if len(percentiles) == 0 {
		return
	}
	s.eachCalled(func(spec *command.Spec, latency *counters.Histogram) {
		var values []string
		for _, p := range percentiles {
			values = append(values, fmt.Sprintf("p%s=%.3f", strconv.FormatFloat(p, 'f', -1, 64), latency.Percentile(p).Seconds()*1e6))
		}
		add("latency_percentiles_usec_"+spec.FullName, strings.Join(values, ","))
	})
}

func (s *Service) histogram(c plugins.Call) error {
	var named []*command.Spec
	for _, name := range c.Args()[2:] {
		named = append(named, s.data.Commands.FindFull(string(name)))
	}
	m := c.Reply().BeginMap()
	s.eachCalled(func(spec *command.Spec, latency *counters.Histogram) {
		if named == nil || slices.Contains(named, spec) || spec.Parent != nil && slices.Contains(named, spec.Parent) {
			writeHistogram(m.Field(spec.FullName), latency)
		}
	})
	m.End()
	return nil
}

func writeHistogram(w *resp.Writer, latency *counters.Histogram) {
	w.Map(2)
	w.BulkString("calls")
	w.Int(latency.Calls())
	w.BulkString("histogram_usec")
	start, buckets, soFar := w.Len(), 0, int64(0)
	for bound, within := range latency.Cumulative {
		if within > soFar {
			buckets, soFar = buckets+1, within
			w.Int(bound.Microseconds())
			w.Int(within)
		}
	}
	w.MapAt(start, buckets)
}
