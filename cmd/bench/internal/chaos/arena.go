package chaos

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/wait"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

const (
	shards = 3
	// patience bounds each wait for the cluster.
	patience = time.Minute
)

// A member is a node whose peers reach it through the switchboard.
type member struct {
	*launch.Process
	id, host        string
	port, proxyPort int
	shard           int
	hangUp          []func() // nil while the node is meant to be down
}

// An arena is the cluster.
type arena struct {
	switchboard
	members []*member
	admin   *admin.Admin
	journal *log.Logger
}

func newArena(journal *log.Logger) *arena {
	return &arena{admin: admin.New(admin.Dialer{}), journal: journal}
}

func (a *arena) start(ctx context.Context, spec launch.Spec) error {
	spec = spec.With("--cluster-node-timeout", strconv.FormatInt(NodeTimeout.Milliseconds(), 10))
	var nodes launch.Nodes
	for i := range 2 * shards {
		m, err := startMember(ctx, spec, "127.0.0."+strconv.Itoa(11+i))
		if err != nil {
			return err
		}
		a.members, nodes = append(a.members, m), append(nodes, m.Process)
		m.id, err = m.Client.ClusterMyID(ctx).Result()
		if err := errors.Join(err, a.connect(ctx, m)); err != nil {
			return err
		}
		m.shard = i % shards
		a.journal.Printf("%s is %s, in shard %d", m.Addr, m.id, m.shard)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return nodes.Form(ctx, 1)
}

func startMember(ctx context.Context, spec launch.Spec, host string) (*member, error) {
	port, err1 := launch.FreePort()
	proxyPort, err2 := launch.FreePort()
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	spec.Host, spec.Port = host, port
	p, err := launch.Start(ctx, spec.With("--bind-source-addr", host, "--cluster-announce-ip", host,
		"--cluster-announce-port", strconv.Itoa(proxyPort), "--cluster-announce-bus-port", strconv.Itoa(proxyPort+launch.BusOffset)))
	return &member{Process: p, host: host, port: port, proxyPort: proxyPort}, err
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

// kill stops the nodes at one moment. It also closes their announced ports, so that peers are refused.
func (a *arena) kill(victims ...*member) {
	for _, m := range victims {
		a.journal.Print("kill -9 ", m.Addr)
		m.Freeze()
	}
	for _, m := range victims {
		m.Kill()
		for _, stop := range m.hangUp {
			stop()
		}
		m.hangUp = nil
	}
}

func (a *arena) restart(ctx context.Context, m *member) error {
	a.journal.Print("restart ", m.Addr)
	if err := a.connect(ctx, m); err != nil {
		return err
	}
	return m.Restart(ctx)
}

func (a *arena) freeze(m *member) (thaw func()) {
	a.journal.Print("freeze ", m.Addr)
	m.Freeze()
	return func() {
		a.journal.Print("thaw ", m.Addr)
		m.Thaw()
	}
}

func (a *arena) isolate(m *member) (heal func()) {
	a.journal.Print("isolate ", m.Addr)
	a.isolated.Store(&m.host)
	return func() {
		a.journal.Print("heal ", m.Addr)
		a.isolated.Store(nil)
	}
}

func (a *arena) close() {
	a.kill(a.members...)
	a.admin.Close()
}

// crashes reports the nodes that have ended by themselves.
func (a *arena) crashes() (err error) {
	for _, m := range a.members {
		if m.HasExited() && m.hangUp != nil {
			err = errors.Join(err, m.ExitError())
		}
	}
	return err
}

// announcedAs finds the member that a redirect names.
func (a *arena) announcedAs(addr string) *member {
	if i := slices.IndexFunc(a.members, func(m *member) bool { return strings.HasPrefix(addr, m.host+":") }); i >= 0 {
		return a.members[i]
	}
	return nil
}

// A lineup is the roles and slots of a cluster that has no problems.
type lineup struct {
	masters, replicas [shards]*member
	slots             [shards]admin.Slots
}

func (a *arena) awaitRecovery(ctx context.Context) (l lineup, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("the cluster has not recovered"))
	defer cancel()
	err = wait.Until(ctx, func() error {
		status, err := a.admin.Status(ctx, a.members[0].Addr)
		if err != nil {
			return err
		}
		if len(status.Problems) > 0 {
			return errors.New(strings.Join(status.Problems, "; "))
		}
		l, err = a.lineUp(status)
		return err
	})
	return l, err
}

// lineUp numbers the shards by the slots in their middle, which never move. A node can change shards:
// a replaced master may follow whoever took its last slot, and a spare replica then fills the gap.
func (a *arena) lineUp(status admin.Status) (l lineup, err error) {
	for shard := range shards {
		middle := (2*shard + 1) * hashslot.Count / (2 * shards)
		for _, node := range status.Members {
			m := a.announcedAs(node.Addr)
			if slices.Contains(node.Slots, middle) {
				m.shard, l.masters[shard], l.slots[shard] = shard, m, node.Slots
			} else if slices.Contains(status.Member(node.Master).Slots, middle) {
				m.shard, l.replicas[shard] = shard, m
			}
		}
		if l.replicas[shard] == nil {
			return l, fmt.Errorf("shard %d has no replica", shard)
		}
	}
	return l, nil
}

// masterOf asks a shard's nodes which of them leads, while the cluster may be in any state.
func (a *arena) masterOf(ctx context.Context, shard int) (*member, error) {
	var masters []*member
	for _, m := range a.members {
		if m.shard == shard {
			if info, _ := admin.Fields(a.admin.Client(m.Addr).Info(ctx, "replication")); info["role"] == "master" {
				masters = append(masters, m)
			}
		}
	}
	if len(masters) != 1 {
		return nil, fmt.Errorf("shard %d has %d masters", shard, len(masters))
	}
	return masters[0], nil
}
