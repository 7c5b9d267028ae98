package memory

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/plugins"
)

// report is the node's memory at one moment, in bytes.
type report struct {
	used, peak, overhead, clients, slabs, backlog int64
	// resident and heap are the whole process's. resident is 0 if the system does not tell.
	resident int64
	heap     heapFigures
}

func (k *Keeper) report() report {
	e := k.data
	used, clients := k.observe(), e.Memory.Clients.Load()
	return report{
		used: used, peak: max(used, k.peak.Load()), overhead: min(e.Slots.Overhead()+clients, used), clients: clients, slabs: e.Slots.Store.Mapped(),
		backlog: k.backlog(), resident: residentBytes(), heap: readHeap(),
	}
}

func (k *Keeper) backlog() int64 {
	oldest := k.data.Stream.Oldest()
	return k.data.Stream.Offset() - oldest
}

func (r report) dataset() int64 { return r.used - r.overhead }

func residentBytes() int64 {
	var size, resident int64
	if statm, err := os.ReadFile("/proc/self/statm"); err == nil {
		_, _ = fmt.Sscan(string(statm), &size, &resident) // Unknown is 0.
	}
	return resident * int64(os.Getpagesize())
}

func ratio(a, b int64) float64 { return float64(a) / float64(b) }

func human(bytes int64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%dB", bytes)
	}
	size, units := float64(bytes)/1024, "KMGTPE"
	for ; size >= 1024; size /= 1024 {
		units = units[1:]
	}
	return fmt.Sprintf("%.2f%c", size, units[0])
}

func (k *Keeper) infoSections() []plugins.InfoSection {
	return []plugins.InfoSection{
		{Name: "Memory", Fields: k.memoryFields},
		{Name: "Stats", Fields: func(add func(name, value string)) {
			add("evicted_keys", strconv.FormatInt(k.evicted.Load(), 10))
		}},
	}
}

func (k *Keeper) memoryFields(add func(name, value string)) {
	number := func(name string, n int64) { add(name, strconv.FormatInt(n, 10)) }
	size := func(name string, bytes int64) {
		number(name, bytes)
		add(name+"_human", human(bytes))
	}
	r := k.report()
	size("used_memory", r.used)
	if r.resident > 0 {
		size("used_memory_rss", r.resident)
		add("mem_fragmentation_ratio", fmt.Sprintf("%.2f", ratio(r.resident, r.used)))
		number("mem_fragmentation_bytes", r.resident-r.used)
	}
	size("used_memory_peak", r.peak)
	add("used_memory_peak_perc", fmt.Sprintf("%.2f%%", 100*ratio(r.used, r.peak)))
	number("used_memory_overhead", r.overhead)
	number("used_memory_dataset", r.dataset())
	size("maxmemory", k.limit.Get())
	add("maxmemory_policy", k.policyName.Get())
	number("mem_not_counted_for_evict", k.data.Slots.FeedBytes())
	number("mem_slabs", r.slabs)
	number("mem_go_heap", r.heap.held())
	number("mem_clients_normal", r.clients)
	number("mem_replication_backlog", r.backlog)
	number("lazyfree_pending_objects", k.data.Slots.DiscardedKeys())
}

func (k *Keeper) commands() []plugins.Command {
	everyShard := []string{"nondeterministic_output", "request_policy:all_shards", "response_policy:special"}
	return []plugins.Command{{Name: "memory", Summary: "Reports on memory.", Arity: -2, Subcommands: []plugins.Command{{
		Name: "stats", Arity: 2, Tips: everyShard, Run: k.stats,
		Summary: "Breaks down the node's use of memory.",
	}, {
		Name: "doctor", Arity: 2, Tips: everyShard, Run: k.doctor,
		Summary: "Explains anything unusual about the node's use of memory.",
	}, {
		Name: "malloc-stats", Arity: 2, Tips: everyShard, Run: k.allocators,
		Summary: "Shows what the slabs and the Go heap hold.",
	}, {
		Name: "purge", Arity: 2, Tips: []string{"request_policy:all_shards", "response_policy:all_succeeded"}, Run: purge,
		Summary: "Collects garbage now, and returns free memory to the system.",
	}}}}
}

func (k *Keeper) stats(c plugins.Call) error {
	r, keys, m := k.report(), k.data.Slots.Count(), c.Reply().BeginMap()
	m.Field("peak.allocated").Int(r.peak)
	m.Field("total.allocated").Int(r.used)
	m.Field("replication.backlog").Int(r.backlog)
	m.Field("clients.normal").Int(r.clients)
	m.Field("overhead.total").Int(r.overhead)
	m.Field("keys.count").Int(keys)
	m.Field("keys.bytes-per-key").Int(r.dataset() / max(keys, 1))
	m.Field("dataset.bytes").Int(r.dataset())
	m.Field("dataset.percentage").Float(100 * ratio(r.dataset(), r.used))
	m.Field("peak.percentage").Float(100 * ratio(r.used, r.peak))
	m.Field("slabs.resident").Int(r.slabs)
	m.Field("go-heap.resident").Int(r.heap.held())
	if r.resident > 0 {
		m.Field("fragmentation").Float(ratio(r.resident, r.used))
		m.Field("fragmentation.bytes").Int(r.resident - r.used)
	}
	m.End()
	return nil
}

func (k *Keeper) doctor(c plugins.Call) error {
	r := k.report()
	var findings strings.Builder
	note := func(applies bool, format string, bytes int64) {
		if applies {
			fmt.Fprintf(&findings, format+"\n", human(bytes))
		}
	}
	notable := max(r.used/4, 64<<20)
	note(k.overLimit(), "The data and clients' buffers exceed maxmemory by %s. Writes are refused if maxmemory-policy finds nothing to evict.", k.counted()-k.limit.Get())
	note(k.data.Slots.Store.Sparse(), "Deletions left gaps in %s of slabs. They are being compacted.", r.slabs)
	note(r.heap.spare() > notable, "The Go heap holds %s of garbage and free space. MEMORY PURGE returns it.", r.heap.spare())
	note(r.heap.gaps > notable, "Deleted large values left %s of gaps in the Go heap. Only new values or a restart fill them.", r.heap.gaps)
	note(r.clients > notable, "Clients' buffers hold %s. Look at tot-mem in CLIENT LIST, and consider maxmemory-clients.", r.clients)
	note(r.backlog > notable, "The replication backlog holds %s. Check repl-backlog-size, and look for a slow replica.", r.backlog)
	if findings.Len() == 0 {
		findings.WriteString("Nothing is unusual about this node's memory.\n")
	}
	c.Reply().Verbatim("txt", findings.String())
	return nil
}

func (k *Keeper) allocators(c plugins.Call) error {
	r := k.report()
	c.Reply().Verbatim("txt", fmt.Sprintf(
		"slabs: %d\ngo heap, live at the last collection: %d\ngo heap, objects: %d\ngo heap, gaps: %d\ngo heap, free: %d\n",
		r.slabs, r.heap.live, r.heap.objects, r.heap.gaps, r.heap.free))
	return nil
}

func purge(c plugins.Call) error {
	returnMemory(true)
	c.Reply().OK()
	return nil
}
