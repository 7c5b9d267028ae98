package config

// In these tables a comma in a default stands for a space, and a key without a
// default exists only in files.

// inertKeys tune parts of Redis or Valkey that Troupe does not have, or that it
// builds differently. The keys of the standard plugins are here for nodes that lack those.
const inertKeys = `
	activedefrag=no active-defrag-cycle-max=25 active-defrag-cycle-min=1 active-defrag-cycle-us=500
	active-defrag-ignore-bytes=104857600 active-defrag-max-scan-fields=1000
	active-defrag-threshold-lower=10 active-defrag-threshold-upper=100
	active-expire-effort=1 activerehashing=yes dynamic-hz=yes hz=10 hash-seed=
	disable-thp=yes jemalloc-bg-thread=yes key-memory-histograms=no ignore-warnings=
	maxmemory-eviction-tenacity=10
	lazyfree-lazy-eviction=no lazyfree-lazy-expire=no lazyfree-lazy-server-del=no
	lazyfree-lazy-user-del=no lazyfree-lazy-user-flush=no replica-lazy-flush|slave-lazy-flush=no

	io-threads=1 io-threads-do-reads=no events-per-io-thread=2 lookahead=16 prefetch-batch-max-size=16
	server-cpulist|server_cpulist= bio-cpulist|bio_cpulist= bgsave-cpulist|bgsave_cpulist=
	aof-rewrite-cpulist|aof_rewrite_cpulist= oom-score-adj-values=0,200,800
	max-new-connections-per-cycle=10 max-new-tls-connections-per-cycle=1

	always-show-logo=no set-proc-title=yes proc-title-template={title},{listen-addr},{server-mode}
	crash-memcheck-enabled=yes use-exit-on-panic=no watchdog-period=0
	enable-debug-assert=no debug-context= extended-redis-compatibility=no
	syslog-facility=local0 syslog-ident=redis locale-collate=
	databases=1 enable-module-command=disabled propagation-error-behavior=ignore
	sanitize-dump-payload=always lua-replicate-commands=yes lua-enable-deprecated-api=no
	busy-reply-threshold|lua-time-limit=5000

	hash-max-listpack-entries|hash-max-ziplist-entries=128 hash-max-listpack-value|hash-max-ziplist-value=64
	list-max-listpack-size|list-max-ziplist-size=-2 list-compress-depth=0
	list-max-ziplist-entries=512 list-max-ziplist-value=64
	set-max-intset-entries=512 set-max-listpack-entries=128 set-max-listpack-value=64
	zset-max-listpack-entries|zset-max-ziplist-entries=128 zset-max-listpack-value|zset-max-ziplist-value=64
	stream-node-max-bytes=4096 stream-node-max-entries=100 stream-idmp-duration=100 stream-idmp-maxsize=100
	hll-sparse-max-bytes=3000 array-slice-size=4096 array-sparse-kmax=10 array-sparse-kmin=5
	vset-force-single-threaded-execution=no

	rdbcompression=no rdbchecksum=yes rdb-del-sync-files=no rdb-save-incremental-fsync=yes
	rdb-version-check=strict rdb-key-save-delay=0 key-load-delay=0 loading-process-events-interval-bytes=2097152
	aof-rewrite-incremental-fsync=yes aof-use-rdb-preamble=yes no-appendfsync-on-rewrite=no

	repl-diskless-sync=yes repl-diskless-sync-max-replicas=0 repl-diskless-load=swapdb repl-disable-tcp-nodelay=no
	repl-backlog-ttl=0
	dual-channel-replication-enabled=no replica-full-sync-buffer-limit=0
	replica-priority|slave-priority=100 replica-announced=yes replica-ignore-disk-write-errors=yes

	cluster-compatibility-sample-ratio=0 cluster-config-save-behavior=sync
	cluster-slot-migration-handoff-max-lag-bytes=1048576 cluster-slot-migration-log-max-len=1000
	cluster-slot-migration-write-pause-timeout=10000 slot-migration-max-failover-repl-bytes=0

	slowlog-entry-max-argc=32 slowlog-entry-max-string-len=128
	commandlog-large-reply-max-len=128 commandlog-large-request-max-len=128
	commandlog-reply-larger-than=1048576 commandlog-request-larger-than=1048576

	tls-dh-params-file= tls-prefer-server-ciphers=no
	tls-session-cache-size=20480
	rdma-completion-vector=-1 rdma-rx-size=1048576
`

// refusedKeys maps the reason for which keys accept only their defaults to those keys.
func refusedKeys() map[string]string {
	return map[string]string{
		"the node logs to standard output or to logfile":                 `syslog-enabled=no`,
		"leave the process's OOM score to the service manager":           `oom-score-adj=no`,
		"C modules cannot be loaded; Troupe is extended with Go plugins": `loadmodule`,
		"commands cannot be renamed; restrict them with ACL rules":       `rename-command`,
		"a node is always a cluster member; use CLUSTER REPLICATE":       `replicaof|slaveof= sentinel`,
		"a cluster has only database 0":                                  `cluster-databases=1`,
		"there is no RDMA transport":                                     `rdma-port=0 rdma-bind=`,
		"a replica holds exactly its master's data": `
			replica-read-only|slave-read-only=yes replica-ignore-maxmemory|slave-ignore-maxmemory=yes import-mode=no`,
		"the append-only file has no timestamps":       `aof-timestamp-enabled=no`,
		"a damaged append-only file stops the start":   `aof-load-corrupt-tail-max-size=0`,
		"a rewrite removes the files that it replaces": `aof-disable-auto-gc=no`,
		"Troupe does not have this feature": `
			maxmemory-clients=0
			cluster-announce-client-ipv4= cluster-announce-client-ipv6=
			cluster-announce-client-port=0 cluster-announce-client-tls-port=0
			cluster-blacklist-ttl=60 cluster-manual-failover-timeout=5000 cluster-slot-stats-enabled=no
			availability-zone= socket-mark-id=0 unixsocketgroup=
			tls-auth-clients-user=off tls-auto-reload-interval=0`,
		"private keys must not be encrypted":                     `tls-key-file-pass= tls-client-key-file-pass=`,
		"the ciphers are those that Go's TLS holds to be secure": `tls-ciphers= tls-ciphersuites=`,
	}
}
