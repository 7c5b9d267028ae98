package exec

import (
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
)

// reach is how many slots a turn may use.
//
// Turns on several slots cannot deadlock, since only one runner of a node, the
// roamer, ever waits for a slot while it holds another. Any other takes all of
// its slots at once or none, and if one is busy it queues to become the roamer.
type reach uint8

const (
	ownSlot reach = iota
	// listedSlots are those of the job's declared and watched keys.
	listedSlots
	// anySlot makes the runner the roamer.
	anySlot
)

// claims is the slots whose turns a runner holds at once.
type claims struct {
	set  cluster.SlotSet
	list []int
	// places has the job's first keys in order, which is how most handlers open them.
	places []place
	opened int
}

type place struct {
	key            []byte
	database, slot int
	hash           uint32
}

// next returns the key's place if it is the next of those. c may be nil.
func (c *claims) next(key []byte) *place {
	if c == nil || c.opened == len(c.places) || !isSameArgument(c.places[c.opened].key, key) {
		return nil
	}
	c.opened++
	return &c.places[c.opened-1]
}

func isSameArgument(a, b []byte) bool { return len(a) == len(b) && len(a) > 0 && &a[0] == &b[0] }

func (c *claims) add(slot int) {
	if !c.set.Has(slot) {
		c.set.Add(slot)
		c.list = append(c.list, slot)
	}
}

// heldSlots lists the slots of the present job. For an exclusive one, that is only its own.
func (r *Runner) heldSlots() []int {
	switch {
	case r.claims != nil:
		return r.claims.list
	case r.job.slot < 0:
		return nil
	}
	r.soleSlot[0] = r.job.slot
	return r.soleSlot[:]
}

// meetsRoamers reports whether the turn may have to serve a waiter whose keys are in further slots.
func (r *Runner) meetsRoamers() bool {
	slots := r.executor.Slots
	if r.claims == nil {
		return slots.At(r.slot).HasRoamers()
	}
	return slices.ContainsFunc(r.claims.list, func(slot int) bool { return slots.At(slot).HasRoamers() })
}

// sendToSeveral has the actor of the runner's slot take a turn while the other slots stand still.
func (r *Runner) sendToSeveral() {
	e := r.executor
	r.claims = e.spareClaims.Get().(*claims)
	defer r.dropClaims()
	r.claims.add(r.slot)
	if r.visit.work == nil {
		r.listSlots()
	}
	box := e.Slots.Actor(r.slot)
	if r.reach == listedSlots {
		if r.tryClaimAll() {
			r.broken = !box.RunAndKeep(r) || r.broken
			if r.releaseAll(r.claims.list); r.reach == listedSlots {
				return
			}
		}
		r.reach = anySlot
	}
	r.waited = true
	e.roamer.Lock()
	defer e.roamer.Unlock()
	for _, slot := range r.claims.list {
		e.Slots.At(slot).Mailbox.Claim()
	}
	r.broken = !box.RunAndKeep(r) || r.broken
	r.exclusive = false
	r.releaseAll(r.claims.list)
}

// listSlots adds the slots of the job's keys to the claims, and prefetches as Prepare does.
func (r *Runner) listSlots() {
	j, store, places := &r.job, r.executor.Slots.Store, r.claims.places
	r.eachKey(j.lead, j.transactionRequests(), func(database int, key []byte) {
		slot := hashslot.Of(key)
		if r.claims.add(slot); len(places) < 2*BatchSize {
			r.prefetchSlot(database, slot, j.flags)
			places = append(places, place{key, database, slot, store.Hash(key)})
		}
	})
	r.claims.places = places
	for _, p := range places {
		store.PrefetchBucket(p.database, p.slot, p.hash)
	}
	for _, p := range places {
		store.PrefetchRecord(p.database, p.slot, p.hash)
	}
	if j.transaction && j.watch != nil {
		for _, slot := range j.watch.All() {
			r.claims.add(slot)
		}
	}
}

func (r *Runner) tryClaimAll() bool {
	for i, slot := range r.claims.list {
		if !r.executor.Slots.At(slot).Mailbox.TryClaim() {
			r.releaseAll(r.claims.list[:i])
			return false
		}
	}
	return true
}

// releaseAll lets go of the first slot last, since a barrier may be waiting for that one alone.
func (r *Runner) releaseAll(held []int) {
	for _, slot := range slices.Backward(held) {
		r.executor.Slots.At(slot).Mailbox.Release()
	}
}

func (r *Runner) dropClaims() {
	c := r.claims
	for _, slot := range c.list {
		c.set.Remove(slot)
	}
	clear(c.places)
	r.claims, c.list, c.places, c.opened = nil, c.list[:0], c.places[:0], 0
	r.executor.spareClaims.Put(c)
}

// reaches reports whether a turn that is not exclusive may use a slot. The roamer waits for it if need be.
func (r *Runner) reaches(slot int) bool {
	switch standalone := r.executor.View().Standalone(); {
	case slot == r.slot:
		return true
	case r.claims == nil || !standalone && r.source == fromClient:
		return false
	case r.claims.set.Has(slot):
		return true
	case r.reach != anySlot || !standalone:
		return false
	}
	r.executor.Slots.At(slot).Mailbox.Claim()
	r.claims.add(slot)
	// A ticket with a position means that the job was admitted as a master's.
	if r.ticket.Position != commitlog.Nothing {
		r.dependOnSlot(slot)
	}
	return true
}

// claimEverySlot gives the roamer of a standalone node all that the exclusive gate would, until its turn ends.
func (r *Runner) claimEverySlot() {
	if r.exclusive || r.claims == nil || r.reach != anySlot || !r.executor.View().Standalone() {
		return
	}
	for slot := range hashslot.Count {
		r.reaches(slot)
	}
	r.exclusive = true
}

// SpansSlots reports whether a call's declared keys are in more than one slot.
func SpansSlots(c plugins.Call) bool { return unwrap(c).request.wide }
