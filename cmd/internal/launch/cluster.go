package launch

import (
	"context"
	"slices"

	"github.com/troupekv/troupe/cmd/internal/admin"
)

// Nodes is a group of processes.
type Nodes []*Process

// StartNodes runs n nodes that do not know each other. If the spec has a port,
// they count up from it. On an error none is left running.
func StartNodes(ctx context.Context, spec Spec, n int) (Nodes, error) {
	specs, err := spec.onPorts(n)
	if err != nil {
		return nil, err
	}
	return startAll(ctx, specs)
}

// onPorts returns n copies of the spec, with free ports or with ones that count up from its own.
func (s Spec) onPorts(n int) (specs []Spec, err error) {
	specs = slices.Repeat([]Spec{s}, n)
	for i := range specs {
		if s.Port != 0 {
			specs[i].Port += i
		} else if specs[i].Port, err = FreePort(); err != nil {
			return nil, err
		}
	}
	return specs, nil
}

func startAll(ctx context.Context, specs []Spec) (nodes Nodes, err error) {
	for _, spec := range specs {
		p, err := Start(ctx, spec)
		if err != nil {
			nodes.Kill()
			return nil, err
		}
		nodes = append(nodes, p)
	}
	return nodes, nil
}

// StartCluster is StartNodes and then Form.
func StartCluster(ctx context.Context, spec Spec, masters, replicas int) (Nodes, error) {
	nodes, err := StartNodes(ctx, spec, masters*(1+replicas))
	if err != nil {
		return nil, err
	}
	if err := nodes.Form(ctx, replicas); err != nil {
		nodes.Kill()
		return nil, err
	}
	return nodes, nil
}

// Form makes a cluster of the nodes, with the given replicas for each master,
// and waits until it serves. The masters come first, in the order of their
// slots, and the others follow them in turn.
func (nodes Nodes) Form(ctx context.Context, replicas int) error {
	a := admin.New(admin.Dialer{})
	defer a.Close()
	plan, err := a.Create(ctx, nodes.Addrs(), replicas)
	if err != nil {
		return err
	}
	return plan.Run(ctx, func(int) {})
}

// Addrs lists the nodes' client addresses.
func (nodes Nodes) Addrs() []string {
	addrs := make([]string, len(nodes))
	for i, p := range nodes {
		addrs[i] = p.Addr
	}
	return addrs
}

// Kill crashes every node.
func (nodes Nodes) Kill() {
	for _, p := range nodes {
		p.Kill()
	}
}
