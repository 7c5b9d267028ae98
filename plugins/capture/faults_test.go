package capture_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/durable/bank"
	"github.com/troupekv/troupe/testcluster"
	"github.com/troupekv/troupe/transport/resp"
)

var (
	seed   = flag.Uint64("faults.seed", 1, "picks the faults and the writes")
	rounds = flag.Int("faults.rounds", 1, "how often each kind of fault strikes")
)

const accounts, opening, tags = 24, 1000, 6

func keyOf(kind string, n int) string { return fmt.Sprintf("%s:{%d}:%d", kind, n%tags, n) }

// storm is a cluster with a bank, an index and change capture, and clients that use all three.
type storm struct {
	*testing.T
	*testcluster.Cluster
	random *rand.Rand

	writes atomic.Int64
	// told has, for each writer, the numbers of its writes that were acknowledged.
	told [3][]int
}

func TestMoneyTheIndexAndTheFeedSurviveFaults(t *testing.T) {
	o := startOutside(t)
	stream := o.createStream()
	s := &storm{T: t, random: rand.New(rand.NewPCG(*seed, 0)), Cluster: testcluster.Start(t, testcluster.Options{
		Masters: 3, Replicas: 1, Plugins: func() []plugins.Plugin { return []plugins.Plugin{bank.New()} },
		Config: map[string]string{"capture-nats-url": o.url, "index-hash-fields": "colour"},
	})}
	for n := range accounts {
		s.ask(keyOf("account", n), "deposit", fmt.Sprintf(`{"Amount":%d}`, opening))
	}
	stop := s.startWriters()
	for range *rounds {
		faults := []func(){s.killMaster, s.isolateMaster, s.moveKeyByKey, s.moveAtomically}
		s.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		for _, strike := range faults {
			s.awaitWrites()
			strike()
		}
	}
	s.awaitWrites()
	stop()

	s.checkMoney()
	s.checkIndex()
	var captured [][]string
	for _, message := range o.stored(s.Cluster, stream) {
		args, _, err := (&resp.Parser{MaxBulk: 1 << 20}).Next(message.Data, nil)
		require.NoError(t, err)
		if captured = append(captured, nil); string(args[0]) == "HSET" {
			captured[len(captured)-1] = strings.Fields(fmt.Sprintf("%s %s", args[1], args[5]))
		}
	}
	s.checkFeed(captured)
}

func (s *storm) ask(key, message, body string) string {
	reply, err := s.Owner(key).Do("ACTOR", "ASK", "account", key, message, body)
	require.NoError(s, err)
	return reply.(string)
}

func (s *storm) startWriters() (stop func()) {
	ctx, cancel := context.WithCancel(s.Context())
	var writers sync.WaitGroup
	for w := range s.told {
		random := rand.New(rand.NewPCG(*seed, uint64(w+1)))
		writers.Go(func() {
			for pace, n := time.Tick(poll), 0; ctx.Err() == nil; n++ {
				<-pace
				transfer := fmt.Sprintf(`{"To":%q,"Amount":%d}`, keyOf("account", random.IntN(accounts)), 1+random.IntN(9))
				from, hash := keyOf("account", random.IntN(accounts)), keyOf(fmt.Sprint("hash", w), n%20)
				s.send(ctx, "ACTOR", "ASK", "account", from, "transfer", transfer)
				if s.send(ctx, "HSET", hash, "colour", random.IntN(3), "number", n) {
					s.told[w] = append(s.told[w], n)
					s.writes.Add(1)
				}
			}
		})
	}
	stop = sync.OnceFunc(func() { cancel(); writers.Wait() })
	s.Cleanup(stop)
	return stop
}

// send tries a command once, on any node and then where that points, and reports whether it was acknowledged.
func (s *storm) send(ctx context.Context, args ...any) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	addr, asking := s.Addrs()[rand.IntN(len(s.Addrs()))], false
	for range 3 {
		conn := redis.NewClient(&redis.Options{Addr: addr, MaxRetries: -1, DialerRetries: 1, ContextTimeoutEnabled: true, DisableIdentity: true, Protocol: 2})
		replies, _ := conn.Pipelined(ctx, func(p redis.Pipeliner) error {
			if asking {
				p.Do(ctx, "ASKING")
			}
			return p.Do(ctx, args...).Err()
		})
		_ = conn.Close()
		err := replies[len(replies)-1].Err()
		if words := strings.Fields(fmt.Sprint(err)); words[0] == "MOVED" || words[0] == "ASK" {
			addr, asking = words[2], words[0] == "ASK"
		} else {
			return err == nil
		}
	}
	return false
}

