package latency

import (
	"fmt"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/plugins"
)

const barWidth = 50

func (s *Service) graph(c plugins.Call) error {
	h := s.spikes.of(c.Args()[2])
	if len(h.spikes) == 0 {
		return fmt.Errorf("No samples available for event '%.128s'", c.Args()[2])
	}
	c.Reply().Verbatim("txt", h.graph(time.Now().Unix()))
	return nil
}

func (h history) graph(now int64) string {
	low, _, high := h.spread()
	var text strings.Builder
	fmt.Fprintf(&text, "%s - high %d ms, low %d ms (all time high %d ms)\n", h.event, high, low, h.worst)
	for _, spike := range h.spikes {
		age := time.Duration(now-spike.second) * time.Second
		bar := strings.Repeat("#", int(max(spike.millis*barWidth/high, 1)))
		fmt.Fprintf(&text, "%10s ago %6d ms %s\n", age, spike.millis, bar)
	}
	return text.String()
}

func (h history) spread() (low, mean, high int64) {
	low = h.worst
	for _, spike := range h.spikes {
		low, high = min(low, spike.millis), max(high, spike.millis)
		mean += spike.millis
	}
	return low, mean / int64(len(h.spikes)), high
}

func (s *Service) doctor(c plugins.Call) error {
	var text strings.Builder
	for _, h := range s.spikes.all() {
		_, mean, _ := h.spread()
		fmt.Fprintf(&text, "%s: %d latency spikes, %d ms on average and %d ms at worst.\n  %s\n",
			h.event, len(h.spikes), mean, h.worst, advice(h.event))
	}
	if s.spikeAfter() == never {
		text.WriteString("Spikes are not being recorded. To start, use CONFIG SET latency-monitor-threshold <milliseconds>.\n")
	} else if text.Len() == 0 {
		fmt.Fprintf(&text, "Nothing has taken %v or longer.\n", s.spikeAfter())
	}
	c.Reply().Verbatim("txt", text.String())
	return nil
}

func advice(event string) string {
	return map[string]string{
		commandEvent:       "A slow command holds up its slot. SLOWLOG GET names it.",
		fastCommandEvent:   "These commands do little work, so the node probably had to wait for a CPU or for swapped memory.",
		exec.ExpiryDelay:   "Deleting expired keys overran its time slice. Check whether the node is short of CPU.",
		exec.EvictionDelay: "Writes had to evict many keys first. Raise maxmemory, or write more evenly.",
		exec.SnapshotDelay: "Writes waited while a save or a full sync began, which in turn waits for running writes. Look for slow ones in SLOWLOG GET.",
		exec.SyncDelay:     "Replies waited for the disk. Use a faster one, or appendfsync everysec.",
	}[event]
}
