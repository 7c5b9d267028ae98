package config

// In these tables a comma in a default stands for a space, and a key without a
// default exists only in files. Values that mean the same may follow a default, each after a bar.

// inertKeys maps the reason for which keys do not apply to Troupe to those keys. They take any value, so that
// the files and tools of Redis and Valkey work. The keys of the standard plugins are here for nodes that lack those.
func inertKeys() map[string]string {
	return map[string]string{
		"there is no jemalloc, and slabs are always compacted in the background": `
			activedefrag=no active-defrag-cycle-max=25 active-defrag-cycle-min=1 active-defrag-cycle-us=500
			active-defrag-ignore-bytes=104857600 active-defrag-max-scan-fields=1000
			active-defrag-threshold-lower=10 active-defrag-threshold-upper=100 jemalloc-bg-thread=yes`,
		"there is no periodic task to tune: keys are deleted when they are due, and tables resize as they are written": `
			active-expire-effort=1 activerehashing=yes dynamic-hz=yes hz=10`,
		"large values are always freed in the background": `
			lazyfree-lazy-eviction=no lazyfree-lazy-expire=no lazyfree-lazy-server-del=no
			lazyfree-lazy-user-del=no lazyfree-lazy-user-flush=no replica-lazy-flush|slave-lazy-flush=no`,
		"there is no event loop: each connection runs by itself, on any core": `
			io-threads=1 io-threads-always-active=no io-threads-do-reads=no events-per-io-thread=2 lookahead=16 prefetch-batch-max-size=16
			max-new-connections-per-cycle=10 max-new-tls-connections-per-cycle=1 loading-process-events-interval-bytes=2097152`,
		"a reply is always a copy of its value, since the slot goes on while it is sent": `
			min-io-threads-avoid-copy-reply=7 min-string-size-avoid-copy-reply=16384 min-string-size-avoid-copy-reply-threaded=65536`,
		"threads have no fixed jobs; pin the whole process with taskset or CPUAffinity": `
			server-cpulist|server_cpulist= bio-cpulist|bio_cpulist= bgsave-cpulist|bgsave_cpulist= aof-rewrite-cpulist|aof_rewrite_cpulist=`,
		"snapshots need no fork, so huge pages do them no harm": `disable-thp=yes`,
		"the node prints no logo, and its title is always its command line, without passwords": `
			always-show-logo=no set-proc-title=yes proc-title-template={title},{listen-addr},{server-mode}`,
		"it serves to debug Redis or Valkey itself": `
			crash-memcheck-enabled=yes use-exit-on-panic=no watchdog-period=0 enable-debug-assert=no debug-context=
			ignore-warnings= rdb-key-save-delay=0 key-load-delay=0`,
		"the node always reports itself as Redis 7.2": `extended-redis-compatibility=no`,
		"it belongs to a feature that Troupe refuses to turn on": `
			syslog-facility=local0 syslog-ident=redis oom-score-adj-values=0,200,800
			rdma-completion-vector=-1 rdma-rx-size=1048576`,
		"it belongs to a command or type that Troupe lacks": `
			key-memory-histograms=no
			array-slice-size=4096 array-sparse-kmax=10 array-sparse-kmin=5 vset-force-single-threaded-execution=no`,
		"commands are not sampled for whether they would work in a cluster": `cluster-compatibility-sample-ratio=0`,
		"Redis and Valkey ignore it too":                                    `lua-replicate-commands=yes list-max-ziplist-entries=512 list-max-ziplist-value=64`,
		"scripts always have getfenv and setfenv, and never newproxy":       `lua-enable-deprecated-api|lua-enable-insecure-api=no`,
		"lists are not compressed":                                          `list-compress-depth=0`,
		"this node lacks the plugin that it belongs to": `
			busy-reply-threshold|lua-time-limit=5000 list-max-listpack-size|list-max-ziplist-size=-2
			hash-max-listpack-entries|hash-max-ziplist-entries=512 hash-max-listpack-value|hash-max-ziplist-value=64
			set-max-intset-entries=512 set-max-listpack-entries=128 set-max-listpack-value=64
			zset-max-listpack-entries|zset-max-ziplist-entries=128 zset-max-listpack-value|zset-max-ziplist-value=64
			stream-node-max-bytes=4096 stream-node-max-entries=100 hll-sparse-max-bytes=3000`,
		"snapshots and RESTORE payloads are always checked in full": `sanitize-dump-payload=always rdbchecksum=yes`,
		"snapshots are not compressed":                              `rdbcompression=no`,
		"the append-only file always begins with a snapshot":        `aof-use-rdb-preamble=yes`,
		"replies wait for the disk, so it is never left behind, and large files are synced as they are written": `
			no-appendfsync-on-rewrite=no rdb-save-incremental-fsync=yes aof-rewrite-incremental-fsync=yes cluster-config-save-behavior=sync`,
		"replies wait for replicas, so nothing is held back from them": `repl-disable-tcp-nodelay=no`,
		"a replica never skips a write, and leaves the in-sync set while it cannot apply or store one": `
			propagation-error-behavior=ignore replica-ignore-disk-write-errors=yes`,
		"the backlog is the stream that the append-only file and slot moves read too, so it stays": `repl-backlog-ttl=0`,
		"a full sync uses one connection, and leaves no file behind": `
			dual-channel-replication-enabled=no replica-full-sync-buffer-limit=0 rdb-del-sync-files=no
			repl-diskless-sync=yes repl-diskless-sync-max-replicas=0 repl-diskless-load=swapdb`,
		"a slot move pauses writes when its target has caught up, and gives up if the handover takes long": `
			cluster-slot-migration-handoff-max-lag-bytes=1048576 cluster-slot-migration-write-pause-timeout=10000
			slot-migration-max-failover-repl-bytes=0`,
		"the node always notices new certificate files by itself": `tls-auto-reload-interval=0`,
		"Go's TLS orders the ciphers itself, has none with DH parameters, and leaves sessions with the clients": `
			tls-dh-params-file= tls-prefer-server-ciphers=no tls-session-cache-size=20480`,
	}
}

