package dashboard

import (
	"fmt"
	"math"
	"strconv"
	"sync"
	"time"

	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/health"
)

const (
	// shortestWindow is how long a report is reused, however many ask for it.
	shortestWindow = 500 * time.Millisecond
	// longestWindow is the age at which figures no longer describe the present.
	longestWindow = 5 * time.Second

	mostMoves    = 64
	mostFailures = 16
)

// report is what one node says of itself. It is not changed once made.
type report struct {
	Load    load    `json:"load"`
	Traffic traffic `json:"traffic"`
	Moves   []move  `json:"moves"`
	// Failures holds the latest atomic moves that did not succeed.
	Failures []event `json:"failures,omitempty"`
	// View is the digest of the node's topology. It is zero from an older Troupe.
	View uint32 `json:"view"`
	// Lags is by replica. A master knows them better than gossip does.
	Lags map[string]int64 `json:"lags"`
	// Health is nil from an older Troupe.
	Health *health.Report `json:"health"`
	Down   bool           `json:"down"`
	// Hold is the mean time for which replies were held since the last report.
	Hold time.Duration `json:"hold"`
}

type load struct {
	Rate     int64 `json:"rate"`
	Keys     int64 `json:"keys"`
	Memory   int64 `json:"memory"`
	Clients  int64 `json:"clients"`
	Unlinked bool  `json:"unlinked"`
}

type move struct {
	Slots  []slotRange `json:"slots"`
	From   string      `json:"from"`
	To     string      `json:"to"`
	Atomic bool        `json:"atomic"`
	State  string      `json:"state"`
}

// meter makes this node's reports. Its rates are the differences between two readings.
type meter struct {
	mu     sync.Mutex
	last   reading
	report *report
}

type reading struct {
	time     time.Time
	slots    []plugins.SlotStats
	commands []plugins.CommandStats
}

func (m *meter) read(host plugins.Host, now time.Time) *report {
	m.mu.Lock()
	defer m.mu.Unlock()
	window := now.Sub(m.last.time)
	if window < shortestWindow {
		return m.report
	}
	next := reading{now, host.Slots(), host.Commands()}
	info, topology, moves := host.Info("memory", "clients", "replication", "keyspace", "server", "cluster"), host.Topology(), host.Moves()
	r := &report{
		Load: readLoad(info), Moves: openMoves(moves), Failures: failedMoves(moves), Lags: replicaLags(topology),
		Health: new(health.ReportOf(info)), Down: !topology.Up, View: digest(topology),
	}
	if window <= longestWindow {
		r.Traffic = trafficBetween(m.last, next)
		r.Load.Rate, r.Hold = r.Traffic.Rate, r.Health.MeanHold(*m.report.Health)
	}
	m.last, m.report = next, r
	return r
}

func trafficBetween(last, next reading) traffic {
	seconds := next.time.Sub(last.time).Seconds()
	// A rare command must not be rounded away.
	perSecond := func(n int64) int64 { return max(int64(math.Round(float64(n)/seconds)), min(n, 1)) }
	t := traffic{Measured: true}

	before := make([]uint32, hashslot.Count)
	for _, slot := range last.slots {
		before[slot.Slot] = slot.Commands
	}
	var total int64
	for _, slot := range next.slots {
		if n := int64(slot.Commands - before[slot.Slot]); n > 0 {
			total += n
			t.Heat[slot.Slot*len(t.Heat)/hashslot.Count] += n
			t.Hottest = append(t.Hottest, hotSlot{slot.Slot, perSecond(n), slot.Keys, slot.Bytes})
		}
	}
	t.Rate = perSecond(total)
	for i, n := range t.Heat {
		t.Heat[i] = perSecond(n)
	}

	earlier := map[string]plugins.CommandStats{}
	for _, c := range last.commands {
		earlier[c.Name] = c
	}
	for _, c := range next.commands {
		// CONFIG RESETSTAT makes the differences negative.
		if calls, spent := c.Calls-earlier[c.Name].Calls, c.Time-earlier[c.Name].Time; calls > 0 && spent >= 0 {
			rate := perSecond(calls)
			t.Commands = append(t.Commands, busyCommand{c.Name, rate, spent.Nanoseconds() / calls * rate})
		}
	}
	t.rank(mostReported)
	return t
}

func readLoad(info map[string]string) load {
	l := load{Unlinked: info["master_link_status"] == "down"}
	l.Memory, _ = strconv.ParseInt(info["used_memory"], 10, 64)
	l.Clients, _ = strconv.ParseInt(info["connected_clients"], 10, 64)
	// Slots would count the keys of a move at both of its ends.
	l.Keys = health.KeysIn(info)
	return l
}

func openMoves(all []plugins.Move) (open []move) {
	for _, m := range all {
		if !m.Done && len(open) < mostMoves {
			open = append(open, move{slotRanges(m.Slots), m.Source, m.Target, m.Atomic, m.State})
		}
	}
	return open
}

func failedMoves(all []plugins.Move) (failures []event) {
	for _, m := range all {
		if m.Failure != "" && len(failures) < mostFailures {
			failures = append(failures, event{
				Kind: moveFailed, Time: m.Updated, Node: m.Target, From: m.Source, Slots: slotRanges(m.Slots),
				Move: m.ID, Cause: fmt.Sprintf("%.300s", m.Failure),
			})
		}
	}
	return failures
}

func replicaLags(topology plugins.Topology) map[string]int64 {
	lags := map[string]int64{}
	for _, n := range topology.Nodes {
		if n.Master == topology.Myself {
			lags[n.ID] = n.Lag
		}
	}
	return lags
}