func (s *storm) awaitWrites() {
	goal := s.writes.Load() + 40
	require.Eventually(s, func() bool { return s.writes.Load() >= goal }, patience, poll)
}

func (s *storm) anyTag() string { return fmt.Sprintf("{%d}", s.random.IntN(tags)) }

func (s *storm) killMaster() {
	master := s.Owner(s.anyTag())
	master.Kill()
	s.Settle()
	s.awaitWrites()
	master.Restart()
	s.Settle()
}

func (s *storm) isolateMaster() {
	s.Partition(s.Owner(s.anyTag()))
	s.Settle()
	s.Heal()
	s.Settle()
}

func (s *storm) pickMove() (slot int, from, to *testcluster.Node) {
	tag := s.anyTag()
	from = s.Owner(tag)
	others := slices.DeleteFunc(s.Masters(), func(n *testcluster.Node) bool { return n == from })
	return testcluster.Slot(tag), from, others[s.random.IntN(len(others))]
}

func (s *storm) moveKeyByKey() {
	slot, from, to := s.pickMove()
	some, err := from.Do("CLUSTER", "GETKEYSINSLOT", slot, 6)
	require.NoError(s, err)
	var keys []string
	for _, key := range some.([]any) {
		keys = append(keys, key.(string))
	}
	finish := s.HoldSlot(slot, to, keys...)
	s.awaitWrites()
	finish()
}

func (s *storm) moveAtomically() {
	slot, from, to := s.pickMove()
	_, err := from.Do("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", slot, slot, "NODE", to.ID())
	require.NoError(s, err)
	require.Eventually(s, func() bool {
		moves, _ := from.Do("CLUSTER", "GETSLOTMIGRATIONS")
		newest := fmt.Sprint(moves.([]any)[0])
		return strings.Contains(newest, "state success") || strings.Contains(newest, "state failed")
	}, patience, poll)
	s.Settle()
}

func (s *storm) checkMoney() {
	total := 0
	for n := range accounts {
		key := keyOf("account", n)
		owner := s.Owner(key)
		require.Eventually(s, func() bool {
			actor, err := owner.Do("ACTOR", "INSPECT", key)
			return err == nil && strings.Contains(fmt.Sprint(actor), "outbox []")
		}, patience, poll, key)
	}
	for n := range accounts {
		balance, _ := strconv.Atoi(s.ask(keyOf("account", n), "balance", "{}"))
		total += balance
	}
	assert.Equal(s, accounts*opening, total)
}

func (s *storm) checkIndex() {
	scanned := map[any][]any{}
	for _, master := range s.Masters() {
		keys, err := master.Do("KEYS", "hash*")
		require.NoError(s, err)
		for _, key := range keys.([]any) {
			colour, err := master.Do("HGET", key, "colour")
			require.NoError(s, err)
			scanned[colour] = append(scanned[colour], key)
		}
	}
	require.Len(s, scanned, 3)
	for colour, keys := range scanned {
		found, err := s.Nodes()[0].Do("INDEX.FIND", "colour", colour)
		require.NoError(s, err)
		assert.ElementsMatch(s, keys, found)
	}
}

// checkFeed takes the key and the number of each captured HSET.
func (s *storm) checkFeed(captured [][]string) {
	byKey := map[string][]int{}
	for _, write := range captured {
		if write != nil {
			n, _ := strconv.Atoi(write[1])
			require.NotContains(s, byKey[write[0]], n, "a write is captured twice")
			byKey[write[0]] = append(byKey[write[0]], n)
		}
	}
	for w, numbers := range s.told {
		last := map[string]int{}
		for _, n := range numbers {
			key := keyOf(fmt.Sprint("hash", w), n%20)
			at := slices.Index(byKey[key], n)
			require.GreaterOrEqual(s, at, last[key], "write %d to %s is missing or out of order: %v", n, key, byKey[key])
			last[key] = at
		}
	}
}
