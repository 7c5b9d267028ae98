package hotspots

import (
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// hotKeys ranks keys by the time and the bytes of their commands, between HOTKEYS START and STOP.
type hotKeys struct {
	data *data.Plane

	mu sync.Mutex
	// last is nil before the first START and after RESET.
	last *survey
}

// survey is one period of measuring.
type survey struct {
	plan
	// ended is zero while it runs.
	began, ended time.Time
	unhook       func()
	// all is the cost of every command, selected that of those on the plan's slots, and sampled that of those ranked.
	all, selected, sampled exec.Cost
	byTime, byBytes        ranking
}

func (h *hotKeys) command() plugins.Command {
	const flags = plugins.Admin | plugins.NoScript
	return plugins.Command{Name: "hotkeys", Summary: "Finds the keys that take the most time or traffic.", Subcommands: []plugins.Command{
		{Name: "start", Syntax: "METRICS count [CPU] [NET] [COUNT k] [DURATION seconds] [SAMPLE ratio] [SLOTS count slot [slot ...]]",
			Arity: -2, Flags: flags, Run: h.locked(h.start), Summary: "Begins to measure."},
		{Name: "stop", Arity: 2, Flags: flags, Run: h.locked(h.stop), Summary: "Ends the measuring, and keeps its results."},
		{Name: "get", Arity: 2, Flags: flags, Run: h.locked(h.get), Tips: []string{"nondeterministic_output"}, Summary: "Shows the results so far."},
		{Name: "reset", Arity: 2, Flags: flags, Run: h.locked(h.reset), Summary: "Drops the results."},
	}}
}

func (h *hotKeys) locked(run plugins.Handler) plugins.Handler {
	return func(c plugins.Call) error {
		h.mu.Lock()
		defer h.mu.Unlock()
		return run(c)
	}
}

// running also ends a survey whose time is over. The caller holds the lock.
func (h *hotKeys) running() bool {
	s := h.last
	if s != nil && s.ended.IsZero() && s.duration > 0 && time.Since(s.began) >= s.duration {
		s.end(s.began.Add(s.duration))
	}
	return s != nil && s.ended.IsZero()
}

func (s *survey) end(at time.Time) {
	s.unhook()
	s.ended = at
}

func (h *hotKeys) start(c plugins.Call) error {
	if h.running() {
		return errors.New("hotkey tracking session already in progress")
	}
	p, err := parsePlan(c.Args()[2:])
	if err != nil {
		return err
	}
	h.last = &survey{plan: p, began: time.Now(), byTime: ranking{}, byBytes: ranking{}, unhook: h.data.Exec.Hooks.Finished.Add(h.count)}
	c.Reply().OK()
	return nil
}

func (h *hotKeys) stop(c plugins.Call) error {
	if !h.running() {
		c.Reply().Null()
		return nil
	}
	h.last.end(time.Now())
	c.Reply().OK()
	return nil
}

func (h *hotKeys) reset(c plugins.Call) error {
	if h.running() {
		return errors.New("hotkey tracking session in progress, stop tracking first")
	}
	h.last = nil
	c.Reply().OK()
	return nil
}

func (h *hotKeys) count(run exec.Run, cost exec.Cost) {
	if run.Invoked {
		return
	}
	keys := run.Spec.KeysIn(run.Args, nil)
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.running() {
		return
	}
	s := h.last
	if s.all.Add(cost); run.Slot < 0 || !s.slots.Has(run.Slot) {
		return
	}
	if s.selected.Add(cost); rand.Int64N(s.sampleRatio) != 0 {
		return
	}
	s.sampled.Add(cost)
	for _, ref := range keys {
		if s.cpu {
			s.byTime.add(run.Args[ref.Index], int64(cost.Time)/int64(len(keys)))
		}
		if s.net {
			s.byBytes.add(run.Args[ref.Index], cost.Bytes()/int64(len(keys)))
		}
	}
}

func (h *hotKeys) get(c plugins.Call) error {
	w, active := c.Reply(), h.running()
	if h.last == nil {
		w.Null()
		return nil
	}
	w.Array(1)
	h.last.write(w, active)
	return nil
}

func (s *survey) write(w *resp.Writer, active bool) {
	isActive, until := int64(0), s.ended
	if active {
		isActive, until = 1, time.Now()
	}
	m := w.BeginMap()
	m.Field("tracking-active").Int(isActive)
	m.Field("sample-ratio").Int(s.sampleRatio)
	s.writeSlots(m.Field("selected-slots"))
	if s.someSlots && s.sampleRatio > 1 {
		m.Field("sampled-commands-selected-slots-us").Int(s.sampled.Time.Microseconds())
		m.Field("net-bytes-sampled-commands-selected-slots").Int(s.sampled.Bytes())
	}
	if s.someSlots {
		m.Field("all-commands-selected-slots-us").Int(s.selected.Time.Microseconds())
		m.Field("net-bytes-all-commands-selected-slots").Int(s.selected.Bytes())
	}
	m.Field("all-commands-all-slots-us").Int(s.all.Time.Microseconds())
	m.Field("net-bytes-all-commands-all-slots").Int(s.all.Bytes())
	m.Field("collection-start-time-unix-ms").Int(s.began.UnixMilli())
	m.Field("collection-duration-ms").Int(until.Sub(s.began).Milliseconds())
	if s.net {
		m.Field("total-net-bytes").Int(s.sampled.Bytes())
	}
	if s.cpu {
		s.writeRanking(m.Field("by-cpu-time-us"), s.byTime, int64(time.Microsecond))
	}
	if s.net {
		s.writeRanking(m.Field("by-net-bytes"), s.byBytes, 1)
	}
	m.End()
}

func (s *survey) writeSlots(w *resp.Writer) {
	start, runs := w.Len(), 0
	for first, last := range s.slots.Runs() {
		runs++
		w.Array(min(last-first+1, 2))
		if w.Int(int64(first)); last > first {
			w.Int(int64(last))
		}
	}
	w.ArrayAt(start, runs)
}

func (s *survey) writeRanking(w *resp.Writer, r ranking, unit int64) {
	keys := r.top(int(s.count))
	w.Array(2 * len(keys))
	for _, key := range keys {
		w.BulkString(key)
		w.Int(r[key] / unit)
	}
}
