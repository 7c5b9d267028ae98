package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/launch/launchtest"
)

// notRecipes are the pages and sections whose blocks are pictures, or commands that build and test Troupe itself.
var notRecipes = []string{
	"architecture.md", "compatibility.md", "performance.md", "simulation.md", "plugins.md", "sandbox.md",
	"cluster-tool.md: A local cluster", "cluster-tool.md: Status", "persistence.md: The append-only directory",
}

func TestEveryRecipeOfTheManual(t *testing.T) {
	t.Parallel()
	manual := readManual(t)
	for name, recipe := range map[string]struct {
		follow   func(*reader)
		sections []string
	}{
		"users":      {(*reader).users, []string{"security.md: Passwords and users", "security.md: The cluster secret", "monitoring.md: Access"}},
		"TLS":        {(*reader).tls, []string{"security.md: TLS"}},
		"settings":   {(*reader).settings, []string{"configuration.md", "memory.md", "monitoring.md: Monitoring"}},
		"by hand":    {(*reader).byHand, []string{"cluster.md: Membership", "cluster.md: New addresses", "guarantees.md: When a shard waits"}},
		"resizing":   {(*reader).resizing, []string{"operations.md: Grow", "operations.md: Shrink", "persistence.md: Restoring files by hand"}},
		"the tool":   {(*reader).tool, []string{"cluster-tool.md: Create, grow and shrink", "cluster-tool.md: Even out keys, memory or traffic"}},
		"switching":  {(*reader).switching, []string{"switching.md: Replacing a shard"}},
		"by itself":  {(*reader).byItself, []string{"self-running.md", "backup.md"}},
		"standalone": {(*reader).standalone, []string{"standalone.md"}},
	} {
		unread := map[string][]string{}
		for section, blocks := range manual {
			if isAmong(section, recipe.sections) {
				unread[section] = blocks
				delete(manual, section)
			}
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			recipe.follow(&reader{t, unread, t.TempDir(), map[string]string{}})
			assert.Empty(t, slices.Concat(slices.Collect(maps.Values(unread))...), "blocks that were not followed")
		})
	}
	for section := range manual {
		assert.True(t, isAmong(section, notRecipes), "no test follows %q", section)
	}
}

// isAmong takes the name of a page for all of its sections.
func isAmong(section string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(section, name) })
}

func (r *reader) logIn(node *launch.Process, user, password string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: node.Addr, Username: user, Password: password, ReadTimeout: launchtest.Patience})
	r.Cleanup(func() { client.Close() })
	return client
}

func (r *reader) users() {
	const section = "security.md: Passwords and users"
	ctx := launchtest.Context(r)
	r.places["users.acl"] = r.write("users.acl", r.next(section))
	config := r.write("node.conf", r.next(section)+r.next("security.md: The cluster secret"))
	nodes := r.machines("abcd", launch.Spec{Config: config, HTTP: true})
	for _, node := range nodes {
		node.Client.Close()
		node.Client = r.logIn(node, "admin", "s3cret")
	}
	a, b := nodes[0], nodes[1]
	r.shell("troupe-cluster create -user admin -replicas 1 a:6379 b:6379 c:6379 d:6379", "REDISCLI_AUTH=s3cret")
	shop := r.logIn(a, "shop", "p4ss")
	require.NoError(r.T, shop.Set(ctx, "shop:{b}", "moved at once", 0).Err())
	require.NoError(r.T, shop.Set(ctx, "shop:{c}", "moved by itself", 0).Err())
	assert.ErrorIs(r, shop.Get(ctx, "catalog:{b}").Err(), redis.Nil)
	assert.ErrorContains(r, shop.Set(ctx, "catalog:{b}", 1, 0).Err(), "NOPERM")

	send(r.T, a, "cluster migrateslots slotsrange 3300 3300 node", nodeID(r.T, b))
	r.awaitRest(a)
	host, port, _ := net.SplitHostPort(b.Addr)
	send(r.T, b, "cluster setslot 7365 importing", nodeID(r.T, a))
	send(r.T, a, "cluster setslot 7365 migrating", nodeID(r.T, b))
	send(r.T, a, "migrate", host, port, "shop:{c}", 0, launchtest.Patience.Milliseconds(), "auth2", "replica", "c0py")
	send(r.T, b, "cluster setslot 7365 node", nodeID(r.T, b))
	assert.Equal(r, "moved at once", send(r.T, b, "get shop:{b}"))
	assert.Equal(r, "moved by itself", send(r.T, b, "get shop:{c}"))
	for _, node := range nodes[1:] {
		for _, refusal := range node.Client.ACLLog(ctx, 10).Val() {
			assert.NotEqual(r, "replica", refusal.Username, refusal.Object)
		}
	}

	for _, line := range r.lines(section) {
		r.shell(line)
	}
	assert.Contains(r, send(r.T, b, "acl dryrun shop keys *"), "no permissions")
	send(r.T, a, r.next("monitoring.md: Access"))
	assert.Contains(r, r.shell("curl -u prometheus:a-long-password "+a.URL+"/metrics"), "troupe_cluster_up 1")
}

