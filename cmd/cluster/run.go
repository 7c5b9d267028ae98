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
		if err := runCluster(ctx, spec, *masters, *replicas, c); ctx.Err() == nil {
			return err
		}
		fmt.Fprintln(c.out, "\nStopped.")
		return nil
	}
}

func runCluster(ctx context.Context, spec launch.Spec, masters, replicas int, c console) error {
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	fmt.Fprintf(c.progress, "Starting %d nodes...\n", masters*(1+replicas))
	nodes, err := startFormed(starting, spec, masters, replicas)
	if err != nil {
		return err
	}
	defer nodes.Kill() // their data is about to be deleted, so there is nothing to hand over
	printWelcome(c, nodes, masters, spec)
	return watch(ctx, nodes, c)
}

func startFormed(ctx context.Context, spec launch.Spec, masters, replicas int) (launch.Nodes, error) {
	if spec.Standalone {
		return launch.StartStandalone(ctx, spec, replicas)
	}
	nodes, err := launch.StartNodes(ctx, spec, masters*(1+replicas))
	if err != nil {
		return nil, err
	}
	if err := nodes.Form(ctx, replicas); err != nil {
		nodes.Kill()
		return nil, err
	}
	return nodes, nil
}

func printWelcome(c console, nodes launch.Nodes, masters int, spec launch.Spec) {
	headline, cli := "The cluster is ready.", "redis-cli -c"
	if spec.Standalone {
		headline, cli = "The server is ready.", "redis-cli"
	}
	if spec.Standalone && len(nodes) > 1 {
		headline = "The shard is ready. Each node answers as a Sentinel too."
	}
	fmt.Fprint(c.out, headline, "\n\n")
	for i, p := range nodes {
		role := "master"
		if i >= masters {
			role = "replica of " + nodes[i%masters].Addr
		}
		fmt.Fprintf(c.out, "  %s  pid %-7d %s  %s\n", p.Addr, p.PID(), p.URL, role)
	}
	_, port, _ := net.SplitHostPort(nodes[0].Addr)
	if last := nodes[len(nodes)-1]; last.URL != "" {
		// A replica's page outlives the master that the user kills.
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
