package sentinel

import (
	"cmp"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/plugins"
)

const (
	errNoShard    plugins.Error = "ERR SENTINEL needs a standalone shard: set cluster-enabled no, cluster-replicas and cluster-seeds"
	errNoSuchName plugins.Error = "ERR No such master with that name"
)

func (s *Service) commands() []plugins.Command {
	const query = plugins.Stale | plugins.Loading | plugins.NoScript
	named := func(name string, run func(plugins.Call, *cluster.View) error, summary string) plugins.Command {
		return plugins.Command{Name: name, Syntax: "master-name", Arity: 3, Flags: query, Run: s.forName(run), Summary: summary}
	}
	failover := named("failover", s.failOver, "Has a replica take over, losing no write: this one, or else the freshest.")
	failover.Flags |= plugins.Admin
	return []plugins.Command{{Name: "sentinel", Arity: -2, Summary: "Answers for a standalone shard as a Sentinel does.", Subcommands: []plugins.Command{
		named("ckquorum", checkQuorum, "Tells whether the shard would survive the loss of its master."),
		failover,
		{Name: "get-master-addr-by-name", Syntax: "master-name", Arity: 3, Flags: query, Run: s.masterAddr, Summary: "Answers the master's host and port."},
		{Name: "get-primary-addr-by-name", Syntax: "master-name", Arity: 3, Flags: query, Run: s.masterAddr, Summary: "Is Valkey's name for GET-MASTER-ADDR-BY-NAME."},
		named("master", s.master, "Describes the master."),
		{Name: "masters", Arity: 2, Flags: query, Run: s.masters, Summary: "Describes the master, in a list."},
		{Name: "primaries", Arity: 2, Flags: query, Run: s.masters, Summary: "Is Valkey's name for MASTERS."},
		named("primary", s.master, "Is Valkey's name for MASTER."),
		named("replicas", s.replicas, "Describes the replicas."),
		named("sentinels", sentinels, "Describes the other nodes, each of which answers as this one does."),
		named("slaves", s.replicas, "Is the old name of REPLICAS."),
	}}}
}

// forName runs a subcommand if the name is this shard's, and the shard has a master.
func (s *Service) forName(run func(plugins.Call, *cluster.View) error) plugins.Handler {
	return func(c plugins.Call) error {
		switch view := s.View(); {
		case !inShard(view):
			return errNoShard
		case string(c.Args()[2]) != s.name.Get() || view.Owner(0) == nil:
			return errNoSuchName
		default:
			return run(c, view)
		}
	}
}

func (s *Service) masterAddr(c plugins.Call) error {
	err := s.forName(func(c plugins.Call, view *cluster.View) error {
		c.Reply().Strings(host(c, view.Owner(0)), port(c, view.Owner(0)))
		return nil
	})(c)
	if errors.Is(err, errNoSuchName) {
		c.Reply().NullArray()
		return nil
	}
	return err
}

func (s *Service) masters(c plugins.Call) error {
	view := s.View()
	if !inShard(view) {
		return errNoShard
	}
	if c.Reply().Array(view.Size()); view.Size() > 0 {
		return s.master(c, view)
	}
	return nil
}

func (s *Service) master(c plugins.Call, view *cluster.View) error {
	master := view.Owner(0)
	describe(c, master, s.name.Get(), "master",
		"role-reported", "master", "config-epoch", strconv.FormatUint(master.ConfigEpoch, 10), "quorum", strconv.Itoa(view.Quorum()),
		"num-slaves", strconv.Itoa(len(others(view, master))), "num-other-sentinels", strconv.Itoa(len(others(view, view.Myself()))))
	return nil
}

// replicas counts a replaced master among them, as Sentinel does.
func (s *Service) replicas(c plugins.Call, view *cluster.View) error {
	report, err := s.Report()
	if err != nil {
		return err
	}
	master := view.Owner(0)
	replicas := others(view, master)
	c.Reply().Array(len(replicas))
	for _, n := range replicas {
		role, link := "slave", "ok"
		if n.MasterID != master.ID || n.Is(cluster.Unsynced) {
			role, link = "s_down,slave", "err" // Clients choose where to read by the flags alone.
		}
		describe(c, n, net.JoinHostPort(host(c, n), port(c, n)), role,
			"role-reported", "slave", "master-link-status", link, "master-host", host(c, master), "master-port", port(c, master),
			"slave-repl-offset", strconv.FormatInt(report.Offsets[n.ID], 10))
	}
	return nil
}

func sentinels(c plugins.Call, view *cluster.View) error {
	peers := others(view, view.Myself())
	c.Reply().Array(len(peers))
	for _, n := range peers {
		describe(c, n, n.ID, "sentinel")
	}
	return nil
}

func checkQuorum(c plugins.Call, view *cluster.View) error {
	if reason := whyNoFailover(view); reason != "" {
		return plugins.Error("NOQUORUM " + reason)
	}
	c.Reply().Status("OK The shard can fail over")
	return nil
}

// others returns the nodes that have met, but for one.
func others(view *cluster.View, but *cluster.Node) []*cluster.Node {
	return slices.DeleteFunc(slices.Clone(view.Nodes()), func(n *cluster.Node) bool { return n == but || n.Is(cluster.Handshake|cluster.NoAddress) })
}

// describe writes a node's map. more holds further names and values in turn.
func describe(c plugins.Call, n *cluster.Node, name, flags string, more ...string) {
	if n.Is(cluster.Failed) && n.OwnsSlots() {
		flags = "o_down," + flags
	}
	if n.Is(cluster.Suspected|cluster.Failed) && !strings.HasPrefix(flags, "s_down") {
		flags = "s_down," + flags
	}
	fields := append([]string{"name", name, "ip", host(c, n), "port", port(c, n), "runid", n.ID, "flags", flags}, more...)
	c.Reply().Map(len(fields) / 2)
	for _, text := range fields {
		c.Reply().BulkString(text)
	}
}

func host(c plugins.Call, n *cluster.Node) string { return hostOf(n.SeenBy(clients.OverIPv6(c))) }

func hostOf(n *cluster.Node) string { return cmp.Or(n.Endpoint, n.IP) }

func port(c plugins.Call, n *cluster.Node) string {
	client := clients.Of(c)
	return strconv.Itoa(n.SeenBy(false).ClientPort(client != nil && client.TLS()))
}
