package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/troupekv/troupe/cmd/internal/launch"
)

const startTimeout = time.Minute

func declareRun(flags *flag.FlagSet, c console) action {
	var spec launch.Spec
	flags.StringVar(&spec.Path, "node", launch.NodeBinary(), "the node's `binary`")
	flags.IntVar(&spec.Port, "port", 0, "the first node's port, from which the others count up (default: free ports)")
	flags.BoolVar(&spec.HTTP, "http", true, "serve the dashboard and metrics from every node")
	flags.BoolVar(&spec.Standalone, "standalone", false, "run one standalone server or, with -replicas, a shard of them")
	selfRunning := flags.Bool("self-running", false, "give the nodes cluster-shards and three zones, so that they form and run the cluster themselves")
	masters := flags.Int("masters", 3, "the number of masters")
	replicas := flags.Int("replicas", 1, "the number of replicas for each master")
	return func(ctx context.Context, nodeFlags []string) (err error) {
		if spec.Standalone {
			given := map[string]bool{}
			flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
			if given["masters"] && *masters != 1 {
				return fmt.Errorf("%w: -standalone has one master", errUsage)
			}
			if *masters = 1; !given["replicas"] {
				*replicas = 0
			}
		}
		if *masters < 1 || *replicas < 0 {
			return fmt.Errorf("%w: -masters must be at least 1, and -replicas at least 0", errUsage)
		}
		if spec.Dir, err = os.MkdirTemp("", "troupe-"); err != nil {
			return err
		}
		defer os.RemoveAll(spec.Dir)
		// A short timeout lets whoever kills a node see the failover soon.
		spec = spec.With("--cluster-node-timeout", "2000").With(nodeFlags...)
		if err := runCluster(ctx, spec, localCluster{*masters, *replicas, *selfRunning && !spec.Standalone}, c); ctx.Err() == nil {
			return err
		}
		fmt.Fprintln(c.out, "\nStopped.")
		return nil
	}
}

// localCluster is the shape of a cluster on this machine.
type localCluster struct {
	masters, replicas int
	selfRunning       bool
}

func (l localCluster) size() int { return l.masters * (1 + l.replicas) }

func runCluster(ctx context.Context, spec launch.Spec, local localCluster, c console) error {
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	fmt.Fprintf(c.progress, "Starting %d nodes...\n", local.size())
	nodes, err := local.start(starting, spec)
	if err != nil {
		return err
	}
	defer nodes.Kill() // their data is about to be deleted, so there is nothing to hand over
	roles, err := local.roles(starting, nodes)
	if err != nil {
		return err
	}
	printWelcome(c, nodes, roles, spec)
	return watch(ctx, nodes, c)
}

func (l localCluster) start(ctx context.Context, spec launch.Spec) (launch.Nodes, error) {
	if spec.Standalone {
		return launch.StartStandalone(ctx, spec, l.replicas)
	}
	if l.selfRunning {
		return launch.StartSelfRunning(ctx, spec, l.size(), l.masters, l.replicas)
	}
	return launch.StartCluster(ctx, spec, l.masters, l.replicas)
}

// roles describes each node by its address, once the cluster has formed.
func (l localCluster) roles(ctx context.Context, nodes launch.Nodes) (map[string]string, error) {
	roles := map[string]string{}
	if !l.selfRunning {
		for i, p := range nodes {
			if roles[p.Addr] = "master"; i >= l.masters {
				roles[p.Addr] = "replica of " + nodes[i%l.masters].Addr
			}
		}
		return roles, nil
	}
	status, err := nodes[0].Settle(ctx)
	for _, m := range status.Members {
		if roles[m.Addr] = "zone " + m.Zone + "  " + m.Role; m.Master != "" {
			roles[m.Addr] += " of " + status.Member(m.Master).Addr
		}
	}
	return roles, err
}

func printWelcome(c console, nodes launch.Nodes, roles map[string]string, spec launch.Spec) {
	headline, cli := "The cluster is ready.", "redis-cli -c"
	if spec.Standalone {
		headline, cli = "The server is ready.", "redis-cli"
	}
	if spec.Standalone && len(nodes) > 1 {
		headline = "The shard is ready. Each node answers as a Sentinel too."
	}
	fmt.Fprint(c.out, headline, "\n\n")
	for _, p := range nodes {
		fmt.Fprintf(c.out, "  %s  pid %-7d %s  %s\n", p.Addr, p.PID(), p.URL, roles[p.Addr])
	}
	_, port, _ := net.SplitHostPort(nodes[0].Addr)
	if last := nodes[len(nodes)-1]; last.URL != "" {
		// The first node is the likelier one for the user to kill.
		fmt.Fprintf(c.out, "\nDashboard: %s\n", last.URL)
	}
	fmt.Fprintf(c.out, "\nTry:  %s -p %s set greeting hello\n", cli, port)
	fmt.Fprintf(c.out, "Logs: %s/PORT/node.log\nCtrl-C stops the nodes and deletes their data.\n", spec.Dir)
}

// watch reports nodes that end, and keeps the others going.
func watch(ctx context.Context, nodes launch.Nodes, c console) error {
	ended := make(chan error, len(nodes))
	for _, p := range nodes {
		go func() { ended <- p.ExitError() }()
	}
	for range nodes {
		select {
		case <-ctx.Done():
			return nil
		case err := <-ended:
			fmt.Fprintln(c.progress, err)
		}
	}
	return errors.New("every node has ended")
}
