// Package memory keeps a node within maxmemory, and reports what it uses.
//
// The limit applies to bytes that the store and the sessions count themselves, because
// the Go runtime's figures lag. A client that is about to write evicts first, outside
// any turn, so clients evict in parallel and readers never wait for it. The
// Keeper's actor evicts what they leave, as after the limit was lowered.
package memory

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/calls"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/setting"
)

const (
	checkEvery = 100 * time.Millisecond
	// evictionPause is how long the actor rests between two stretches of evicting.
	evictionPause = 500 * time.Microsecond
)

// Keeper is the node's memory service.
type Keeper struct {
	data *data.Plane

	limit, samples, tenacity, logFactor, decayMinutes *setting.Int
	policyName                                        *setting.Enum

	policy atomic.Pointer[policy]
	// inherited is the use that no writer is to blame for: what there was when
	// the limit was set, less what has been evicted since.
	inherited     atomic.Int64
	peak, evicted atomic.Int64
	averageTTLs   atomic.Pointer[map[int]int64]
	evictors      sync.Pool
	unhook        func()

	// The rest belongs to the actor.
	stop     func()
	timer    *time.Timer
	surveyor *surveyor
}

// New returns the actor, to be spawned.
func New(e *data.Plane) *Keeper {
	k := &Keeper{
		data:         e,
		limit:        setting.NewBytes(0, 0, math.MaxInt64),
		samples:      setting.NewInt(5, 1, 64),
		tenacity:     setting.NewInt(10, 0, 100),
		logFactor:    setting.NewInt(10, 0, math.MaxInt32),
		decayMinutes: setting.NewInt(1, 0, math.MaxInt32),
		policyName:   setting.NewEnum(noEviction, policyNames()...),
	}
	k.averageTTLs.Store(new(map[int]int64))
	k.evictors.New = func() any { return newEvictor(e, k.overLimit) }
	return k
}

func (k *Keeper) Manifest() plugins.Manifest {
	keys := []setting.Key{
		{Name: "maxmemory", Value: k.limit, Doc: "The most memory that the data and clients' buffers may take, or 0 for no limit."},
		{Name: "maxmemory-policy", Value: k.policyName, Doc: "Which keys make room once maxmemory is reached."},
		{Name: "maxmemory-samples", Value: k.samples, Doc: "How many keys are compared for each one that is evicted."},
		{Name: "maxmemory-eviction-tenacity", Value: k.tenacity,
			Doc: "How long a write may spend evicting before it goes ahead: 10 is half a millisecond, and 100 until memory is within the limit."},
		{Name: "lfu-log-factor", Value: k.logFactor, Doc: "How slowly a key's count of uses grows."},
		{Name: "lfu-decay-time", Value: k.decayMinutes, Doc: "The minutes after which an unused key's count of uses drops by one, or 0 for never."},
	}
	for i := range keys {
		keys[i].Apply = k.apply
	}
	return plugins.Manifest{Name: "memory", Settings: keys, Commands: k.commands(), Info: k.infoSections()}
}

// Start puts the configuration into effect.
func (k *Keeper) Start(plugins.Host) error { return k.apply() }

// apply is never called concurrently. Without a limit, it leaves nothing on the path of a write.
func (k *Keeper) apply() error {
	p, usage := policyNamed(k.policyName.Get()), k.data.Usage
	k.policy.Store(&p)
	k.data.Memory.Limit.Store(k.limit.Get())
	usage.ByFrequency.Store(p.order == leastFrequent)
	usage.IgnoresReads.Store(p.order == leastChanged)
	usage.LogFactor.Store(k.logFactor.Get())
	usage.DecayMinutes.Store(k.decayMinutes.Get())
	k.inherited.Store(k.counted())
	calls.Listen(&k.data.Exec.Hooks.Reclaim, exec.Reclaimer{OverLimit: k.overLimit, Evict: k.reclaim}, k.limit.Get() > 0, &k.unhook)
	return nil
}

// counted is the memory that the limit applies to. The logs of feeds have a limit of their own: each
// eviction adds to them, often more than it frees, so evicting for them would go on until no key is left.
func (k *Keeper) counted() int64 { return k.data.Used() - k.data.Slots.FeedBytes() }

