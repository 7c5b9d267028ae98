package actorhost

import (
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupekv/troupe/plugins"
)

const (
	// laneCount is for how many shards a node has mail under way independently. One that is down holds up only its lane.
	laneCount = 16
	// A lane drops what comes beyond maxQueued. The actor that it came from sends it again later.
	maxQueued = 1 << 16
	// A batch ends at so many errands or bytes.
	batchErrands, batchBytes = 1 << 12, 1 << 20
	// With a whole batch queued, clients wait before they have an actor add more.
	congested = batchErrands
)

// errand is a command for another actor's node, and the command that follows from its result.
type errand interface {
	// question has the other actor's key as its third word.
	question() []string
	// followUp may be nil.
	followUp(plugins.Result) []string
}

// courier runs errands. It keeps nothing that matters: what it loses is still in an actor's record.
type courier struct {
	life    context.Context
	cluster plugins.Cluster
	root    *actor.RootContext
	lanes   [laneCount]lane

	mu sync.Mutex
	// laneOf gives shards their lanes in turn.
	laneOf map[string]*lane
}

// lane is an actor that runs errands in order, in batches.
type lane struct {
	*courier
	pid *actor.PID
	// queue and working are guarded by the courier's lock.
	queue   []queued
	working bool
}

type queued struct {
	errand
	command []string
}

type errandsWait struct{}

func newCourier(life context.Context, host plugins.Host) (c *courier, err error) {
	c = &courier{life: life, cluster: host.Cluster(), root: host.ActorSystem().Root, laneOf: map[string]*lane{}}
	for i := 0; i < laneCount && err == nil; i++ {
		l := &c.lanes[i]
		l.courier = c
		l.pid, err = host.Spawn("couriers/"+strconv.Itoa(i), func() actor.Actor { return l })
	}
	return c, err
}

// take does not block.
func (c *courier) take(errands []errand) {
	for _, e := range errands {
		command := e.question()
		c.enqueue(c.cluster.ShardOf(command[2]), queued{e, command})
	}
}

// isBehind reports whether the lane to a key is congested.
func (c *courier) isBehind(key string) bool {
	shard := c.cluster.ShardOf(key)
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.laneOf[shard] != nil && len(c.laneOf[shard].queue) >= congested
}

func (c *courier) enqueue(shard string, q queued) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.laneOf[shard]
	if l == nil {
		l = &c.lanes[len(c.laneOf)%laneCount]
		c.laneOf[shard] = l
	}
	if len(l.queue) < maxQueued {
		l.queue = append(l.queue, q)
	}
	if !l.working {
		l.working = true
		c.root.Send(l.pid, errandsWait{})
	}
}

func (l *lane) Receive(ctx actor.Context) {
	switch ctx.Message().(type) {
	case errandsWait, *actor.Started:
		for batch := l.nextBatch(); len(batch) > 0 && l.life.Err() == nil; batch = l.nextBatch() {
			l.run(batch)
		}
	}
}

func (l *lane) nextBatch() []queued {
	l.mu.Lock()
	defer l.mu.Unlock()
	count := 0
	for size := 0; count < min(len(l.queue), batchErrands) && size < batchBytes; count++ {
		size += len(l.queue[count].command[len(l.queue[count].command)-1])
	}
	batch := l.queue[:count:count]
	if l.queue, l.working = l.queue[count:], count > 0; len(l.queue) == 0 {
		l.queue = nil
	}
	return batch
}

func (l *lane) run(batch []queued) {
	commands := make([][]string, len(batch))
	for i, q := range batch {
		commands[i] = q.command
	}
	results := l.cluster.Pipeline(l.life, commands)
	// Word that a letter was taken covers the earlier ones between the same two actors.
	type pair struct {
		from sender
		to   string
	}
	covered := map[pair]bool{}
	commands = commands[:0]
	for i, q := range slices.Backward(batch) {
		if d, ok := q.errand.(*delivery); ok && isTaken(results[i]) {
			between := pair{d.from, d.letter.To}
			if covered[between] {
				continue
			}
			covered[between] = true
		}
		if next := q.followUp(results[i]); next != nil {
			commands = append(commands, next)
		}
	}
	slices.Reverse(commands)
	l.cluster.Pipeline(l.life, commands)
}
