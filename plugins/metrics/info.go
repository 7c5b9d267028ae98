package metrics

import (
	"strconv"

	"github.com/troupekv/troupe/plugins/health"
)

// info exports the fields of INFO that operators graph. A field that the node lacks is left out.
func (s scrape) info(fields map[string]string) {
	s.add("node_info", "Always 1; the labels describe the node.", "version", "transport")(1, fields["troupe_version"], fields["cluster_transport"])
	s.add("keys", "Keys on this node, without those of slots that are arriving or have left.")(float64(health.KeysIn(fields)))
	for _, m := range []struct{ field, name, help string }{
		{"uptime_in_seconds", "uptime_seconds", "Time since the node started."},
		{"used_cpu_user", "cpu_user_seconds_total", "The process's CPU time in user mode."},
		{"used_cpu_sys", "cpu_system_seconds_total", "The process's CPU time in the kernel."},
		{"used_memory", "memory_used_bytes", "Memory that counts toward maxmemory."},
		{"used_memory_rss", "memory_resident_bytes", "The process's resident memory."},
		{"mem_go_heap", "memory_go_heap_bytes", "The size of the Go heap."},
		{"mem_clients_normal", "memory_clients_bytes", "Clients' buffers, which are part of the used memory."},
		{"maxmemory", "memory_limit_bytes", "maxmemory, or 0 for no limit."},
		{"connected_clients", "clients", "Connected clients."},
		{"blocked_clients", "clients_blocked", "Clients that wait in a blocking command."},
		{"total_connections_received", "connections_total", "Accepted connections."},
		{"rejected_connections", "connections_rejected_total", "Refused connections."},
		{"total_net_input_bytes", "network_received_bytes_total", "Bytes from clients."},
		{"total_net_output_bytes", "network_sent_bytes_total", "Bytes to clients."},
		{"keyspace_hits", "keyspace_hits_total", "Reads that found their key."},
		{"keyspace_misses", "keyspace_misses_total", "Reads that did not find their key."},
		{"expired_keys", "keys_expired_total", "Keys that expired."},
		{"evicted_clients", "clients_evicted_total", "Clients closed for maxmemory-clients."},
		{"evicted_keys", "keys_evicted_total", "Keys evicted for maxmemory."},
		{"connected_slaves", "replicas", "Linked replicas."},
		{"master_repl_offset", "replication_offset_bytes", "This node's place in its shard's stream of writes."},
		{"master_link_status", "replication_link_up", "1 if this replica is linked to its master."},
		{"sync_full", "replication_full_syncs_total", "Full syncs served."},
		{"sync_partial_ok", "replication_partial_syncs_total", "Partial syncs served."},
		{"loading", "loading", "1 while data is being loaded."},
		{"rdb_changes_since_last_save", "snapshot_unsaved_changes", "Changes since the last snapshot."},
		{"rdb_last_save_time", "snapshot_timestamp_seconds", "When the last snapshot was saved."},
		{"rdb_last_bgsave_status", "snapshot_ok", "0 if the last background save failed."},
		{"aof_last_write_status", "aof_ok", "0 if the last write to the append-only file failed."},
	} {
		if value, ok := number(fields[m.field]); ok {
			s.add(m.name, m.help)(value)
		}
	}
}

func number(text string) (value float64, ok bool) {
	switch text {
	case "ok", "up":
		return 1, true
	case "err", "down":
		return 0, true
	}
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil
}
