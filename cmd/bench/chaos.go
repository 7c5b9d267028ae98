package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/troupekv/troupe/cmd/internal/launch"
)

const (
	// A fault lasts long enough for any server to fail over, and is followed by
	// as long a calm.
	faultLength = 5 * nodeTimeout / 2
	// An outage is a gap between two acknowledged writes that is longer than this.
	outageGap = 100 * time.Millisecond
)

// A member is a node whose peers reach it through the switchboard.
type member struct {
	*launch.Process
	host            string
	port, proxyPort int
	hangUp          []func()
}

type arena struct {
	switchboard
	members []*member // the masters, then their replicas
}

func (b *bench) chaos(ctx context.Context) error {
	name := fmt.Sprintf("Chaos, %d faults: ", b.faultCount())
	rows := []row{
		{name: name + "writes acknowledged", unit: "writes"},
		{name: name + "acknowledged and lost", unit: "writes"},
		{name: name + "unavailable, mean of shards", unit: "s"},
	}
	return b.perTransport(rows, func(c contender, flags ...string) ([]float64, error) {
		spec, err := b.clusterSpec(c, flags)
		if err != nil {
			return nil, err
		}
		a := &arena{}
		defer a.close()
		if err := a.start(ctx, spec); err != nil {
			return nil, err
		}
		return a.underLoad(ctx, func(writers []*writer) error { return b.inflictFaults(ctx, c, a, writers) })
	})
}

func (b *bench) faultCount() int { return max(1, int(b.soak/(2*faultLength))) }

// inflictFaults follows the same schedule for every contender.
func (b *bench) inflictFaults(ctx context.Context, c contender, a *arena, writers []*writer) error {
	random := rand.New(rand.NewPCG(b.seed, 0))
	kinds := []string{"kill", "freeze", "partition"}
	first := random.IntN(len(kinds))
	for i := range b.faultCount() {
		kind, shard := kinds[(first+i)%len(kinds)], random.IntN(shards)
		b.status.show("%s, fault %d: %s the master of shard %d", c.name, i+1, kind, shard)
		if err := a.inflict(ctx, kind, writers[shard].master()); err != nil {
			return err
		}
		if err := pause(ctx, faultLength); err != nil {
			return err
		}
	}
	return nil
}

func (a *arena) inflict(ctx context.Context, kind string, m *member) error {
	switch kind {
	case "kill":
		m.kill()
		if err := pause(ctx, faultLength); err != nil {
			return err
		}
		return errors.Join(m.Restart(ctx), a.connect(ctx, m))
	case "freeze":
		m.Freeze()
		defer m.Thaw()
	default:
		a.isolated.Store(&m.host)
		defer a.isolated.Store(nil)
	}
	return pause(ctx, faultLength)
}

func (a *arena) start(ctx context.Context, spec launch.Spec) error {
	var nodes launch.Nodes
	for i := range 2 * shards {
		m, err := startMember(ctx, spec, "127.0.0."+strconv.Itoa(11+i))
		if err != nil {
			return err
		}
		a.members, nodes = append(a.members, m), append(nodes, m.Process)
		if err := a.connect(ctx, m); err != nil {
			return err
		}
	}
	return nodes.Form(ctx, 1)
}

func startMember(ctx context.Context, spec launch.Spec, host string) (m *member, err error) {
	m = &member{host: host}
	for m.port == m.proxyPort {
		var err1, err2 error
		m.port, err1 = launch.FreePort()
		m.proxyPort, err2 = launch.FreePort()
		if err := errors.Join(err1, err2); err != nil {
			return nil, err
		}
	}
	spec.Host, spec.Port = host, m.port
	m.Process, err = launch.Start(ctx, spec.With("--bind-source-addr", host, "--cluster-announce-ip", host,
		"--cluster-announce-port", strconv.Itoa(m.proxyPort), "--cluster-announce-bus-port", strconv.Itoa(m.proxyPort+launch.BusOffset)))
	return m, err
}

func (a *arena) connect(ctx context.Context, m *member) error {
	addr := func(port int) string { return net.JoinHostPort(m.host, strconv.Itoa(port)) }
	for _, offset := range []int{0, launch.BusOffset} {
		stop, err := a.forward(ctx, addr(m.proxyPort+offset), addr(m.port+offset))
		if err != nil {
			return err
		}
		m.hangUp = append(m.hangUp, stop)
	}
	return nil
}

// kill also closes the node's announced ports, so that peers are refused.
func (m *member) kill() {
	m.Kill()
	for _, stop := range m.hangUp {
		stop()
	}
	m.hangUp = nil
}

func (a *arena) close() {
	for _, m := range a.members {
		m.kill()
	}
}

// underLoad writes to every shard while faults runs, and then takes stock.
func (a *arena) underLoad(ctx context.Context, faults func([]*writer) error) ([]float64, error) {
	writing, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	var writers []*writer
	for shard := range shards {
		w := newWriter(keyOf(shard), a.members[shard], a.members[shards+shard])
		defer w.close()
		writers = append(writers, w)
		running.Go(func() { w.run(writing) })
	}
	err := faults(writers)
	stop()
	running.Wait()
	if err != nil {
		return nil, err
	}
	var acknowledged, lost int
	var outage time.Duration
	for _, w := range writers {
		missing, err := w.countLost(ctx)
		if err != nil {
			return nil, err
		}
		acknowledged, lost, outage = acknowledged+len(w.acknowledged), lost+missing, outage+w.outage
	}
	return []float64{float64(acknowledged), float64(lost), outage.Seconds() / shards}, nil
}
