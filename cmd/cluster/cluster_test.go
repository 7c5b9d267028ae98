package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/launch/launchtest"
)

// tool runs the tool, checks its exit code, and returns both of its outputs.
func tool(t *testing.T, code int, args ...string) (out, progress string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	got := execute(launchtest.Context(t), args, console{&stdout, &stderr})
	require.Equal(t, code, got, "%v\n%s%s", args, &stdout, &stderr)
	return stdout.String(), stderr.String()
}

func refuses(t *testing.T, reason string, args ...string) {
	t.Helper()
	_, message := tool(t, exitFailed, args...)
	assert.Contains(t, message, reason)
}

// changes runs a verb dry, for real, and again.
func changes(t *testing.T, args ...string) {
	t.Helper()
	plan, _ := tool(t, exitOK, append(args, "-dry-run")...)
	_, progress := tool(t, exitOK, args...)
	for step := range strings.Lines(plan) {
		assert.Contains(t, progress, strings.TrimPrefix(step, "would"))
	}
	again, _ := tool(t, exitOK, args...)
	assert.Equal(t, "Nothing to do.\n", again)
}

// shape returns the slot count of each master that has any, and their total keys.
func shape(t *testing.T, seed string) (slots map[string]int, keys int) {
	t.Helper()
	var status struct {
		Nodes []struct {
			Address string
			Slots   [][2]int
			Keys    int
		}
	}
	out, _ := tool(t, exitOK, "status", "-json", seed)
	require.NoError(t, json.Unmarshal([]byte(out), &status))
	slots = map[string]int{}
	for _, n := range status.Nodes {
		for _, r := range n.Slots {
			slots[n.Address] += r[1] - r[0] + 1
		}
		if len(n.Slots) > 0 {
			keys += n.Keys
		}
	}
	return slots, keys
}

func TestLifeOfACluster(t *testing.T) {
	t.Parallel()
	lifeOfACluster(t, launchtest.Node(t))
}

func TestLifeOfAValkeyCluster(t *testing.T) {
	t.Parallel()
	lifeOfACluster(t, launchtest.Tool(t, launch.ValkeyServer))
}

func lifeOfACluster(t *testing.T, server string) {
	nodes := launchtest.Start(t, server, 6, "--cluster-node-timeout", "3000")
	a, b, c, d, e := nodes[0].Addr, nodes[1].Addr, nodes[2].Addr, nodes[3].Addr, nodes[4].Addr

	refuses(t, "not healthy", "status", a)
	refuses(t, "are the same node", "create", a, b, a)
	refuses(t, "cannot give each master 2 replicas", "create", "-replicas", "2", a, b)
	changes(t, "create", a, b, c)
	out, _ := tool(t, exitOK, "status", a)
	assert.Contains(t, out, "Risk: the shard of "+a+" has no in-sync replica")
	assert.NotContains(t, out, "Healthy")
	refuses(t, "not healthy", "status", "-strict", a)
	refuses(t, "already in another cluster", "create", a, d)
	refuses(t, "already has slots", "create", b, a, c)
	refuses(t, "is not in the cluster", "drain", a, d)

	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{a}})
	defer client.Close()
	for i := range 500 {
		require.NoError(t, client.Set(t.Context(), strconv.Itoa(i), i, 0).Err())
	}

	changes(t, "add", a, d)
	changes(t, "add", a, e, "-replica-of", d)
	refuses(t, "already has slots", "add", a, b, "-replica-of", d)

	interruptAtStep(t, 2, "rebalance", a)
	changes(t, "rebalance", a)
	slots, keys := shape(t, a)
	assert.Equal(t, map[string]int{a: 4096, b: 4096, c: 4096, d: 4096}, slots)
	assert.Equal(t, 500, keys)

	changes(t, "drain", a, nodes[1].Client.ClusterMyID(t.Context()).Val()[:12])
	slots, keys = shape(t, a)
	assert.ElementsMatch(t, []int{5461, 5461, 5462}, []int{slots[a], slots[c], slots[d]})
	assert.Equal(t, 500, keys)

	nodes[4].Kill()
	out, _ = tool(t, exitFailed, "status", a)
	assert.Contains(t, out, "Problem: "+e)
	assert.Regexp(t, e+` +\w+ +replica +problem +- +-`, out)
	refuses(t, e, "rebalance", a)
	refuses(t, e, "drain", a, c)
	changes(t, "add", a, nodes[5].Addr, "-replica-of", d)
}

