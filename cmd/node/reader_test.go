package main

import (
	"cmp"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/launch/launchtest"
)

// readManual returns the manual's blocks of commands and settings, by "page: heading".
func readManual(t *testing.T) map[string][]string {
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	blocks := map[string][]string{}
	for _, page := range pages {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		var section string
		for i, part := range strings.Split(string(text), "```") {
			if language, block, _ := strings.Cut(part, "\n"); i%2 == 1 && (language == "" || language == "sh") {
				blocks[section] = append(blocks[section], block)
			}
			for line := range strings.Lines(part) {
				if i%2 == 0 && strings.HasPrefix(line, "#") {
					section = filepath.Base(page) + ": " + strings.Trim(line, "# \n")
				}
			}
		}
	}
	return blocks
}

// A reader follows the manual, changing only the names of machines, ports and paths.
type reader struct {
	*testing.T
	// unread holds the blocks that the reader has yet to follow.
	unread map[string][]string
	dir    string
	places map[string]string
}

func (r *reader) next(section string) string {
	r.Helper()
	require.NotEmpty(r, r.unread[section], "the manual has no further block under %q", section)
	block := r.unread[section][0]
	r.unread[section] = r.unread[section][1:]
	return block
}

// lines returns the next block's commands, without comments.
func (r *reader) lines(section string) (lines []string) {
	for line := range strings.Lines(r.next(section)) {
		if command, _, _ := strings.Cut(line, "#"); strings.TrimSpace(command) != "" {
			lines = append(lines, strings.TrimSpace(command))
		}
	}
	return lines
}

func (r *reader) placed(text string) string {
	var pairs []string
	for _, name := range slices.SortedFunc(maps.Keys(r.places), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, name, r.places[name])
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (r *reader) write(name, text string) string {
	path := filepath.Join(r.dir, name)
	require.NoError(r, os.WriteFile(path, []byte(r.placed(text)), 0o600))
	return path
}

func (r *reader) freePort() string {
	port, err := launch.FreePort()
	require.NoError(r, err)
	return strconv.Itoa(port)
}

func (r *reader) start(spec launch.Spec) *launch.Process {
	r.Helper()
	spec.Path, spec.Dir = cmp.Or(spec.Path, launchtest.Node(r)), r.TempDir()
	node, err := launch.Start(launchtest.Context(r), spec)
	require.NoError(r, err)
	r.Cleanup(func() {
		if node.Kill(); r.Failed() {
			r.Logf("log of %s:\n%s", node.Addr, node.Log())
		}
	})
	return node
}

// startAsIn runs a line that begins with troupe-node, on the port that the line's own stands for.
func (r *reader) startAsIn(line string) *launch.Process {
	args := strings.Fields(r.placed(line))[1:]
	var spec launch.Spec
	if !strings.HasPrefix(args[0], "--") {
		spec.Config, args = filepath.Join(r.dir, args[0]), args[1:]
	}
	if at := slices.Index(args, "--port"); at >= 0 {
		spec.Port, _ = strconv.Atoi(args[at+1])
	}
	spec.Flags, spec.Persist = args, true
	return r.start(spec)
}

// name has the manual's name of a machine stand for a node.
func (r *reader) name(host string, node *launch.Process) {
	ip, port, _ := net.SplitHostPort(node.Addr)
	r.places[host+":6379"], r.places[host+" 6379"], r.places["-h "+host+" "] = node.Addr, ip+" "+port, "-h "+ip+" -p "+port+" "
	r.places[strings.ToUpper(host)+"_ID"] = node.Client.ClusterMyID(r.Context()).Val()
}

// machines starts a node for each letter.
func (r *reader) machines(letters string, spec launch.Spec) (nodes launch.Nodes) {
	for _, letter := range letters {
		nodes = append(nodes, r.start(spec))
		r.name(string(letter), nodes[len(nodes)-1])
	}
	return nodes
}

// shell runs a line, which must neither fail nor print an error reply.
func (r *reader) shell(line string, env ...string) string {
	r.Helper()
	programs := map[string]func() string{
		"troupe-node":    func() string { return launchtest.Node(r) },
		"troupe-cluster": func() string { return launchtest.ClusterTool(r) },
		"redis-cli":      func() string { return launchtest.Tool(r, launch.RedisCLI) },
		"curl":           func() string { return launchtest.Tool(r, launch.Tool{Name: "curl"}) },
	}
	program, args, _ := strings.Cut(r.placed(line), " ")
	require.Contains(r, programs, program)
	path := programs[program]() // It may have to be built, which must not count against the deadline.
	cmd := exec.CommandContext(launchtest.Context(r), "sh", "-c", `exec "$0" `+args, path)
	cmd.Dir, cmd.Env = r.dir, append(os.Environ(), "REDISCLI_CLUSTER_YES=1", "no_proxy=*")
	cmd.Env = append(cmd.Env, env...)
	out, err := cmd.CombinedOutput()
	require.NoError(r, err, "%s\n%s", line, out)
	require.NotRegexp(r, `\b(ERR|NOPERM|NOAUTH|WRONGPASS|CLUSTERDOWN)\b`, string(out), line)
	return string(out)
}

// follow runs a block. Like a person, it lets the cluster come to rest after each line.
func (r *reader) follow(section string, seed *launch.Process) {
	r.Helper()
	for _, line := range r.lines(section) {
		r.shell(line)
		r.awaitRest(seed)
	}
}

// awaitRest returns once the nodes that seed knows agree, replicate, and move no slots.
func (r *reader) awaitRest(seed *launch.Process) {
	r.Helper()
	ctx := launchtest.Context(r)
	picture := func(client *redis.Client) (nodes []string) {
		for line := range strings.Lines(client.ClusterNodes(ctx).Val()) {
			f := strings.Fields(line)
			nodes = append(nodes, strings.Join(slices.Concat(f[1:2], f[3:4], f[8:]), " "))
		}
		return slices.Sorted(slices.Values(nodes))
	}
	launchtest.Eventually(r, func(c *assert.CollectT) {
		want := picture(seed.Client)
		for _, node := range want {
			addr, _, _ := strings.Cut(node, "@")
			client := redis.NewClient(&redis.Options{Addr: addr, Username: seed.Client.Options().Username, Password: seed.Client.Options().Password})
			defer client.Close()
			assert.Equal(c, want, picture(client))
			assert.Contains(c, client.ClusterInfo(ctx).Val(), "cluster_state:ok")
			assert.NotContains(c, client.Info(ctx, "replication").Val(), "master_link_status:down")
			moves, _ := client.Do(ctx, "cluster", "getslotmigrations").Slice()
			for _, move := range moves {
				assert.Equal(c, "success", move.(map[any]any)["state"], move)
			}
		}
	})
}
