package standard_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
	"github.com/troupekv/troupe/testcluster"
)

var (
	firstSeed = flag.Uint64("differential.seed", 1, "the first seed of the differential test")
	rounds    = flag.Uint64("differential.rounds", 12, "how many seeds the differential test tries")
)

const stepsPerRound = 1000

// TestDifferential sends the same random commands to Troupe and to Valkey. The
// replies must agree, and so must the data afterwards, also on Troupe's replica.
// For a long run:
//
//	go test ./plugins/standard -run Differential -differential.rounds 5000 -timeout 1h
func TestDifferential(t *testing.T) {
	differ(t, startValkey(t), loadShapes(t, "commands.txt"), *rounds, false)
}

// TestDifferentialWithRedis does the same for the commands that Valkey lacks.
func TestDifferentialWithRedis(t *testing.T) {
	differ(t, serveAll(t, redis8Server.start(t)), loadShapes(t, "redis8.txt"), *rounds/2, false)
}

// TestDifferentialStandalone spreads the keys over slots and databases.
func TestDifferentialStandalone(t *testing.T) {
	shapes, databases := loadShapes(t, "commands.txt"), loadShapes(t, "databases.txt")
	for i := len(shapes); i > 0; i -= 25 { // Every stretch of the shapes gets some.
		shapes = slices.Insert(shapes, i, databases[i/25%len(databases)])
	}
	differ(t, valkeyServer.start(t, "--cluster-enabled", "no"), shapes, *rounds, true)
}

func differ(t *testing.T, peer plugintest.Node, shapes []shape, rounds uint64, standalone bool) {
	// A long timeout keeps a busy machine from causing a failover.
	addrs := testcluster.Start(t, testcluster.Options{Standalone: standalone, Replicas: 1, Config: map[string]string{"cluster-node-timeout": "60000"}}).Addrs()
	troupe, replica := plugintest.Node{Addr: addrs[0]}, plugintest.Node{Addr: addrs[1]}
	syncs := regexp.MustCompile(`sync_full:\d+`)
	syncsAtFirst := syncs.FindString(troupe.Dial(t, 2).Must("INFO", "stats").Text)
	for seed := *firstSeed; seed < *firstSeed+rounds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			protocol := 2 + int(seed%2)
			r := round{
				t: t, troupe: troupe.Dial(t, protocol), replica: replica.Dial(t, protocol), peer: peer.Dial(t, protocol),
				generator: generator{Rand: rand.New(rand.NewPCG(seed, 0)), spreads: standalone},
			}
			r.peerIsRedis = !strings.Contains(r.peer.Must("INFO", "server").Text, "valkey_version")
			r.prepare(shapes)
			for range stepsPerRound {
				r.step()
			}
			for database := 0; database == 0 || standalone && database < 3; database++ {
				r.both("SELECT", fmt.Sprint(database))
				r.replica.Must("SELECT", fmt.Sprint(database))
				r.compareDatabase()
			}
		})
	}
	// A full sync would have hidden a command that the replica could not apply.
	require.Contains(t, troupe.Dial(t, 2).Must("INFO", "stats").Text, syncsAtFirst+"\r\n")
}

type round struct {
	generator
	t                     *testing.T
	troupe, replica, peer *plugintest.Conn
	peerIsRedis           bool
	history               [][]string
}

// prepare empties both servers, and picks the sizes at which values change
// form. Half of the rounds draw from a stretch of the shapes alone, which lets
// one family's values grow deep.
func (r *round) prepare(shapes []shape) {
	r.shapes = shapes
	const stretch = 70
	if r.oneIn(2) && len(shapes) > stretch {
		start := min(r.IntN(len(shapes)), len(shapes)-stretch)
		r.shapes = shapes[start : start+stretch]
	}
	entries, sparse := r.pick("4", "16", "128"), r.pick("0", "3000")
	r.both("FLUSHALL")
	r.both("CONFIG", "SET", "hash-max-listpack-entries", entries, "set-max-listpack-entries", entries,
		"set-max-intset-entries", entries, "zset-max-listpack-entries", entries, "list-max-listpack-size", entries,
		"stream-node-max-entries", entries, "hll-sparse-max-bytes", sparse)
	// The replica's forms may differ, except for a HyperLogLog's, which GET shows.
	r.replica.Must("CONFIG", "SET", "hll-sparse-max-bytes", sparse)
}

