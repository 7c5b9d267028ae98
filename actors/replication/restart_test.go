package replication_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/testcluster"
)

// writeKeys gives the master so many keys, and waits for its replica.
func writeKeys(t *testing.T, master *testcluster.Node, count int) {
	command := "MSET"
	for i := range count {
		command += fmt.Sprintf(" {k}%d v", i)
	}
	writer := dial(t, master)
	require.Equal(t, []string{"+OK", ":1"}, []string{writer.ask(command), writer.ask("WAIT 1 0")})
}

func keysOf(n *testcluster.Node) any {
	keys, _ := n.Do("CLUSTER", "COUNTKEYSINSLOT", testcluster.Slot("k"))
	return keys
}

// forward listens on a port of its own, and accepts connections whether or not addr does.
func forward(t *testing.T, addr string) (port int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var running sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	pass := func(to, from net.Conn) {
		defer to.Close()
		defer context.AfterFunc(t.Context(), func() { from.Close() })()
		_, _ = io.Copy(to, from) // Either end may go.
	}
	running.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", addr)
			if err != nil {
				near.Close()
				continue
			}
			running.Go(func() { pass(far, near) })
			running.Go(func() { pass(near, far) })
		}
	})
	return listener.Addr().(*net.TCPAddr).Port
}

func TestAReplicaDoesNotCopyAStrangerAtItsMastersAddress(t *testing.T) {
	t.Parallel()
	for name, forwarded := range map[string]bool{"without fast failover": false, "behind a forwarder": true} {
		t.Run(name, func(t *testing.T) {
			c, master, replicas := threeShards(t, 1, map[string]string{"cluster-fast-failover": map[bool]string{true: "yes", false: "no"}[forwarded]})
			if forwarded {
				hideBehindForwarders(t, c, master)
				awaitInSync(t, master, replicas...)
			}
			writeKeys(t, master, 1000)
			master.Kill()
			require.NoError(t, os.RemoveAll(master.Dir()))
			require.NoError(t, os.Mkdir(master.Dir(), 0o700))
			master.Restart()
			eventually(t, "the replica is elected", func() bool { return replicas[0].Info("role") == "master" })
			require.EqualValues(t, 1000, keysOf(replicas[0]))
			require.Equal(t, "0", master.Info("sync_full"))
		})
	}
}

func hideBehindForwarders(t *testing.T, c *testcluster.Cluster, n *testcluster.Node) {
	bus := regexp.MustCompile(`@(\d+)\S* myself`).FindStringSubmatch(do(t, n, "CLUSTER", "NODES").(string))[1]
	port, busPort := forward(t, n.Addr()), forward(t, "127.0.0.1:"+bus)
	do(t, n, "CONFIG", "SET", "cluster-announce-port", port, "cluster-announce-bus-port", busPort)
	for _, other := range c.Nodes() {
		eventually(t, "the new address is known", func() bool {
			return strings.Contains(do(t, other, "CLUSTER", "NODES").(string), fmt.Sprintf(":%d@%d", port, busPort))
		})
	}
	eventually(t, "the replica follows it", func() bool { return n.Replicas()[0].Info("master_port") == fmt.Sprint(port) })
	c.Settle()
}

// loadHook is a plugin whose type calls a function when it is loaded.
type loadHook func()

func (hook loadHook) Manifest() plugins.Manifest {
	m := slowType{}.Manifest()
	m.Types[0].Save = func(*rdb.Encoder, plugins.Value) {}
	m.Types[0].Load = func(_ *rdb.Value, e plugins.Entry) error {
		hook()
		e.SetBytes([]byte{1})
		return nil
	}
	return m
}

func TestAShardThatRestartsKeepsItsReplicasNewerData(t *testing.T) {
	t.Parallel()
	for name, loading := range map[string]bool{"the replica is late": false, "the replica is still loading": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var whileLoading atomic.Pointer[func()]
			c := testcluster.Start(t, testcluster.Options{Masters: 3, Transport: "tcp", Plugins: func() []plugins.Plugin {
				return []plugins.Plugin{loadHook(func() {
					if wait := whileLoading.Swap(nil); wait != nil {
						(*wait)()
					}
				})}
			}})
			master := c.Owner("k")
			replica := c.AddNode(master)
			writeKeys(t, master, 10)
			do(t, master, "SAVE")
			do(t, master, "SLOW", "{k}hook")
			writeKeys(t, master, 1000)
			do(t, replica, "SAVE")
			replica.Freeze() // It must not take over before it stops.
			master.Kill()
			replica.Kill()
			master.Restart()

			outlastTheNodeTimeout := func() {
				assert.Eventually(t, func() bool {
					replicas, _ := master.Do("CLUSTER", "REPLICAS", master.ID())
					return strings.Contains(fmt.Sprint(replicas), "fail") && strings.Contains(master.Log(), "this shard waits")
				}, time.Minute, 5*time.Millisecond)
				_, err := master.Do("GET", "{k}0")
				assert.ErrorContains(t, err, "CLUSTERDOWN")
			}
			if loading {
				whileLoading.Store(&outlastTheNodeTimeout)
			} else {
				outlastTheNodeTimeout()
			}
			replica.Restart()
			c.Settle()
			require.Equal(t, []any{int64(1001), int64(1001)}, []any{keysOf(master), keysOf(replica)})
		})
	}
}

func TestEmptyFilesOfAnotherShardDoNotPassForACopy(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Masters: 2, Config: map[string]string{"cluster-node-timeout": "60000", "appendonly": "yes"}})
	former, master := c.Owner("b"), c.Owner("a")
	replica := c.AddNode(former)
	do(t, former, "SET", "b", "1")
	do(t, former, "DEL", "b")
	do(t, master, "SET", "a", "1")
	master.Freeze()
	do(t, replica, "CLUSTER", "REPLICATE", master.ID())
	replica.Kill()
	replica.Restart()

	conn := redis.NewClient(&redis.Options{Addr: replica.Addr(), PoolSize: 1})
	defer conn.Close()
	var err error
	require.Eventually(t, func() bool {
		err = errors.Join(conn.ReadOnly(t.Context()).Err(), conn.Get(t.Context(), "a").Err())
		return errors.Is(err, redis.Nil) || strings.HasPrefix(fmt.Sprint(err), "MOVED")
	}, time.Minute, time.Millisecond)
	require.ErrorContains(t, err, "MOVED")
}