// refusedKeys maps the reason for which keys accept only their defaults to those keys.
func refusedKeys() map[string]string {
	return map[string]string{
		"the node logs to standard output or to logfile":                                    `syslog-enabled=no`,
		"leave the process's OOM score to the service manager":                              `oom-score-adj=no`,
		"C modules cannot be loaded; Troupe is extended with Go plugins":                    `loadmodule`,
		"commands cannot be renamed; restrict them with ACL rules":                          `rename-command`,
		"a node cannot be a Sentinel":                                                       `sentinel`,
		"strings are always compared by their bytes":                                        `locale-collate=|C|POSIX|C.UTF-8|C.utf8`,
		"each process hashes with a random seed, so a SCAN cursor is good on one node only": `hash-seed=`,
		"there is no RDMA transport":                                                        `rdma-port=0 rdma-bind=`,
		"a replica holds exactly its master's data": `
			replica-read-only|slave-read-only=yes replica-ignore-maxmemory|slave-ignore-maxmemory=yes`,
		"the append-only file has no timestamps":       `aof-timestamp-enabled=no`,
		"a damaged append-only file stops the start":   `aof-load-corrupt-tail-max-size=0`,
		"a rewrite removes the files that it replaces": `aof-disable-auto-gc=no`,
		"Troupe does not have this feature": `
			cluster-blacklist-ttl=60 cluster-message-gossip-perc=10 cluster-manual-failover-timeout=5000
			replica-announced=yes socket-mark-id=0 unixsocketgroup=
			tls-auth-clients-user=off`,
		"private keys must not be encrypted":                     `tls-key-file-pass= tls-client-key-file-pass=`,
		"the ciphers are those that Go's TLS holds to be secure": `tls-ciphers= tls-ciphersuites=`,
	}
}
