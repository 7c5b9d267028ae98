package health

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// The states of a shard's promise that no reply is undone.
const (
	On      = "on"
	Off     = "off"
	Waiting = "waiting"
)

// Report is what a node says of itself and its shard.
type Report struct {
	// Unlinked marks a replica without a link to its master.
	Unlinked bool
	// Promise is empty for a server that knows of none. Reason says why it is not On.
	Promise, Reason string
	// WaitingFor and Members, the in-sync set, hold node ids.
	WaitingFor, Members []string
	InSync              bool
	// Voters holds, in a master's report, the ids of those whose majority must agree to a failover.
	Voters    []string
	CommitLag int64
	// Held counts the clients whose replies wait now. Holds and HoldTime are totals.
	Held, Holds int64
	HoldTime    time.Duration
	Zone        string
	// Planner is nil unless the node has cluster-shards.
	Planner *Planner
}

// ParseInfo reads the name:value lines of INFO and CLUSTER INFO.
func ParseInfo(text string) map[string]string {
	fields := map[string]string{}
	for line := range strings.SplitSeq(text, "\r\n") {
		if name, value, ok := strings.Cut(line, ":"); ok {
			fields[name] = value
		}
	}
	return fields
}

// ReportOf reads the fields of INFO replication and, if they are there, those of INFO server and cluster.
func ReportOf(info map[string]string) Report {
	number := func(field string) int64 {
		n, _ := strconv.ParseInt(info[field], 10, 64) // zero if absent
		return n
	}
	ids := func(field string) []string { return strings.Fields(strings.ReplaceAll(info[field], ",", " ")) }
	var planner *Planner
	if shards := number("cluster_shards_wanted"); shards > 0 {
		planner = &Planner{int(shards), int(number("cluster_replicas_wanted")), info["cluster_doing"], info["cluster_waiting_for"]}
	}
	return Report{
		Zone: info["availability_zone"], Planner: planner,
		Unlinked: info["role"] == "slave" && info["master_link_status"] != "up",
		Promise:  info["reply_promise"], Reason: info["reply_promise_reason"],
		WaitingFor: ids("reply_promise_waiting_for"), Members: ids("in_sync_members"), Voters: ids("in_sync_voters"),
		InSync: info["in_sync"] == "1", CommitLag: number("commit_lag_bytes"),
		Held: number("replies_held"), Holds: number("replies_held_total"),
		HoldTime: time.Duration(number("replies_held_usec")) * time.Microsecond,
	}
}

// AwaitsReplicas reports whether a master keeps an in-sync set, or is about to. A new
// shard's promise is off for a moment; it stays off only for a setting or for other servers.
func (r Report) AwaitsReplicas() bool {
	if r.Promise != Off {
		return r.Promise != ""
	}
	return r.Reason != "" && !strings.Contains(r.Reason, "replica-ack") && !strings.Contains(r.Reason, "Redis")
}

// MeanHold is how long replies were held on average since an earlier report, which may be the zero one.
func (r Report) MeanHold(since Report) time.Duration {
	if r.Holds <= since.Holds || r.HoldTime < since.HoldTime {
		return 0
	}
	return (r.HoldTime - since.HoldTime) / time.Duration(r.Holds-since.Holds)
}

// KeysIn sums up the databases among the fields of INFO keyspace.
func KeysIn(info map[string]string) (total int64) {
	for name, value := range info {
		var database, keys int64
		if _, err := fmt.Sscanf(name+":"+value, "db%d:keys=%d", &database, &keys); err == nil {
			total += keys
		}
	}
	return total
}
