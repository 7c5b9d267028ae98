package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/troupekv/troupe/cmd/bench/internal/history"
	"github.com/troupekv/troupe/cmd/internal/wait"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

const (
	slotsPerShard = 2
	thinkTime     = 4 * time.Millisecond
	// An outage is a gap between two acknowledged writes to a slot that is longer than this.
	outageGap = 100 * time.Millisecond
	// Ballast is keys that nobody reads. It makes a slot's move last long enough to be interrupted.
	ballastKeys, ballastBytes = 200, 4 << 10
)

// habits has one entry for each client of a slot.
func habits() []habit {
	return []habit{
		{timeout: 250 * time.Millisecond},
		{timeout: 250 * time.Millisecond},
		{timeout: 2 * FaultLength, indirect: true},
		{timeout: time.Second, roams: true},
	}
}

// A dataType lists the verbs that clients draw from. The first reads the whole key.
type dataType struct {
	name  string
	verbs []history.Verb
}

func dataTypes() []dataType {
	return []dataType{
		{"register", []history.Verb{history.Get, history.Set}},
		{"counter", []history.Verb{history.Get, history.Incr}},
		{"list", []history.Verb{history.Range, history.Push, history.Push, history.Pop, history.Pop}},
	}
}

// slotTags are the hash tags of the clients' slots, as many in each shard of a new cluster and none in its very middle.
func slotTags() (tags []string) {
	for i := 0; len(tags) < shards*slotsPerShard; i++ {
		if tag := "{" + strconv.Itoa(i) + "}"; hashslot.Of([]byte(tag))*shards/hashslot.Count == len(tags)%shards {
			tags = append(tags, tag)
		}
	}
	return tags
}

// A workload is the clients.
type workload struct {
	slots []*recorder
	stop  func()
}

func startWorkload(ctx context.Context, a *arena) (*workload, error) {
	w := &workload{}
	if err := addBallast(ctx, a); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, tag := range slotTags() {
		r := newRecorder(tag)
		w.slots = append(w.slots, r)
		for id, h := range habits() {
			running.Go(func() { work(ctx, newClient(a, h), id, r) })
		}
	}
	w.stop = func() {
		cancel()
		running.Wait()
	}
	return w, nil
}

func addBallast(ctx context.Context, a *arena) error {
	c := newClient(a, habit{timeout: patience})
	defer c.close()
	for _, tag := range slotTags() {
		args := []any{"MSET"}
		for i := range ballastKeys {
			args = append(args, fmt.Sprintf("%sballast:%d", tag, i), strings.Repeat("x", ballastBytes))
		}
		if _, _, err := c.send(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

func work(ctx context.Context, c *client, id int, r *recorder) {
	defer c.close()
	for wait.Sleep(ctx, rand.N(2*thinkTime)) == nil {
		k, value := r.begin()
		op := history.Op{Client: id, Verb: k.verbs[rand.IntN(len(k.verbs))]}
		if op.Verb == history.Set || op.Verb == history.Push {
			op.Value = value
		}
		op, err := c.perform(context.WithoutCancel(ctx), k.name, op)
		r.end(k, op, err == nil)
	}
}

// takeFull hands over the keys that no client will use again.
func (w *workload) takeFull() (keys []*key) {
	for _, r := range w.slots {
		keys = append(keys, r.takeFull()...)
	}
	return keys
}

// takeAll and outages are for a workload that has stopped.
func (w *workload) takeAll() []*key {
	keys := w.takeFull()
	for _, r := range w.slots {
		keys = append(keys, r.current...)
	}
	return keys
}

func (w *workload) outages() (mean, longest time.Duration) {
	for _, r := range w.slots {
		r.countGap()
		mean, longest = mean+r.outage/time.Duration(len(w.slots)), max(longest, r.longestOutage)
	}
	return mean, longest
}
