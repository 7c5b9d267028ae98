// Package stats is the service that turns the node's counters into INFO's
// sections Stats, CPU, Commandstats and Errorstats. It adds nothing to the path
// of a command.
package stats

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/actors/internal/data/counters"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/plugins"
)

// sampleEvery makes the instantaneous rates averages over the last one to two seconds.
const sampleEvery = time.Second

// Service reports a node's counters.
type Service struct {
	counters *counters.Node
	commands *command.Table
	workers  *workers.Group
	traffic  func() (in, out int64)

	mu           sync.Mutex
	older, newer sample
}

// sample is the counters that rates are taken of, at one time.
type sample struct {
	at                time.Time
	commands, in, out int64
}

// New returns the service. traffic gives the bytes received from and sent to clients.
func New(counts *counters.Node, commands *command.Table, background *workers.Group, traffic func() (in, out int64)) *Service {
	s := &Service{counters: counts, commands: commands, workers: background, traffic: traffic}
	s.ResetStats()
	return s
}

// Manifest implements plugins.Plugin.
func (s *Service) Manifest() plugins.Manifest {
	return plugins.Manifest{Name: "stats", Info: []plugins.InfoSection{
		{Name: "Stats", Fields: s.statFields},
		{Name: "CPU", Fields: cpuFields},
		{Name: "Commandstats", Fields: s.commandFields},
		{Name: "Errorstats", Fields: s.errorFields},
	}}
}

// Start begins to take samples.
func (s *Service) Start(plugins.Host) error {
	s.workers.Every("sampler", sampleEvery, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.older, s.newer = s.newer, s.sample(s.counters.Totals())
	})
	return nil
}

// ResetStats restarts the rates. Call it after the counters have been reset.
func (s *Service) ResetStats() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.older = sample{at: time.Now()}
	s.newer = s.older
}

func (s *Service) sample(totals counters.Totals) sample {
	now := sample{at: time.Now()}
	now.in, now.out = s.traffic()
	for i := range totals.Commands {
		now.commands += totals.Commands[i].Calls
	}
	return now
}

func (s *Service) statFields(add func(name, value string)) {
	s.mu.Lock()
	then := s.older
	s.mu.Unlock()
	totals := s.counters.Totals()
	now := s.sample(totals)
	rate := func(count int64) float64 {
		return float64(max(count, 0)) / max(now.at.Sub(then.at), sampleEvery).Seconds()
	}
	number := func(name string, n int64) { add(name, strconv.FormatInt(n, 10)) }
	number("total_commands_processed", now.commands)
	number("instantaneous_ops_per_sec", int64(rate(now.commands-then.commands)))
	add("instantaneous_input_kbps", fmt.Sprintf("%.2f", rate(now.in-then.in)/1024))
	add("instantaneous_output_kbps", fmt.Sprintf("%.2f", rate(now.out-then.out)/1024))
	number("expired_keys", totals.Expired)
	number("keyspace_hits", totals.Hits)
	number("keyspace_misses", totals.Misses)
	number("total_error_replies", totals.ErrorReplies)
}

// cpuFields are the process's, which nodes that run in one process share.
func cpuFields(add func(name, value string)) {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		add("used_cpu_sys", fmt.Sprintf("%d.%06d", usage.Stime.Sec, usage.Stime.Usec))
		add("used_cpu_user", fmt.Sprintf("%d.%06d", usage.Utime.Sec, usage.Utime.Usec))
	}
}

func (s *Service) commandFields(add func(name, value string)) {
	for id, c := range s.counters.Totals().Commands {
		if c.Calls+c.Rejected+c.Failed == 0 {
			continue
		}
		perCall := c.Time.Seconds() * 1e6 / float64(max(c.Calls, 1))
		add("cmdstat_"+s.commands.At(id).FullName,
			fmt.Sprintf("calls=%d,usec=%d,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
				c.Calls, c.Time.Microseconds(), perCall, c.Rejected, c.Failed))
	}
}

func (s *Service) errorFields(add func(name, value string)) {
	// Scripts invent codes, which must not pass for INFO's own punctuation.
	plain := strings.NewReplacer(":", "_", "#", "_")
	counts := s.counters.Totals().Errors
	for _, code := range slices.Sorted(maps.Keys(counts)) {
		add("errorstat_"+plain.Replace(code), "count="+strconv.FormatInt(counts[code], 10))
	}
}
