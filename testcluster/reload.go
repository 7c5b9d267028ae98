package testcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/node"
	"github.com/troupekv/troupe/plugins"
)

// persists reports whether the node was started with a snapshot or an append-only file.
func (n *Node) persists() bool {
	return n.setting("save") != "" || strings.EqualFold(n.setting("appendonly"), "yes")
}

// compareFiles loads a copy of the master's files into a scratch node.
func (p *probe) compareFiles() error {
	if p.node.dirShown.Load() {
		return errors.New("the test has asked for its Dir, and may have changed the files")
	}
	dir, err := os.MkdirTemp("", "testcluster")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	at, err := p.copyFiles(dir)
	if err != nil {
		return err
	}
	scratch := &Node{cluster: p.node.cluster, index: p.node.index, dir: dir, scratch: true}
	defer scratch.claims.Release()
	running, err := scratch.startInPlaceOf(p.node)
	if err != nil {
		return err
	}
	defer running.Close()
	reloaded := scratch.newProbe()
	defer reloaded.close()
	if reached, err := reloaded.position(); err != nil || reached.offset != at.offset {
		return errors.Join(errors.New("they do not end at the master's offset"), err)
	}
	return p.compare(reloaded, at)
}

// copyFiles copies what a restart would load, once that holds every write.
func (p *probe) copyFiles(into string) (position, error) {
	var before map[string]string
	err := awaitWithin(p.patience, func() (err error) {
		switch before, err = p.readInfo("replication", "persistence"); {
		case err != nil:
			return final{err}
		case before["role"] != "master":
			return final{errors.New("it has been replaced")}
		case before["aof_last_write_status"] != "ok" || before["aof_last_bgrewrite_status"] != "ok":
			return final{errors.New("its disk fails")}
		case before["aof_rewrite_in_progress"] != "0" || before["rdb_bgsave_in_progress"] != "0" || before["commit_lag_bytes"] != "0":
			return errors.New("it is still writing them")
		}
		return nil
	})
	if err != nil {
		return position{}, err
	}
	if before["aof_enabled"] == "1" {
		err = p.copyAppendOnlyFiles(into)
	} else {
		err = p.copySnapshot(into)
	}
	after, infoErr := p.readInfo("replication", "persistence")
	if infoErr == nil && (positionOf(after) != positionOf(before) || after["aof_rewrites"] != before["aof_rewrites"] || after["aof_rewrite_in_progress"] != "0") {
		err = errMoved
	}
	return positionOf(before), errors.Join(err, infoErr)
}

func (p *probe) copyAppendOnlyFiles(into string) error {
	from, err := p.path("appenddirname")
	if err != nil {
		return err
	}
	return os.CopyFS(filepath.Join(into, "appendonlydir"), os.DirFS(from))
}

// copySnapshot saves first, since the last snapshot may rightly be old.
func (p *probe) copySnapshot(into string) error {
	snapshot, err := p.snapshot()
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(into, "dump.rdb"), snapshot, 0o600)
}

// startInPlaceOf starts a node that knows no peer and takes no write, not even from its plugins:
// a member without slots, or a standalone replica that never reaches its master.
func (n *Node) startInPlaceOf(master *Node) (*node.Node, error) {
	set := n.newPlugins()
	if !slices.Equal(typeNames(set), master.pluginTypes) {
		return nil, errors.New("the test's plugins are no longer those that the master runs")
	}
	clients, bus, err := n.listenForClientsAndPeers()
	if err != nil {
		return nil, err
	}
	config := master.loadingConfig(set)
	config["save"], config["enable-debug-command"] = "", "yes"
	config["cluster-transport"], config["cluster-allow-reads-when-down"] = "tcp", "yes"
	if n.cluster.options.Standalone {
		config["cluster-enabled"], config["replicaof"] = "no", "127.0.0.1 1"
	}
	running, err := startWithin(n.cluster.comparePatience, node.Options{
		Args: n.args(config), Plugins: set, Log: io.Discard, Listener: clients, BusListener: bus, ClockAhead: n.cluster.clockAhead(),
		Dial: func(context.Context, string) (net.Conn, error) { return nil, errors.ErrUnsupported },
	})
	if err != nil && strings.Contains(err.Error(), "cannot load "+n.dir) {
		return nil, fault{fmt.Errorf("fails: %w", err)}
	}
	return running, err
}

// loadingConfig picks the keys that bear on what a start loads. Others may name ports, peers and files that are in use.
func (n *Node) loadingConfig(set []plugins.Plugin) map[string]string {
	keys := []string{"appendfilename", "cluster-databases", "databases", "proto-max-bulk-len"}
	for _, plugin := range set {
		for _, key := range plugin.Manifest().Settings {
			keys = append(keys, key.Name)
		}
	}
	config := map[string]string{}
	for key, value := range *n.config.Load() {
		if slices.Contains(keys, key) {
			config[key] = value
		}
	}
	return config
}

func typeNames(set []plugins.Plugin) (names []string) {
	for _, plugin := range set {
		names = append(names, fmt.Sprintf("%T", plugin))
	}
	return names
}

// startWithin gives up on a plugin whose Start waits for a test that has ended.
func startWithin(timeout time.Duration, options node.Options) (*node.Node, error) {
	var running *node.Node
	started, abandoned := make(chan error), make(chan struct{})
	go func() {
		var err error
		running, err = node.Start(options)
		select {
		case started <- err:
		case <-abandoned:
			if err == nil {
				running.Close()
			}
		}
	}()
	select {
	case err := <-started:
		return running, err
	case <-time.After(timeout):
		close(abandoned)
		return nil, errors.New("a node takes too long to start from them")
	}
}