func (k *Keeper) overLimit() bool {
	limit := k.limit.Get()
	return limit > 0 && k.data.Used() > limit && k.counted() > limit
}

// mayEvict is false while the data is not this node's to change.
func (k *Keeper) mayEvict() bool {
	e := k.data
	return e.Exec.Refusal(exec.Loading) == nil && !e.IsReplica() && e.Gate.Closed()&commitlog.Writes == 0
}

// reclaim evicts for a while, and reports whether a write may go ahead: memory
// is within the limit, or on its way there. Where the node may not evict, the
// write meets a better reason than memory to wait or fail.
func (k *Keeper) reclaim() bool {
	if !k.overLimit() {
		return true
	}
	p := *k.policy.Load()
	if p.order == none {
		return k.data.IsReplica()
	}
	v := k.evictors.Get().(*evictor)
	defer k.evictors.Put(v)
	began := v.begin(p, int(k.samples.Get()))
	defer v.end()
	defer k.data.Exec.Hooks.Delayed(exec.EvictionDelay, began)
	for k.overLimit() && k.mayEvict() {
		if !v.evictOne() {
			return !k.overLimit() || !k.mayEvict()
		}
		if v.removed {
			k.evicted.Add(1)
		}
		if time.Since(began) > evictionSlice(k.tenacity.Get()) && k.tolerable() {
			break
		}
	}
	return true
}

// tolerable is false once writers outrun eviction. They then have to keep at it.
func (k *Keeper) tolerable() bool {
	limit := k.limit.Get()
	return k.counted()-limit/64 <= max(limit, k.inherited.Load())
}

// ResetStats forgets the peak and the count of evicted keys.
func (k *Keeper) ResetStats() {
	k.evicted.Store(0)
	k.peak.Store(0)
}

// AverageTTL estimates the milliseconds that a database's keys with an expiry have left. It is 0 if none was sampled.
func (k *Keeper) AverageTTL(database int) int64 { return (*k.averageTTLs.Load())[database] }

type tick struct{}

// Spawn starts the Keeper's actor as a child of ctx's.
func (k *Keeper) Spawn(ctx actor.Context) error {
	k.surveyor = &surveyor{runner: k.data.Exec.NewRunner(exec.Client{}), census: census{store: k.data.Slots.Store, volatileOnly: true}}
	pid, err := ctx.SpawnNamed(actor.PropsFromProducer(func() actor.Actor { return k }), "memory")
	root := ctx.ActorSystem().Root
	k.stop = func() { _ = root.StopFuture(pid).Wait() } // After a timeout, the node still waits for its tree.
	return err
}

// Close stops the actor.
func (k *Keeper) Close() { k.stop() }

func (k *Keeper) Receive(ctx actor.Context) {
	switch ctx.Message().(type) {
	case *actor.Started:
		root, self := ctx.ActorSystem().Root, ctx.Self()
		k.timer = time.AfterFunc(checkEvery, func() { root.Send(self, tick{}) })
	case *actor.Stopping:
		k.timer.Stop()
	case tick:
		k.timer.Reset(k.check())
	}
}

// check returns how long to wait for the next one.
func (k *Keeper) check() time.Duration {
	k.data.Stream.Trim()
	k.observe()
	if used := k.counted(); k.data.Exec.Refusal(exec.Loading) != nil || k.data.IsReplica() || used < k.inherited.Load() {
		k.inherited.Store(used)
	}
	if measured := k.surveyor.averageTTLs(); measured != nil {
		k.averageTTLs.Store(&measured)
	}
	if k.overLimit() && k.mayEvict() && k.reclaim() && k.overLimit() {
		return evictionPause
	}
	return checkEvery
}

// observe returns the memory in use, and keeps track of its peak.
func (k *Keeper) observe() int64 {
	used := k.data.Used()
	for peak := k.peak.Load(); used > peak && !k.peak.CompareAndSwap(peak, used); {
		peak = k.peak.Load()
	}
	return used
}