func (r *reader) tls() {
	const section = "security.md: TLS"
	public, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "all"}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	require.NoError(r, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(r, err)
	for _, name := range []string{"ca", "node", "client"} {
		r.places[name+".crt"] = r.write(name+".crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
		r.places[name+".key"] = r.write(name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	}
	config, cli := r.write("node.conf", r.next(section)), r.lines(section)[0]
	master, replica := r.freePort(), r.freePort()
	for _, port := range []string{master, replica} {
		r.start(launch.Spec{Config: config, Flags: []string{"--port", "0", "--tls-port", port}})
	}
	r.shell(cli + " -p " + master + " cluster addslotsrange 0 16383")
	r.shell(cli + " --cluster add-node 127.0.0.1:" + replica + " 127.0.0.1:" + master + " --cluster-slave")
	launchtest.Eventually(r, func(c *assert.CollectT) {
		assert.Contains(c, r.shell(cli+" -p "+replica+" info replication"), "master_link_status:up")
	})
	assert.Contains(r, r.shell(cli+" -p "+replica+" set k v"), "OK")
}

func (r *reader) settings() {
	r.places["7000"], r.places["7001"], r.places["9121"], r.places["/etc/troupe"] = r.freePort(), r.freePort(), r.freePort(), r.dir
	r.write("node.conf", r.next("configuration.md: The file"))
	lines := r.lines("configuration.md: Configuration")
	client := r.logIn(r.startAsIn(lines[0]), "default", "two words")
	assert.Equal(r, map[string]string{"maxmemory": "2147483648"}, client.ConfigGet(r.Context(), "maxmemory").Val())
	assert.Contains(r, r.shell(lines[1]), "--maxmemory")

	for section := range r.unread {
		for isAmong(section, []string{"memory.md"}) && len(r.unread[section]) > 0 {
			r.start(launch.Spec{Config: r.write("memory.conf", r.next(section))})
		}
	}

	lines = r.lines("monitoring.md: Monitoring")
	r.startAsIn(lines[0])
	assert.Contains(r, r.shell(lines[1]), "troupe_keys 0")
}

func (r *reader) byHand() {
	r.places["troupe-0.troupe:16379"], r.places["troupe-1.troupe:16379"] = "localhost:"+r.freePort(), "localhost:"+r.freePort()
	nodes := r.machines("abc", launch.Spec{Config: r.write("node.conf", r.next("cluster.md: New addresses"))})
	master, replica, spare := nodes[0], nodes[1], nodes[2]
	r.name("10.0.0.2", master)
	lines := r.lines("cluster.md: Membership")
	send(r.T, replica, r.placed(lines[0]))
	send(r.T, spare, r.placed(lines[0]))
	send(r.T, master, lines[1])
	send(r.T, master, "cluster addslotsrange 5461 16383")
	launchtest.Eventually(r, func(c *assert.CollectT) {
		assert.Contains(c, master.Client.ClusterInfo(r.Context()).Val(), "cluster_known_nodes:3")
	})
	r.awaitRest(master)
	send(r.T, replica, strings.Replace(lines[2], "<node-id>", nodeID(r.T, master), 1))
	send(r.T, master, strings.Replace(lines[3], "<node-id>", nodeID(r.T, spare), 1))
	r.awaitRest(master)

	master.Kill()
	send(r.T, replica, r.next("guarantees.md: When a shard waits"))
	awaitWrite(r.T, replica)
}

func (r *reader) resizing() {
	nodes := r.machines("abgh", launch.Spec{})
	a := nodes[0]
	require.NoError(r, nodes[:2].Form(launchtest.Context(r), 0))
	send(r.T, a, "set {06S}key kept")
	r.follow("operations.md: Grow", a)
	assert.Equal(r, "kept", send(r.T, nodes[2], "get {06S}key"))
	r.follow("operations.md: Shrink", a)
	assert.Equal(r, "kept", send(r.T, a, "get {06S}key"))
	assert.Contains(r, send(r.T, a, "cluster info"), "cluster_known_nodes:2")

	_, r.places["7000"], _ = net.SplitHostPort(a.Addr)
	r.places["/backups/today"] = r.dir
	r.follow("persistence.md: Restoring files by hand", a)
	assert.FileExists(r, filepath.Join(r.dir, "nodes.json"))
	send(r.T, a, "del {06S}key")
	require.NoError(r, a.Stop())
	require.NoError(r, os.Rename(filepath.Join(r.dir, "shard.rdb"), filepath.Join(a.Dir, "dump.rdb")))
	require.NoError(r, a.Restart(launchtest.Context(r)))
	r.awaitRest(a)
	assert.Equal(r, "kept", send(r.T, a, "get {06S}key"))
}

func (r *reader) tool() {
	nodes := r.machines("abcdefgh", launch.Spec{})
	r.follow("cluster-tool.md: Create, grow and shrink", nodes[0])
	assert.Contains(r, send(r.T, nodes[0], "cluster info"), "cluster_known_nodes:7")
	for _, key := range []string{"{b}", "{f}"} {
		r.shell("redis-cli -c -h a setrange " + key + " 1000000 x")
	}
	r.follow("cluster-tool.md: Even out keys, memory or traffic", nodes[0])
}

func (r *reader) switching() {
	old := r.start(launch.Spec{Path: launchtest.Tool(r, launch.ValkeyServer)})
	send(r.T, old, "cluster addslotsrange 0 16383")
	awaitUp(r.T, old)
	send(r.T, old, "set key kept")
	r.name("10.0.0.1", old)
	r.places["OLD_MASTER_ID"], r.places["OLD_NODE_ID"], r.places["/var/lib/troupe"] = nodeID(r.T, old), nodeID(r.T, old), r.dir
	r.write("redis.conf", "cluster-enabled yes\n")
	lines := r.lines("switching.md: Replacing a shard")
	node := r.startAsIn(lines[0])
	r.name("10.0.0.9", node)
	for _, line := range lines[1:] {
		if r.shell(line); strings.HasSuffix(line, "failover") {
			awaitText(r.T, old, "role:slave", "info", "replication")
		}
		r.awaitRest(node)
	}
	assert.Equal(r, "kept", send(r.T, node, "get key"))
}

func (r *reader) standalone() {
	send(r.T, r.startAsIn(r.next("standalone.md: Standalone servers")), "mset a 1 b 2")

	old := r.start(launch.Spec{Path: launchtest.Tool(r, launch.ValkeyServer), Standalone: true})
	send(r.T, old, "set key kept")
	r.name("10.0.0.1", old)
	r.write("redis.conf", "")
	lines := r.lines("standalone.md: Switching from Redis or Valkey")
	node := r.startAsIn(lines[0])
	r.name("10.0.0.9", node)
	awaitText(r.T, old, "state=online", "info", "replication")
	awaitText(r.T, node, "master_link_status:up", "info", "replication")
	require.Contains(r, r.shell(lines[1]), "master_link_status:up")
	r.shell(lines[2])
	awaitText(r.T, node, "role:master", "info", "replication")
	assert.Equal(r, "kept", send(r.T, node, "get key"))

	ports := make([]int, 3)
	for i := range ports {
		ports[i], _ = strconv.Atoi(r.freePort())
		r.places[fmt.Sprintf("10.0.0.%d:16379", i+1)] = fmt.Sprint("127.0.0.1:", ports[i]+launch.BusOffset)
	}
	config := r.write("shard.conf", r.next("standalone.md: A shard that fails over"))
	for _, port := range ports {
		node = r.start(launch.Spec{Config: config, Port: port, Standalone: true})
	}
	awaitText(r.T, node, "shard_can_fail_over:yes", "info", "replication")
}

func (r *reader) byItself() {
	seed := r.freePort()
	port, _ := strconv.Atoi(seed)
	r.places["troupe.internal:16379"] = fmt.Sprint("localhost:", port+launch.BusOffset)
	spec := launch.Spec{Config: r.write("node.conf", r.next("self-running.md: A cluster that runs itself"))}
	c := &selfRunning{r.T, r.machines("bcdef", spec)}
	spec.Port = port
	c.nodes = append(c.nodes, r.machines("a", spec)...)
	c.settle(3)

	old := r.start(launch.Spec{Path: launchtest.Tool(r, launch.ValkeyServer), Standalone: true})
	send(r.T, old, "set key kept")
	r.places["old:6379"] = old.Addr
	r.shell(r.lines("backup.md: Import")[0])
	empty := formTroupe(r.T, 1, 0)[0]
	r.name("g", empty)
	r.follow("backup.md: Backup and restore", empty)
	assert.Equal(r, "kept", send(r.T, empty, "get key"))
}

func TestTheSettingsOfTheManualsContainersPassTheCheck(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/containers.md")
	require.NoError(t, err)
	r := &reader{T: t, dir: t.TempDir(), places: map[string]string{}}
	r.places["/run/secrets/troupe"], r.places["/run/secrets"] = r.dir, r.dir
	r.write("bus-secret", "long and random\n")
	r.write("password", "s3cret\n")
	blocks := strings.Split(r.placed(string(page)), "```yaml")[1:]
	require.Len(t, blocks, 2)
	for _, block := range blocks {
		env := []string{"TROUPE_CONF_BIND=*"}
		for _, found := range regexp.MustCompile(`(TROUPE_CONF_\w+)(?::|, value:) "(.*)"`).FindAllStringSubmatch(block, -1) {
			env = append(env, found[1]+"="+found[2])
		}
		assert.Contains(t, r.shell("troupe-node --check", env...), "is valid")
		assert.Contains(t, r.shell("troupe-node --check --cluster-seeds '' 2>&1 | cat", env...), "cluster-shards needs cluster-seeds")
	}
}