func (r *round) both(args ...string) {
	r.troupe.Must(args...)
	r.peer.Must(args...)
}

func (r *round) step() {
	c := r.next()
	switch {
	case c.is("pops"):
		r.pop(c)
	case c.is("queued") || r.oneIn(20):
		r.transaction(c)
	default:
		r.compare(c)
	}
}

func (r *round) send(args ...string) (got, want reply) {
	r.history = append(r.history, args)
	r.troupe.Send(args...)
	r.peer.Send(args...)
	return r.troupe.Receive(), r.peer.Receive()
}

func (r *round) compare(c command) (got, want reply) {
	got, want = r.send(c.args...)
	r.check(c, got, want)
	return got, want
}

func (r *round) check(c command, got, want reply) {
	if alike(c.shape, got, want) {
		return
	}
	var earlier []string
	for _, args := range r.history {
		if slices.ContainsFunc(c.args, func(arg string) bool {
			return strings.HasPrefix(strings.TrimLeft(arg, "{<"), "t") && slices.Contains(args, arg)
		}) {
			earlier = append(earlier, fmt.Sprintf("%.300s", fmt.Sprintf("%.30q", args)))
		}
	}
	r.t.Fatalf("%.30q\n got: %c %.2000s\nwant: %c %.2000s\nlast on these keys:\n%s", c.args,
		got.Kind, normalize(c.shape, got), want.Kind, normalize(c.shape, want), strings.Join(earlier[max(len(earlier)-12, 0):], "\n"))
}

func (r *round) transaction(c command) {
	r.compare(command{args: []string{"MULTI"}})
	var queued []command
	var all []string
	for ; !c.is("pops") && (queued == nil || !r.oneIn(4)); c = r.next() {
		r.compare(command{args: c.args})
		queued, all = append(queued, c), append(all, c.args...)
	}
	got, want := r.send("EXEC")
	if len(got.Items) != len(queued) || len(want.Items) != len(queued) {
		r.check(command{args: append(all, "EXEC")}, got, want)
		return
	}
	for i, c := range queued {
		r.check(c, got.Items[i], want.Items[i])
	}
}

// pop gives each server back the members that it chose to remove.
func (r *round) pop(c command) {
	got, want := r.compare(c)
	for conn, popped := range map[*plugintest.Conn]reply{r.troupe: got, r.peer: want} {
		for _, member := range append(popped.Items, popped) {
			if member.Kind == '$' && !member.Null {
				require.Equal(r.t, "1", conn.Must("SADD", c.args[1], member.Text).Text, "a popped member stayed")
			}
		}
	}
}

func (r *round) compareDatabase() {
	r.compareData(r.troupe, r.peer, false)
	r.compareReplica()
	r.exchangePayloads()
	r.compareData(r.troupe, r.peer, false)
}

func (r *round) compareReplica() {
	require.Equal(r.t, "1", r.troupe.Must("WAIT", "1", "30000").Text)
	r.replica.Must("READONLY")
	r.compareData(r.replica, r.troupe, true)
	require.Equal(r.t, r.troupe.Must("DEBUG", "DIGEST"), r.replica.Must("DEBUG", "DIGEST"))
}

