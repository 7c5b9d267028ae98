package launch

import (
	"cmp"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/troupekv/troupe/actors/node/version"
)

// A Tool is a program that is not built here, found by a variable or else on PATH.
type Tool struct{ Variable, Name string }

// The tools that Troupe is compared with and driven by.
var (
	ValkeyServer = Tool{"TROUPE_VALKEY_SERVER", "valkey-server"}
	RedisServer  = Tool{"TROUPE_REDIS_SERVER", "redis-server"}
	Redis8Server = Tool{"TROUPE_REDIS8_SERVER", "redis8-server"}
	ValkeyCLI    = Tool{"TROUPE_VALKEY_CLI", "valkey-cli"}
	RedisCLI     = Tool{"TROUPE_REDIS_CLI", "redis-cli"}
	RedisBench   = Tool{"TROUPE_REDIS_BENCHMARK", "redis-benchmark"}
	// ReleasedNode is the last release of Troupe, from which clusters upgrade.
	ReleasedNode = Tool{"TROUPE_RELEASED_NODE", "troupe-node-released"}
)

// Find returns the tool's path.
func (t Tool) Find() (string, error) {
	path, err := exec.LookPath(cmp.Or(os.Getenv(t.Variable), t.Name))
	if err != nil {
		return "", fmt.Errorf("install %s, or set %s to its path: %w", t.Name, t.Variable, err)
	}
	return path, nil
}

// NodeBinary finds the node beside the running program, and otherwise leaves it to PATH.
func NodeBinary() string {
	self, _ := os.Executable() // failing that, the bare names are looked up on PATH
	return nodeIn(filepath.Dir(self))
}

func nodeIn(dir string) string {
	const name = "troupe-node"
	if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
		return path
	}
	// go install names the program "node", which is also the name of Node.js.
	installed := filepath.Join(dir, "node")
	if info, err := buildinfo.ReadFile(installed); err == nil && info.Path == version.Module+"/cmd/node" {
		return installed
	}
	return name
}
