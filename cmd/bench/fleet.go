package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/troupekv/troupe/cmd/bench/internal/load"
	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/wait"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

const connections = 50

// cores are lists for taskset. The spare one, for a replica or a second master,
// is the client's if there are only two.
type cores struct{ server, client, spare, all string }

// A server is a contender's one master, which owns every slot.
type server struct {
	*launch.Process
	contender
	spec  launch.Spec
	peers launch.Nodes
}

// A fleet is a server for each contender, all on the same core.
type fleet struct {
	*bench
	servers []*server
}

// A tuning changes how a contender is run.
type tuning func(contender, launch.Spec) launch.Spec

// withFlags tunes every contender alike.
func withFlags(flags ...string) tuning {
	return func(_ contender, spec launch.Spec) launch.Spec { return spec.With(flags...) }
}

// withFleet runs work on new servers, which keep no files unless the flags say so.
func (b *bench) withFleet(ctx context.Context, work func(*fleet) error, flags ...string) error {
	return b.withTunedFleet(ctx, withFlags(flags...), work)
}

func (b *bench) withTunedFleet(ctx context.Context, tune tuning, work func(*fleet) error) error {
	b.status.show("starting")
	f := &fleet{bench: b}
	for _, c := range b.contenders {
		s, err := b.startServer(ctx, c, tune)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		defer s.stop()
		f.servers = append(f.servers, s)
	}
	err := f.each(func(s *server) error {
		if s.spec.Standalone {
			return nil
		}
		return awaitUp(ctx, s.Process)
	})
	if err != nil {
		return err
	}
	return work(f)
}

func (b *bench) startServer(ctx context.Context, c contender, tune tuning) (*server, error) {
	spec, err := b.spec(c, b.cores.server, tune)
	if err != nil {
		return nil, err
	}
	p, err := launch.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	if !spec.Standalone {
		// At once: Valkey stays down for five more seconds if it ever finds itself without slots.
		if err := p.Client.ClusterAddSlotsRange(ctx, 0, hashslot.Count-1).Err(); err != nil {
			p.Kill()
			return nil, err
		}
	}
	return &server{Process: p, contender: c, spec: spec}, nil
}

func (s *server) stop() {
	s.peers.Kill()
	s.Kill()
	os.RemoveAll(s.spec.Dir)
}

// addPeer joins another node, as a master without slots.
func (s *server) addPeer(ctx context.Context, cpus string) (*launch.Process, error) {
	spec := s.spec
	spec.CPUs = cpus
	peer, err := launch.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	s.peers = append(s.peers, peer)
	host, port, _ := net.SplitHostPort(s.Addr)
	if err := peer.Client.ClusterMeet(ctx, host, port).Err(); err != nil {
		return nil, err
	}
	if err := awaitUp(ctx, peer); err != nil {
		return nil, err
	}
	id := peer.Client.ClusterMyID(ctx).Val()
	return peer, wait.Until(ctx, func() error {
		nodes, err := s.Client.ClusterNodes(ctx).Result()
		if err == nil && !strings.Contains(nodes, id) {
			return errors.New("the server has not met its peer")
		}
		return err
	})
}

func awaitUp(ctx context.Context, p *launch.Process) error {
	return wait.Until(ctx, func() error { return expectField(p.Client.ClusterInfo(ctx), "cluster_state", "ok") })
}

// follow makes a peer the server's replica and waits for its first sync.
func (s *server) follow(ctx context.Context, peer *launch.Process) error {
	if err := peer.Client.ClusterReplicate(ctx, s.Client.ClusterMyID(ctx).Val()).Err(); err != nil {
		return err
	}
	return wait.Until(ctx, func() error { return expectField(peer.Client.Info(ctx, "replication"), "master_link_status", "up") })
}

// run does some work on new connections.
func (s *server) run(ctx context.Context, w load.Work) (load.Result, error) {
	client, err := load.Dial(s.Addr, connections)
	if err != nil {
		return load.Result{}, err
	}
	defer client.Close()
	return client.Run(ctx, w)
}

// fill runs an op once on each of the first n keys.
func (s *server) fill(ctx context.Context, op load.Op, n int) error {
	_, err := s.run(ctx, load.Work{Op: op, Keys: n, Count: n, InOrder: true, Pipeline: 16})
	return err
}

// each visits the servers in a random order, and stops at the first error.
func (f *fleet) each(visit func(*server) error) error {
	return f.eachIndex(func(_ int, s *server) error { return visit(s) })
}

func (f *fleet) eachIndex(visit func(int, *server) error) error {
	for _, i := range rand.Perm(len(f.servers)) {
		s := f.servers[i]
		if err := visit(i, s); err != nil {
			if s.HasExited() {
				err = errors.Join(err, s.ExitError())
			}
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

func (f *fleet) fill(ctx context.Context, op load.Op, n int) error {
	f.status.show("writing %s keys", count(n))
	return f.each(func(s *server) error { return s.fill(ctx, op, n) })
}

func (f *fleet) loadScript(ctx context.Context, script string) (sha string, err error) {
	err = f.each(func(s *server) (err error) {
		sha, err = s.Client.ScriptLoad(ctx, script).Result()
		return err
	})
	return sha, err
}

// measure adds rows, for each of which take returns one figure.
func (f *fleet) measure(take func(*server) ([]float64, error), rows ...row) {
	f.status.show("%s", rows[0].name)
	figures := make([][]float64, len(f.servers))
	err := f.eachIndex(func(i int, s *server) (err error) {
		figures[i], err = take(s)
		return err
	})
	if err != nil {
		f.table.fail(rows[0].name, err)
		return
	}
	f.table.addAll(rows, "", figures)
}

func expectField(reply *redis.StringCmd, name, want string) error {
	fields, err := admin.Fields(reply)
	if err == nil && fields[name] != want {
		return fmt.Errorf("%s is %q, not %q", name, fields[name], want)
	}
	return err
}

func expectKeys(ctx context.Context, p *launch.Process, want int) error {
	keys, err := p.Client.DBSize(ctx).Result()
	if err == nil && int(keys) != want {
		return fmt.Errorf("%s holds %d keys, not %d", p.Addr, keys, want)
	}
	return err
}
