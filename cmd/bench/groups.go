package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
)

// A group is rows that share their servers.
type group struct {
	name, about string
	run         func(*bench, context.Context) error
}

// standardGroups are what "all" stands for.
func standardGroups() []group {
	return []group{
		{"strings", "SET and GET at pipelines 1, 16 and 64, and one client's round trip", (*bench).strings},
		{"replica", "SET and GET with a replica, which only Troupe waits for", (*bench).withReplica},
		{"defaults", "SET on Troupe's defaults, with a replica and alone", (*bench).defaults},
		{"ttl", "SET and GET on keys that expire", (*bench).withTTLs},
		{"aof", "SET and GET with the append-only file", (*bench).withAOF},
		{"counters", "INCR and MSET", (*bench).counters},
		{"standalone", "SET, GET, and MSET and MGET across slots, with cluster-enabled no", (*bench).standalone},
		{"hashes", "HSET and HGET", (*bench).hashes},
		{"fields", "HSETEX, HEXPIRE, HGETEX and HTTL", (*bench).fieldExpiry},
		{"lists", "LPUSH, LPOP and LRANGE", (*bench).lists},
		{"sets", "SADD, ZADD and ZRANGE", (*bench).sets},
		{"streams", "XADD", (*bench).streams},
		{"lua", "a job queue's script", (*bench).lua},
		{"actors", "asking a durable actor, and messages between actors; it builds a node", (*bench).actors},
		{"wasm", "a sandboxed command; it builds a module", (*bench).wasm},
		{"shapes", "one hot key, one hash tag, large values, 1,000 connections", (*bench).shapes},
		{"latency", "tail latency at half of Valkey's top rate", (*bench).latency},
		{"snapshot", "latency and memory during a snapshot, RDB load, full sync", (*bench).snapshot},
		{"memory", "resident bytes per string key", (*bench).memory},
		{"collections", "resident bytes per small hash, list, set and sorted set", (*bench).collections},
		{"idle", "an idle node's memory and CPU", (*bench).idle},
		{"churn", "memory after mass deletion and under maxmemory", (*bench).churn},
		{"publish", "PUBLISH from one node to another", (*bench).publish},
		{"migrate", "an atomic slot move and its pause", (*bench).migrate},
		{"reshard", "redis-cli --cluster reshard, which must be on PATH", (*bench).reshard},
		{"failover", "time without writes after a crash, a freeze and SIGTERM", (*bench).failover},
		{"holds", "how long writes wait for a replica that is killed or frozen", (*bench).holds},
	}
}

func longGroups() []group {
	return []group{
		{"growth", "ten times the keys, and five times under one hash tag", (*bench).growth},
		{"shifting", "memory after value sizes have shifted for -soak", (*bench).shifting},
		{"chaos", "linearizability, writes lost and time unavailable under faults for -soak", (*bench).chaos},
	}
}

func chooseGroups(list string) (chosen []group, err error) {
	known := slices.Concat(standardGroups(), longGroups())
	for name := range strings.SplitSeq(strings.ToLower(list), ",") {
		name = strings.TrimSpace(name)
		switch i := slices.IndexFunc(known, func(g group) bool { return g.name == name }); {
		case name == "all":
			chosen = append(chosen, standardGroups()...)
		case i >= 0:
			chosen = append(chosen, known[i])
		default:
			return nil, fmt.Errorf("-rows: there is no group %q; -h lists them", name)
		}
	}
	return chosen, nil
}

func printGroups(w io.Writer) {
	list := func(title string, groups []group) {
		fmt.Fprintf(w, "\n%s\n", title)
		for _, g := range groups {
			fmt.Fprintf(w, "  %-12s %s\n", g.name, g.about)
		}
	}
	list(`Groups, for which "all" stands:`, standardGroups())
	list("Long groups, measured only by name:", longGroups())
}