// compareData reads every key of two servers in full. A replica's expiries and
// stream counters must be exact.
func (r *round) compareData(got, want *plugintest.Conn, isReplica bool) {
	expiries, streams := "roughly", "streaminfo"
	if isReplica {
		expiries, streams = "", "timeless"
	}
	read := func(trait string, args ...string) reply {
		expected := want.Must(args...)
		r.check(command{shape{args, []string{trait}}, args}, got.Must(args...), expected)
		return expected
	}
	for _, item := range read("unordered", "KEYS", "*").Items {
		key := item.Text
		read(expiries, "PEXPIRETIME", key)
		switch read("", "TYPE", key).Text {
		case "string":
			read("", "GET", key)
		case "hash":
			read("pairs", "HGETALL", key)
			read("", expiriesOf(want, key)...)
		case "list":
			read("", "LRANGE", key, "0", "-1")
		case "set":
			read("unordered", "SMEMBERS", key)
		case "zset":
			read("", "ZRANGE", key, "0", "-1", "WITHSCORES")
		case "stream":
			if r.peerIsRedis && !isReplica {
				read("", "XRANGE", key, "-", "+") // Its XINFO has fields of its own.
				continue
			}
			read(streams, "XINFO", "STREAM", key, "FULL", "COUNT", "0")
		}
	}
}

// expiriesOf returns the command that reads the expiries of all of a hash's fields.
func expiriesOf(c *plugintest.Conn, key string) []string {
	fields := slices.Sorted(slices.Values(flatten(c.Must("HKEYS", key))))
	return append([]string{"HPEXPIRETIME", key, "FIELDS", fmt.Sprint(len(fields))}, fields...)
}

// exchangePayloads has both servers replace every value with Troupe's DUMP of it.
func (r *round) exchangePayloads() {
	for _, key := range r.troupe.Must("KEYS", "*").Items {
		r.both("RESTORE", key.Text, "0", r.troupe.Must("DUMP", key.Text).Text, "REPLACE")
	}
}

// realServer is Redis or Valkey, found by a variable or else by its name.
type realServer struct{ variable, name string }

var (
	valkeyServer = realServer{"TROUPE_VALKEY_SERVER", "valkey-server"}
	redis8Server = realServer{"TROUPE_REDIS8_SERVER", "redis8-server"}
)

func (s realServer) start(t *testing.T, flags ...string) plugintest.Node {
	binary, err := exec.LookPath(cmp.Or(os.Getenv(s.variable), s.name))
	if err != nil {
		t.Skipf("no %s to compare with; set %s: %v", s.name, s.variable, err)
	}
	ports := freePorts(t, 2)
	server := exec.Command(binary, append([]string{"--bind", "127.0.0.1", "--port", ports[0], "--cluster-port", ports[1],
		"--cluster-enabled", "yes", "--save", "", "--dir", t.TempDir()}, flags...)...)
	server.Env = append(os.Environ(), "LC_ALL=C") // SORT ALPHA follows the locale.
	require.NoError(t, server.Start())
	t.Cleanup(func() {
		require.NoError(t, server.Process.Kill())
		_ = server.Wait() // It reports the kill.
	})

	node := plugintest.Node{Addr: net.JoinHostPort("127.0.0.1", ports[0])}
	waitFor(t, s.name+" to listen", func() bool {
		conn, err := net.Dial("tcp", node.Addr)
		return err == nil && conn.Close() == nil
	})
	return node
}

// startValkey runs a cluster of one node, so that it refuses what a cluster refuses.
func startValkey(t *testing.T) plugintest.Node { return serveAll(t, valkeyServer.start(t)) }

// serveAll gives a real server every slot.
func serveAll(t *testing.T, node plugintest.Node) plugintest.Node {
	c := node.Dial(t, 2)
	c.Must("CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	waitFor(t, "Valkey to serve", func() bool { return strings.Contains(c.Must("CLUSTER", "INFO").Text, "cluster_state:ok") })
	return node
}

func freePorts(t *testing.T, n int) (ports []string) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports
}

// waitFor polls on the test's own goroutine, which a Conn needs.
func waitFor(t *testing.T, what string, done func() bool) {
	deadline := time.Now().Add(time.Minute)
	for tick := time.Tick(10 * time.Millisecond); !done(); <-tick {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}
