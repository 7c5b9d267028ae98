// Package latency is the service that says where time went: SLOWLOG for single
// commands, LATENCY for spikes and histograms, and INFO's Latencystats.
//
// A command that is faster than both thresholds never reaches this package.
package latency

import (
	"math"
	"time"

	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/calls"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/setting"
)

const (
	operator = plugins.Admin | plugins.Loading | plugins.Stale
	never    = time.Duration(math.MaxInt64)
)

// Service times a node's commands.
type Service struct {
	data                              *data.Plane
	slow, largeRequests, largeReplies *commandLog
	spikes                            spikes

	slowerThan, spikeThreshold *setting.Int
	largeRequest, largeReply   *setting.Int
	tracking                   *setting.Bool
	percentiles                *setting.String
	unhookCostly, unhookDelay  func()
}

// New returns the service.
func New(e *data.Plane) *Service {
	maxArgs, maxArgLen := setting.NewInt(32, 2, math.MaxInt32), setting.NewBytes(128, 1, math.MaxInt)
	newLog := func() *commandLog {
		return &commandLog{maxLen: setting.NewInt(128, 0, math.MaxInt64), maxArgs: maxArgs, maxArgLen: maxArgLen}
	}
	return &Service{
		data: e, slow: newLog(), largeRequests: newLog(), largeReplies: newLog(),
		largeRequest:   setting.NewInt(1<<20, -1, math.MaxInt64),
		largeReply:     setting.NewInt(1<<20, -1, math.MaxInt64),
		slowerThan:     setting.NewInt(10000, -1, math.MaxInt64),
		spikeThreshold: setting.NewInt(0, 0, math.MaxInt64),
		tracking:       setting.NewBool(true),
		percentiles: setting.NewString("50 99 99.9", func(text string) error {
			_, err := parsePercentiles(text)
			return err
		}),
	}
}

// Manifest implements plugins.Plugin.
func (s *Service) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name:     "latency",
		Commands: append(s.logCommands(), s.command()),
		Info:     []plugins.InfoSection{{Name: "Latencystats", Fields: s.percentileFields}},
		Settings: []setting.Key{
			{Name: "slowlog-log-slower-than", Aliases: []string{"commandlog-execution-slower-than"}, Value: s.slowerThan, Apply: s.apply,
				Doc: "The microseconds from which a command enters the slow log, or -1 for none."},
			{Name: "slowlog-entry-max-argc", Value: s.slow.maxArgs, Doc: "How many of a command's arguments the slow log keeps."},
			{Name: "slowlog-entry-max-string-len", Value: s.slow.maxArgLen, Doc: "How many bytes of each argument it keeps."},
			{Name: "slowlog-max-len", Aliases: []string{"commandlog-slow-execution-max-len"}, Value: s.slow.maxLen, Apply: s.apply,
				Doc: "How many commands the slow log keeps."},
			{Name: "commandlog-request-larger-than", Value: s.largeRequest, Apply: s.apply,
				Doc: "The bytes above which a request enters COMMANDLOG, or -1 for none."},
			{Name: "commandlog-reply-larger-than", Value: s.largeReply, Apply: s.apply,
				Doc: "The bytes above which a reply enters COMMANDLOG, or -1 for none."},
			{Name: "commandlog-large-request-max-len", Value: s.largeRequests.maxLen, Apply: s.apply, Doc: "How many commands with a large request are kept."},
			{Name: "commandlog-large-reply-max-len", Value: s.largeReplies.maxLen, Apply: s.apply, Doc: "How many commands with a large reply are kept."},
			{Name: "latency-monitor-threshold", Value: s.spikeThreshold, Apply: s.apply,
				Doc: "The milliseconds from which LATENCY records an event, or 0 for none."},
			{Name: "latency-tracking", Value: s.tracking,
				Doc: "Whether LATENCY HISTOGRAM and INFO latencystats show the commands' times."},
			{Name: "latency-tracking-info-percentiles", Value: s.percentiles, Multi: true,
				Doc: "The percentiles that INFO latencystats shows."},
		},
	}
}

// Start puts the configuration into effect.
func (s *Service) Start(plugins.Host) error { return s.apply() }

// apply is never called concurrently.
func (s *Service) apply() error {
	hooks, threshold := &s.data.Exec.Hooks, min(s.slowAfter(), s.spikeAfter())
	hooks.SlowAfter.Store(int64(threshold))
	large := min(largeAbove(s.largeRequest), largeAbove(s.largeReply))
	hooks.LargeAbove.Store(large)
	calls.Listen(&hooks.Costly, s.onCostly, threshold != never || large != math.MaxInt64, &s.unhookCostly)
	calls.Listen(&hooks.Delay, s.onDelay, s.spikeAfter() != never, &s.unhookDelay)
	s.slow.trim()
	s.largeRequests.trim()
	s.largeReplies.trim()
	return nil
}

func (s *Service) slowAfter() time.Duration {
	return threshold(s.slowerThan.Get(), 0, time.Microsecond)
}

func (s *Service) spikeAfter() time.Duration {
	return threshold(s.spikeThreshold.Get(), 1, time.Millisecond)
}

func threshold(count, least int64, unit time.Duration) time.Duration {
	if count < least || count > int64(never/unit) {
		return never
	}
	return time.Duration(count) * unit
}

func largeAbove(bytes *setting.Int) int64 {
	if limit := bytes.Get(); limit >= 0 {
		return limit
	}
	return math.MaxInt64
}

func (s *Service) record(run exec.Run, cost exec.Cost) {
	if cost.Time >= s.slowAfter() {
		s.slow.add(run, cost.Time.Microseconds())
	}
	if cost.Request > largeAbove(s.largeRequest) {
		s.largeRequests.add(run, cost.Request)
	}
	if cost.Reply > largeAbove(s.largeReply) && !run.Invoked {
		s.largeReplies.add(run, cost.Reply)
	}
}

func (s *Service) onCostly(run exec.Run, cost exec.Cost) {
	if run.Spec.Flags&plugins.SkipSlowlog == 0 && s.data.Exec.Refusal(exec.Loading) == nil {
		s.record(run, cost)
	}
	if run.Spec.Flags&plugins.Fast != 0 {
		s.onDelay(fastCommandEvent, cost.Time)
	} else {
		s.onDelay(commandEvent, cost.Time)
	}
}

func (s *Service) onDelay(event string, took time.Duration) {
	if took >= s.spikeAfter() {
		s.spikes.add(event, spike{second: time.Now().Unix(), millis: took.Milliseconds()})
	}
}
