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
	masters := flags.Int("masters", 3, "the number of masters")
	replicas := flags.Int("replicas", 1, "the number of replicas for each master")
	return func(ctx context.Context, nodeFlags []string) (err error) {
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
	nodes, err := launch.StartNodes(starting, spec, masters*(1+replicas))
	if err != nil {
		return err
	}
	defer nodes.Kill() // their data is about to be deleted, so there is nothing to hand over
	if err := nodes.Form(starting, replicas); err != nil {
		return err
	}
	printWelcome(c, nodes, masters, spec.Dir)
	return watch(ctx, nodes, c)
}

func printWelcome(c console, nodes launch.Nodes, masters int, dir string) {
	fmt.Fprint(c.out, "The cluster is ready.\n\n")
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
	fmt.Fprintf(c.out, "\nTry:  redis-cli -c -p %s set greeting hello\n", port)
	fmt.Fprintf(c.out, "Logs: %s/PORT/node.log\nCtrl-C stops the nodes and deletes their data.\n", dir)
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
