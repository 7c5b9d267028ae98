package exec

import (
	"errors"

	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

var errSwapsInCluster = errors.New("databases cannot be swapped in cluster mode")

func (c *call) Standalone() bool { return c.runner.executor.View().Standalone() }

func (c *call) Database() int { return c.database }

func (c *call) Select(database int) error {
	if !c.runner.executor.HasDatabase(database) {
		return plugins.ErrNoSuchDatabase
	}
	c.database = database
	return nil
}

// HasDatabase reports whether a database can be selected.
func (e *Executor) HasDatabase(database int) bool {
	return database >= 0 && database < e.Slots.Databases
}

// KeepDatabase has the call's database stay selected: for the rest of the script that invoked it, or else for its client.
func KeepDatabase(c plugins.Call) {
	inner := unwrap(c)
	if inner.keepsDatabase = true; inner.runner.depth == 0 {
		inner.runner.client.Database = inner.database
	}
}

// mayStoreIn refuses a write that a replica would put into the wrong database.
func (e *Executor) mayStoreIn(database int) error {
	if database == 0 {
		return nil
	}
	return e.Refusal(OneDatabaseReplica)
}

func (k *wholeKeyspace) Databases() (numbers []int) {
	for _, count := range k.count() {
		numbers = append(numbers, count.Database)
	}
	return numbers
}

// FlushDatabase lets snapshots go on if other databases have keys, which they would otherwise never get to save.
func (k *wholeKeyspace) FlushDatabase() {
	r, e := k.runner, k.runner.executor
	if k.beginFlush(k.database, e.KeyEffects.FlushDatabase()); !k.holdsOthers() {
		r.replaceAll(nil)
		return
	}
	var old []*keyspace.Table
	for slot := range hashslot.Count {
		if e.Slots.Table(k.database, slot).Len() > 0 {
			e.Snapshots.PreserveTable(k.database, slot, &r.saving)
			old = append(old, r.exchange(k.database, slot, e.Slots.Store.Stage()))
		}
	}
	r.flushed(old)
}

func (k *wholeKeyspace) holdsOthers() bool {
	slots := k.runner.executor.Slots
	for slot := range hashslot.Count {
		if slots.Len(slot) > slots.Table(k.database, slot).Len() {
			return true
		}
	}
	return false
}

func (k *wholeKeyspace) Swap(other int) error {
	r, e := k.runner, k.runner.executor
	if !e.HasDatabase(other) {
		return plugins.ErrNoSuchDatabase
	}
	if r.isFed() && min(k.database, other) == 0 && other != k.database {
		return errSwapsFeed
	}
	if !e.View().Standalone() {
		return errSwapsInCluster
	}
	k.swapped = true
	k.beginFlush(max(k.database, other), e.KeyEffects.Swap(k.database, other))
	both := []int{k.database, other}
	for slot := 0; slot < hashslot.Count && other != k.database; slot++ {
		if e.Slots.Table(k.database, slot).Len()+e.Slots.Table(other, slot).Len() == 0 {
			continue
		}
		for _, database := range both {
			e.Snapshots.PreserveTable(database, slot, &r.saving)
			r.touchAll(database, slot)
			r.observeLeaving(database, slot)
			r.noteFlush(e.Slots.Table(database, slot), slot)
		}
		e.Slots.Store.Open(k.database, slot).Swap(e.Slots.Store.Open(other, slot))
		for _, database := range both {
			e.Snapshots.CreatedTable(database, slot)
			r.observeArrival(r.cause(), database, slot)
			r.touchAll(database, slot)
		}
	}
	r.tally.Changes++
	r.flushed(nil)
	return nil
}

// beginFlush precedes a change to whole databases, of which the given one is the highest. command makes the same change.
func (k *wholeKeyspace) beginFlush(database int, command *resp.Request) {
	if !k.runner.exclusive || k.flags&plugins.Write == 0 {
		panic(abort{errNeedsAll})
	}
	if err := k.runner.executor.mayStoreIn(database); err != nil && k.runner.source == fromClient {
		panic(abort{err})
	}
	if k.runner.refusing() {
		panic(abort{plugins.ErrSlotMoving})
	}
	if t := k.runner.trial; t != nil {
		t.final = true
	}
	if k.flushed = true; k.guard != "" {
		(*call)(k).recordFlush(command)
	}
	k.changed = true
}
