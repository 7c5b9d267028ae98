package testcluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/troupekv/troupe/plugins/health"
)

// probe looks at a node when the test has ended. It has a connection of its own, since a node may be stuck.
type probe struct {
	*Conn
	node     *Node
	patience time.Duration
	// info is the node's INFO from before the comparison.
	info map[string]string
}

// position is a place in a replication stream. Copies at the same one must hold the same data.
type position struct{ history, offset string }

// probe fails for a node that cannot be compared.
func (n *Node) probe() (*probe, error) {
	switch stopped, _ := n.stoppedItself(); {
	case stopped || n.running.Load() == nil:
		return nil, errors.New("it is not running")
	case n.cluster.links.touches(n.addr):
		return nil, errors.New("it is frozen, or cut off from another node")
	}
	p := n.newProbe()
	var err error
	if p.info, err = p.readInfo("default"); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (n *Node) newProbe() *probe {
	return &probe{Conn: n.connect(n.cluster.comparePatience), node: n, patience: n.cluster.comparePatience}
}

func (p *probe) readInfo(sections ...any) (map[string]string, error) {
	text, err := p.text(append([]any{"INFO"}, sections...)...)
	info := health.ParseInfo(text)
	if health.ReportOf(info).Unlinked && !p.node.scratch {
		return nil, fmt.Errorf("its link to its master is down: %q", info["master_link_down_reason"])
	}
	return info, err
}

func (p *probe) position() (position, error) {
	info, err := p.readInfo("replication")
	return positionOf(info), err
}

func positionOf(info map[string]string) position {
	return position{info["master_replid"], info["master_repl_offset"]}
}

// snapshot returns the node's data as an RDB file.
func (p *probe) snapshot() ([]byte, error) {
	path, err := p.path("dbfilename")
	if err != nil {
		return nil, err
	}
	if _, err := p.Do("SAVE"); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// path returns the file or folder that a key of the configuration names.
func (p *probe) path(key string) (string, error) {
	if p.node.setting("dir") != "" {
		return "", errors.New("its dir is the test's, where nothing may be written")
	}
	reply, err := p.Do("CONFIG", "GET", key)
	pair, _ := reply.([]any)
	if len(pair) != 2 {
		return "", errors.Join(fmt.Errorf("it does not tell its %s", key), err)
	}
	return filepath.Join(p.node.dir, fmt.Sprint(pair[1])), nil
}

// ownedSlots leaves out the slots of other shards, whose keys are on their way in or out.
func (p *probe) ownedSlots() (owns func(slot int) bool, err error) {
	if p.node.cluster.options.Standalone {
		return func(int) bool { return true }, nil
	}
	members, err := parseMembers(p.text("CLUSTER", "NODES"))
	return members[p.node.id].Owns, err
}
