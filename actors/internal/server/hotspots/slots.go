package hotspots

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/calls"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/setting"
)

// slotLoad is what a slot's commands have taken.
type slotLoad struct{ nanoseconds, bytesIn, bytesOut atomic.Int64 }

type slotStats struct {
	data    *data.Plane
	enabled *setting.Bool
	// loads is nil unless enabled.
	loads  atomic.Pointer[[hashslot.Count]slotLoad]
	unhook func()
}

// row is a slot and its metrics, in the order of their names.
type row struct {
	slot    int
	metrics []int64
}

func metricNames() []string {
	return []string{"key-count", "cpu-usec", "network-bytes-in", "network-bytes-out"}
}

func (s *slotStats) command() plugins.Command {
	return plugins.Command{Name: "cluster", Subcommands: []plugins.Command{{
		Name: "slot-stats", Syntax: "<SLOTSRANGE start-slot end-slot | ORDERBY metric [LIMIT limit] [ASC | DESC]>",
		Arity: -4, Flags: plugins.Loading | plugins.Stale, Run: s.show, Tips: []string{"nondeterministic_output", "request_policy:all_shards"},
		Summary: "Shows the keys of this shard's slots, and their load if cluster-slot-stats-enabled is set.",
	}}}
}

// apply is never called concurrently.
func (s *slotStats) apply() error {
	on := s.enabled.Get()
	if !on {
		s.loads.Store(nil)
	} else if s.loads.Load() == nil {
		s.loads.Store(new([hashslot.Count]slotLoad))
	}
	calls.Listen(&s.data.Exec.Hooks.Finished, s.count, on, &s.unhook)
	return nil
}

func (s *slotStats) reset() {
	if loads := s.loads.Load(); loads != nil {
		s.loads.CompareAndSwap(loads, new([hashslot.Count]slotLoad))
	}
}

// forget starts anew the counts of the slots that have left this node's shard.
func (s *slotStats) forget(old, next *cluster.View) {
	loads := s.loads.Load()
	for slot := 0; loads != nil && slot < hashslot.Count; slot++ {
		if load := &loads[slot]; old.ShardOwns(slot) && !next.ShardOwns(slot) {
			load.nanoseconds.Store(0)
			load.bytesIn.Store(0)
			load.bytesOut.Store(0)
		}
	}
}

func (s *slotStats) count(run exec.Run, cost exec.Cost) {
	if loads := s.loads.Load(); loads != nil && run.Slot >= 0 && !run.Invoked {
		load := &loads[run.Slot]
		load.nanoseconds.Add(int64(cost.Time))
		load.bytesIn.Add(cost.Request)
		load.bytesOut.Add(cost.Reply)
	}
}

// rows returns the slots from first to last that belong to this node's shard.
func (s *slotStats) rows(first, last int) (rows []row) {
	view, loads := s.data.View(), s.loads.Load()
	for slot := first; slot <= last; slot++ {
		if view.Owner(slot) != cmp.Or(view.MyMaster(), view.Myself()) {
			continue
		}
		metrics := []int64{int64(s.data.Slots.Len(slot))}
		if loads != nil {
			load := &loads[slot]
			metrics = append(metrics, time.Duration(load.nanoseconds.Load()).Microseconds(), load.bytesIn.Load(), load.bytesOut.Load())
		}
		rows = append(rows, row{slot, metrics})
	}
	return rows
}

func (s *slotStats) show(c plugins.Call) (err error) {
	var rows []row
	switch args := c.Args()[2:]; {
	case plugins.Is(args[0], "slotsrange") && len(args) == 3:
		rows, err = s.inRange(args[1], args[2])
	case plugins.Is(args[0], "orderby"):
		rows, err = s.ordered(args[1], args[2:])
	default:
		err = plugins.ErrSyntax
	}
	w, names := c.Reply(), metricNames()
	w.Array(len(rows))
	for _, r := range rows {
		w.Array(2)
		w.Int(int64(r.slot))
		w.Map(len(r.metrics))
		for i, value := range r.metrics {
			w.BulkString(names[i])
			w.Int(value)
		}
	}
	return err
}

func (s *slotStats) inRange(start, end []byte) ([]row, error) {
	first, errFirst := plugins.Slot(start)
	last, errLast := plugins.Slot(end)
	if err := cmp.Or(errFirst, errLast); err != nil {
		return nil, err
	}
	if first > last {
		return nil, fmt.Errorf("Start slot number %d is greater than end slot number %d", first, last)
	}
	return s.rows(first, last), nil
}

func (s *slotStats) ordered(name []byte, options [][]byte) ([]row, error) {
	limit, descending, err := parseOrder(options)
	if err != nil {
		return nil, err
	}
	rows, metric := s.rows(0, hashslot.Count-1), slices.IndexFunc(metricNames(), func(known string) bool { return plugins.Is(name, known) })
	if metric < 0 || len(rows) > 0 && metric >= len(rows[0].metrics) {
		return nil, errors.New("Unrecognized sort metric for ORDERBY. All but key-count need cluster-slot-stats-enabled.")
	}
	slices.SortStableFunc(rows, func(a, b row) int {
		if descending {
			a, b = b, a
		}
		return cmp.Compare(a.metrics[metric], b.metrics[metric])
	})
	return rows[:min(limit, len(rows))], nil
}

func parseOrder(options [][]byte) (limit int, descending bool, err error) {
	const usualLimit = 16
	limit, descending = usualLimit, true
	for limits, orders := 0, 0; len(options) > 0; options = options[1:] {
		switch word := options[0]; {
		case plugins.Is(word, "asc"), plugins.Is(word, "desc"):
			descending, orders = plugins.Is(word, "desc"), orders+1
		case plugins.Is(word, "limit") && len(options) > 1:
			n, err := plugins.Int(options[1])
			if err != nil || n < 1 || n > hashslot.Count {
				return 0, false, fmt.Errorf("Limit has to lie in between 1 and %d (maximum number of slots).", hashslot.Count)
			}
			limit, limits, options = int(n), limits+1, options[1:]
		default:
			return 0, false, plugins.ErrSyntax
		}
		if max(limits, orders) > 1 {
			return 0, false, errors.New("Multiple filters of the same type are disallowed.")
		}
	}
	return limit, descending, nil
}