func TestAChangeNeverWaitsForADeadNode(t *testing.T) {
	t.Parallel()
	nodes := launchtest.Start(t, launchtest.Node(t), 6, "--cluster-node-timeout", "3000")
	addr := nodes.Addrs()
	tool(t, exitOK, "create", addr[0], addr[1], addr[2])

	// A bystander that dies holds up no move.
	tool(t, exitOK, "add", addr[0], addr[3], "-replica-of", addr[0])
	code, progress := runWithFault(t, "[2/", nodes[3].Kill, "drain", addr[0], addr[2])
	require.Equal(t, exitOK, code, progress)

	code, progress = runWithFault(t, "wait until", nodes[4].Kill, "add", addr[0], addr[4])
	require.Equal(t, exitFailed, code)
	assert.Contains(t, progress, addr[4]+" has stopped answering")

	nodes[1].Kill()
	refuses(t, "cannot follow "+addr[1]+": "+addr[1], "add", addr[0], addr[5], "-replica-of", addr[1])
	refuses(t, "only 1 of the 2 masters with slots answer", "add", addr[0], addr[5], "-replica-of", addr[0])
	changes(t, "add", addr[0], addr[5])
}

// runWithFault runs the tool, and causes a fault when a step with the given text begins.
func runWithFault(t *testing.T, step string, fault func(), args ...string) (code int, progress string) {
	var text strings.Builder
	code = execute(launchtest.Context(t), args, console{io.Discard, writerFunc(func(line []byte) {
		if text.Write(line); bytes.Contains(line, []byte(step)) && fault != nil {
			fault()
			fault = nil
		}
	})})
	return code, text.String()
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

func interruptAtStep(t *testing.T, step int, args ...string) {
	ctx, interrupt := context.WithCancel(launchtest.Context(t))
	defer interrupt()
	progress := writerFunc(func(line []byte) {
		if bytes.HasPrefix(line, fmt.Appendf(nil, "[%d/", step)) {
			interrupt()
		}
	})
	var out bytes.Buffer
	require.Equal(t, exitFailed, execute(ctx, append(args, "-json"), console{&out, progress}))
	assert.Contains(t, out.String(), fmt.Sprintf(`"completed":%d,"error":`, step-1))
}

func TestRunServesUntilInterrupted(t *testing.T) {
	t.Parallel()
	args := []string{"run", "-self-running", "-node", launchtest.Node(t)}
	ctx, interrupt := context.WithCancel(launchtest.Context(t))
	defer interrupt()
	output, out := io.Pipe()
	code := make(chan int, 1)
	go func() {
		code <- execute(ctx, args, console{out, t.Output()})
		out.Close()
	}()
	var welcome string
	for lines := bufio.NewScanner(output); !strings.Contains(welcome, "Ctrl-C") && lines.Scan(); {
		welcome += lines.Text() + "\n"
	}
	nodes := regexp.MustCompile(`(\S+)  pid (\d+)`).FindAllStringSubmatch(welcome, -1)
	require.Len(t, nodes, 6, welcome)
	page, err := http.Get(regexp.MustCompile(`Dashboard: (\S+)`).FindStringSubmatch(welcome)[1])
	require.NoError(t, err)
	page.Body.Close()
	assert.Equal(t, http.StatusOK, page.StatusCode)
	slots, _ := shape(t, nodes[0][1])
	assert.ElementsMatch(t, []int{5461, 5461, 5462}, slices.Collect(maps.Values(slots)))
	assert.Equal(t, 2, strings.Count(welcome, "zone a"), welcome)

	interrupt()
	farewell, err := io.ReadAll(output)
	require.NoError(t, err)
	assert.Contains(t, string(farewell), "Stopped.")
	assert.Equal(t, exitOK, <-code)
	for _, node := range nodes {
		pid, _ := strconv.Atoi(node[2])
		assert.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
	}
	_, err = os.Stat(regexp.MustCompile(`Logs: (.*)/PORT`).FindStringSubmatch(welcome)[1])
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestRunStartsAStandaloneServerOrShard(t *testing.T) {
	t.Parallel()
	for nodes, flags := range map[int][]string{1: nil, 3: {"-replicas", "2"}} {
		ctx, interrupt := context.WithCancel(launchtest.Context(t))
		output, out := io.Pipe()
		go func() {
			assert.Equal(t, exitOK, execute(ctx, append([]string{"run", "-standalone", "-node", launchtest.Node(t)}, flags...), console{out, t.Output()}))
			out.Close()
		}()
		var welcome string
		for lines := bufio.NewScanner(output); !strings.Contains(welcome, "Ctrl-C") && lines.Scan(); {
			welcome += lines.Text() + "\n"
		}
		listed := regexp.MustCompile(`(\S+)  pid `).FindAllStringSubmatch(welcome, -1)
		if assert.Len(t, listed, nodes, welcome) {
			client := redis.NewClient(&redis.Options{Addr: listed[0][1]})
			assert.NoError(t, client.MSet(ctx, "a", 1, "b", 2).Err())
			client.Close()
			refuses(t, "cluster support disabled", "status", listed[0][1])
		}
		interrupt()
		_, _ = io.Copy(io.Discard, output)
	}
}

func TestRunNamesWhyANodeDoesNotStart(t *testing.T) {
	refuses(t, "no-such-key", "run", "-node", launchtest.Node(t), "--", "--no-such-key", "1")
}

func TestVersion(t *testing.T) {
	out, _ := tool(t, exitOK, "--version")
	assert.Regexp(t, `^Troupe \d+\.\d+\.\d+ \(build \S+\)\n$`, out)
}

func TestUsage(t *testing.T) {
	for _, args := range [][]string{{}, {"explode"}, {"status"}, {"create"}, {"add", "x"}, {"drain", "x", ""}, {"rebalance", "-x"}, {"replace", "x", "y"}, {"backup", "x"}, {"restore", "x"}, {"import", "x"}, {"run", "-masters", "0"}} {
		_, message := tool(t, exitUsage, args...)
		assert.Contains(t, message, "Usage:")
	}
	help, _ := tool(t, exitOK, "--help")
	assert.Contains(t, help, "rebalance")
}

func TestStatusNamesWhatAWaitingShardNeeds(t *testing.T) {
	t.Parallel()
	nodes := launchtest.Start(t, launchtest.Node(t), 6, "--cluster-node-timeout", "3000")
	seed, master, replica := nodes[0].Addr, nodes[2], nodes[5]
	tool(t, exitOK, append([]string{"create", "-replicas", "1"}, nodes.Addrs()...)...)
	awaitStatus := func(texts ...string) {
		t.Helper()
		launchtest.Eventually(t, func(c *assert.CollectT) {
			var out bytes.Buffer
			execute(t.Context(), []string{"status", seed}, console{&out, io.Discard})
			for _, text := range texts {
				assert.Contains(c, out.String(), text)
			}
		})
	}
	awaitStatus("Healthy", master.Addr+" "+replica.Addr)

	replica.Freeze()
	require.NoError(t, master.Client.Set(t.Context(), "foo", "only on the master", 0).Err())
	master.Kill()
	replica.Thaw()
	awaitStatus("waits for "+master.Addr, "send CLUSTER FAILOVER TAKEOVER to "+replica.Addr)
	refuses(t, "not healthy", "status", seed)

	require.NoError(t, replica.Client.Do(t.Context(), "CLUSTER", "FAILOVER", "TAKEOVER").Err())
	awaitStatus("the shard of " + replica.Addr + " has no in-sync replica")
}

func TestCreateEndsWithThePromiseOff(t *testing.T) {
	t.Parallel()
	nodes := launchtest.Start(t, launchtest.Node(t), 2, "--replica-ack", "none")
	tool(t, exitOK, "create", "-replicas", "1", nodes[0].Addr, nodes[1].Addr)
	out, _ := tool(t, exitOK, "status", nodes[0].Addr)
	assert.Contains(t, out, "its promise is off: replica-ack is none")
	assert.Contains(t, out, "too few masters")
}

func TestNodesAreFailedOverReplacedAndRemovedWhileOneIsDead(t *testing.T) {
	t.Parallel()
	nodes := launchtest.Start(t, launchtest.Node(t), 8, "--cluster-node-timeout", "3000")
	addr := nodes.Addrs()
	seed := addr[0]
	tool(t, exitOK, append([]string{"create", "-replicas", "1"}, addr[:6]...)...)
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{seed}})
	defer client.Close()
	for i := range 100 {
		require.NoError(t, client.Set(t.Context(), strconv.Itoa(i), i, 0).Err())
	}
	nodes[2].Kill()
	launchtest.Eventually(t, func(c *assert.CollectT) {
		assert.Regexp(c, addr[5]+`@\S+ master`, nodes[0].Client.ClusterNodes(t.Context()).Val())
	})

	changes(t, "failover", seed, addr[4])
	tool(t, exitOK, "replace", seed, addr[4], addr[6])
	tool(t, exitOK, "remove", seed, addr[1])
	tool(t, exitOK, "replace", seed, addr[2], addr[7])
	assert.Regexp(t, addr[7]+`@\S+ slave `+nodes[5].Client.ClusterMyID(t.Context()).Val(), nodes[0].Client.ClusterNodes(t.Context()).Val())
	// It has no replica by now, so its slots go to the others.
	tool(t, exitOK, "remove", seed, addr[6])
	launchtest.Eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, exitOK, execute(t.Context(), []string{"status", seed}, console{io.Discard, io.Discard}))
	})
	slots, keys := shape(t, seed)
	assert.Equal(t, map[string]int{addr[0]: 8192, addr[5]: 8192}, slots)
	assert.Equal(t, 100, keys)
	assert.Equal(t, 4, strings.Count(nodes[3].Client.ClusterNodes(t.Context()).Val(), "\n"))

	nodes[5].Kill()
	refuses(t, "may have the only copy of its slots", "remove", seed, addr[5])
	refuses(t, addr[7], "remove", seed, addr[7])
}

func TestAPasswordInAnAddressIsNotShown(t *testing.T) {
	for _, bad := range []string{"redis://me:hunter2@127.0.0.1:1", "me:hunter2@127.0.0.1:1", "127.0.0.1:1,password=hunter2"} {
		for _, args := range [][]string{{bad}, {"status", "-json", bad}, {"import", bad, bad}, {"backup", bad, t.TempDir()}, {"add", "", "", "-replica-of", bad}} {
			out, message := tool(t, exitUsage, args...)
			assert.NotContains(t, out+message, "hunter2")
		}
	}
}
