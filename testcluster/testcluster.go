// Package testcluster starts real Troupe clusters inside a Go test.
//
// The nodes run in the test's process and listen on free loopback ports, so
// any Redis Cluster client can use them. They stop when the test ends, and
// their logs are shown only if it failed. Clusters of parallel tests are
// independent. Before they stop, every replica and a reload of every master's
// files are compared with the master, and a key that differs fails the test.
//
// Methods that change the cluster wait for the change and fail the test if it
// does not come, so call them from the test's goroutine.
package testcluster

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/membus"
)

// Options describes a cluster. The zero value is one master.
type Options struct {
	// Masters is the number of shards, which share the slots evenly.
	Masters int
	// Replicas is the number of replicas of each master.
	Replicas int
	// Standalone starts servers with cluster-enabled no, for clients that cannot use a cluster. With Replicas,
	// they are one shard, whose nodes answer as Sentinels for the name "mymaster". Masters must not exceed 1.
	Standalone bool
	// SelfRunning gives the nodes cluster-shards and cluster-replicas, so that they form the cluster and keep it in
	// shape on their own. Any node may then be a master, and Settle also waits until they have nothing left to do.
	SelfRunning bool
	// Transport is "nats", the default, or "tcp".
	Transport string
	// HTTP gives every node an http-port; see Node.URL.
	HTTP bool
	// Plugins returns what one node runs beside the standard plugins. It is
	// called at every start of a node, and must return new instances.
	Plugins func() []plugins.Plugin
	// Config sets configuration keys on every node. Unless it says otherwise,
	// the node timeout is two seconds, no data goes to disk, a full sync starts
	// at once, DEBUG is enabled and masterauth is requirepass.
	Config map[string]string
	// NodePlugins and NodeConfig add to Plugins and override Config for one node, whose index is
	// its place in Cluster.Nodes. They are called at every start, so a restart can change a node.
	NodePlugins func(index int) []plugins.Plugin
	NodeConfig  func(index int) map[string]string
	// SkipComparison leaves out the comparison of replicas and files with their masters when the test ends.
	SkipComparison bool
}

// Cluster is a running cluster.
type Cluster struct {
	t       testing.TB
	options Options
	faults  *membus.Faults
	links   *links

	formed          bool
	compared        sync.Once
	comparePatience time.Duration
	note            func(string)

	mu    sync.Mutex
	nodes []*Node
	ahead time.Duration
}

// Start starts a cluster, and returns once every slot is served and every replica is in sync.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	masters := max(options.Masters, 1)
	config := map[string]string{
		"cluster-transport": cmp.Or(options.Transport, "nats"), "cluster-node-timeout": "2000",
		"save": "", "repl-diskless-sync-delay": "0", "enable-debug-command": "yes",
	}
	maps.Copy(config, options.Config)
	options.Config = config
	c := &Cluster{t: t, options: options, faults: membus.NewFaults(1), links: newLinks(), comparePatience: comparePatience, note: notesFor(t)}
	for range masters * (1 + options.Replicas) {
		c.newNode()
	}
	switch {
	case options.Standalone:
		c.formStandalone()
	case options.SelfRunning:
		config["cluster-shards"] = strconv.Itoa(masters)
		c.startWithSeeds()
	default:
		c.formCluster(masters)
	}
	c.Settle()
	c.formed = true
	return c
}

func (c *Cluster) formCluster(masters int) {
	c.t.Helper()
	c.inParallel(c.nodes, func(i int, n *Node) error {
		if err := n.start(); err != nil {
			return err
		}
		if _, err := n.Do("CLUSTER", "SET-CONFIG-EPOCH", i+1); err != nil || i >= masters {
			return err
		}
		_, err := n.Do("CLUSTER", "ADDSLOTSRANGE", i*hashslot.Count/masters, (i+1)*hashslot.Count/masters-1)
		return err
	})
	c.inParallel(c.nodes, func(i int, n *Node) error { return n.meet(c.nodes[:i]) })
	c.inParallel(c.nodes[masters:], func(i int, n *Node) error { return n.follow(c.nodes[i%masters]) })
}

// startWithSeeds starts nodes that find each other.
func (c *Cluster) startWithSeeds() {
	c.t.Helper()
	if c.options.Replicas > 0 || c.options.SelfRunning {
		var seeds []string
		for _, n := range c.nodes {
			listener, err := n.listen(&n.busAddr) // The node keeps its claim on the port.
			c.check(err)
			c.check(listener.Close())
			seeds = append(seeds, n.busAddr)
		}
		c.options.Config["cluster-replicas"], c.options.Config["cluster-seeds"] = strconv.Itoa(c.options.Replicas), strings.Join(seeds, " ")
	}
	c.inParallel(c.nodes, func(_ int, n *Node) error { return n.start() })
}

func (c *Cluster) inParallel(nodes []*Node, do func(i int, n *Node) error) {
	c.t.Helper()
	c.check(errors.Join(concurrently(nodes, do)...))
}

func concurrently(nodes []*Node, do func(i int, n *Node) error) []error {
	errs := make([]error, len(nodes))
	var running sync.WaitGroup
	for i, n := range nodes {
		running.Go(func() { errs[i] = do(i, n) })
	}
	running.Wait()
	return errs
}

func (c *Cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("testcluster: %v", err)
	}
}

// Nodes returns every node, running or not: the first masters, then their
// replicas, then those that were added.
func (c *Cluster) Nodes() []*Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.nodes)
}

// Addrs returns the address of every node, in the order of Nodes.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, n := range c.Nodes() {
		addrs = append(addrs, n.Addr())
	}
	return addrs
}

// AddNode starts a node and joins it to the cluster, as a replica of master
// or, if that is nil, as a master without slots. In a standalone shard it is always a replica,
// and in a self-running cluster it finds its own place.
func (c *Cluster) AddNode(master *Node) *Node {
	c.t.Helper()
	peers := c.reachable()
	n := c.newNode()
	c.check(n.start())
	if !c.options.Standalone && !c.options.SelfRunning {
		c.check(n.meet(peers))
		if master != nil {
			c.check(n.follow(master))
		}
	}
	c.Settle()
	return n
}

// AdvanceClock moves forward the clock by which keys expire, on every node.
// Heartbeats and the timeouts of blocking commands keep real time.
func (c *Cluster) AdvanceClock(by time.Duration) {
	c.mu.Lock()
	c.ahead += by
	c.mu.Unlock()
	for _, n := range c.Nodes() {
		if running := n.running.Load(); running != nil {
			running.AdvanceClock(by)
		}
	}
}

func (c *Cluster) clockAhead() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ahead
}

// Slot returns the hash slot of a key.
func Slot(key string) int { return hashslot.Of([]byte(key)) }
