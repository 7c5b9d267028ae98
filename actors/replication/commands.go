package replication

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
)

const maxAnnouncedAddress = 255

// handshake is what a replica has said of itself before it asks for a sync.
type handshake struct {
	ip   string
	port int64
	// eof and psync2 are its capabilities.
	eof, psync2 bool
	// snapshotOnly is for tools such as redis-cli --rdb.
	snapshotOnly bool
	kind         syncKind
	// node is its id, once it has answered the challenge.
	node      string
	challenge challenge
}

func (r *Replication) commands() []plugins.Command {
	const admin = plugins.Admin | plugins.NoScript
	return []plugins.Command{
		{Name: "psync", Syntax: "replicationid offset [FAILOVER]", Arity: -3, Flags: admin | plugins.NoMulti | plugins.AllowPause, Run: r.psync,
			Summary: "Makes this connection a replica's, resuming from an offset if it can."},
		{Name: "sync", Arity: 1, Flags: admin | plugins.NoMulti | plugins.AllowPause, Run: r.psync,
			Summary: "Sends a snapshot, and then every write."},
		{Name: "replconf", Syntax: "[option value ...]", Arity: -1, Run: r.replconf,
			Flags:   admin | plugins.Loading | plugins.Stale | plugins.AllowBusy | plugins.AllowPause,
			Summary: "Describes a replica to its master."},
		{Name: "replhello", Syntax: "node-id nonce", Arity: 3, Run: r.replHello,
			Flags:   admin | plugins.NoAuth | plugins.NoMulti | plugins.Loading | plugins.Stale | plugins.AllowBusy,
			Summary: "Proves this master's node id to one of its replicas, which then proves its own."},
		{Name: "role", Arity: 1, Flags: plugins.NoScript | plugins.Loading | plugins.Stale | plugins.Fast, Run: r.role,
			Categories: plugins.CategoryAdmin | plugins.CategoryDangerous,
			Summary:    "Answers whether this node is a master or a replica, and how far its stream has come."},
		{Name: "wait", Syntax: "numreplicas timeout", Arity: 3, Categories: plugins.CategoryConnection | plugins.CategoryBlocking, Run: r.wait,
			Tips:    []string{"request_policy:all_shards", "response_policy:agg_min"},
			Summary: "Waits until some replicas have this connection's writes."},
		{Name: "replicaof", Syntax: "<host port | NO ONE>", Arity: 3, Flags: admin | plugins.Stale, Run: r.replicaOf,
			Summary: "Has a standalone node replicate another server, or stop. A cluster has CLUSTER REPLICATE."},
		{Name: "slaveof", Syntax: "<host port | NO ONE>", Arity: 3, Flags: admin | plugins.Stale, Run: r.replicaOf,
			Summary: "Is the old name of REPLICAOF."},
		{Name: "failover", Syntax: "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]", Arity: -1, Flags: admin | plugins.Stale, Run: r.failOver,
			Summary: "Has a standalone master change places with a replica, losing no write. A cluster has CLUSTER FAILOVER."},
	}
}

func (r *Replication) handshakeOf(c plugins.Call) (clients.Conn, *handshake, error) {
	client, ok := c.Client().(clients.Conn)
	if !ok {
		return nil, nil, errors.New("this command needs a client's connection")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.handshakes[client.ID()] == nil {
		r.handshakes[client.ID()] = &handshake{kind: syncKind{format: rdb.Format{Usual: rdb.Version10}}}
		client.Attach(clients.OnRelease(func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			delete(r.handshakes, client.ID())
		}))
	}
	return client, r.handshakes[client.ID()], nil
}

func (r *Replication) replconf(c plugins.Call) error {
	args := c.Args()[1:]
	if len(args)%2 != 0 {
		return plugins.ErrSyntax
	}
	// These belong to an established link, and are never answered.
	if len(args) > 0 && (plugins.Is(args[0], "ack") || plugins.Is(args[0], "getack")) && c.CanBlock() {
		return nil
	}
	_, h, err := r.handshakeOf(c)
	for ; err == nil && len(args) > 0; args = args[2:] {
		err = h.set(strings.ToLower(string(args[0])), args[1])
	}
	c.Reply().OK()
	return err
}

func (h *handshake) set(option string, value []byte) (err error) {
	switch option {
	case "listening-port":
		h.port, err = plugins.Int(value)
	case "ip-address":
		if len(value) > maxAnnouncedAddress {
			return fmt.Errorf("REPLCONF ip-address provided by replica instance is too long: %d bytes", len(value))
		}
		h.ip = string(value)
	case "capa":
		h.eof = h.eof || plugins.Is(value, "eof")
		h.psync2 = h.psync2 || plugins.Is(value, "psync2")
		// Redis announces no version, but only 8 and later have this.
		if plugins.Is(value, "rdb-channel-repl") {
			h.kind.format = rdb.FormatOf("8.8", "")
		}
		if plugins.Is(value, ownFormat) {
			h.kind.format = rdb.Own()
		}
	case "version":
		h.kind.format = rdb.FormatOf("", string(value))
	case "proof":
		err = h.takeProof(string(value))
	case "rdb-only":
		h.snapshotOnly, err = strconv.ParseBool(string(value))
	case "rdb-filter-only":
		if !plugins.Is(value, "functions") {
			return fmt.Errorf("Unsupported rdb-filter-only option: %s", value)
		}
		h.kind.functionsOnly, h.snapshotOnly = true, true
	default:
		return fmt.Errorf("Unrecognized REPLCONF option: %s", option)
	}
	return err
}

func (r *Replication) psync(c plugins.Call) error {
	client, h, err := r.handshakeOf(c)
	if err != nil {
		return err
	}
	if args := c.Args(); len(args) > 3 && plugins.Is(args[3], "failover") {
		if err := r.takeOver(string(args[1])); err != nil {
			return err
		}
	}
	if err := r.cannotFeed(h); err != nil {
		return err
	}
	f := &feed{handshake: *h, replication: r, legacy: len(c.Args()) == 1}
	if (f.legacy || f.snapshotOnly) && f.kind.format.Timed == 0 {
		f.kind.format.Timed, f.kind.format.ExtendedStreams = rdb.Own().Timed, true // It is a tool that wants a backup.
	}
	// In a cluster, the servers that have several databases are those that have Valkey's format.
	f.kind.oneDatabase = !c.Standalone() && f.kind.format.Timed != rdb.VersionValkey
	if args := c.Args(); !f.legacy {
		next, err := plugins.Int(args[2])
		if err != nil {
			return err
		}
		f.wantedID, f.wantedOffset = string(args[1]), next-1
	}
	client.Detach(f.serve)
	return nil
}

func (r *Replication) cannotFeed(h *handshake) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.Data.View().Recovering():
		return plugins.Error("NOMASTERLINK Can't SYNC until this master is sure to lead its shard")
	case r.Data.IsReplica() && h.node != "":
		return plugins.Error("NOMASTERLINK This node is no longer a master")
	case r.Data.IsReplica() && !r.linkIsUp():
		return plugins.Error("NOMASTERLINK Can't SYNC while not connected with my master")
	}
	return nil
}
