package migration

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/workers"
)

// The words of a handover. The package's comment explains them.
const (
	handoverWord = "HANDOVER"
	stepSync     = "SYNC"
	stepClaim    = "CLAIM"
	stepDone     = "DONE"
	// replyLate answers a CLAIM that came after claimWindow.
	replyLate = "LATE"
)

const (
	// maxPause is how long writes wait for a target that is slow to catch up.
	maxPause = 5 * time.Second
	// claimWindow is how soon a CLAIM must follow the answer to a SYNC. An older
	// one could be from a source that has restarted since, and takes writes.
	claimWindow = 100 * time.Millisecond
	// doneTimeout bounds the wait for the answer to DONE.
	doneTimeout = time.Second
)

// owns reports whether this node has any of a move's slots.
func (j *job) owns(view *cluster.View) bool {
	owned := view.Slots(view.Myself().ID)
	return owned.Overlaps(j.Slots)
}

// pauseSlots is slots.Set.Pause, with the handover counted as under way.
func (m *Migration) pauseSlots(j *job, what commitlog.Closure, allowed func() bool) (resume func()) {
	unpause := m.Data.Slots.Pause(j.Slots, what, func() bool {
		if !allowed() {
			return false
		}
		m.underWay.Add(1)
		return true
	})
	if unpause == nil {
		return nil
	}
	return sync.OnceFunc(func() {
		// A node that is closing has not learnt who owns the slots.
		if m.life.Err() == nil {
			unpause()
		}
		m.underWay.Add(-1)
	})
}

// settle is for an end that has lost the other. It waits until this node has
// lost the slots or has won a bid for them, and reports whether it still has them.
func (m *Migration) settle(j *job) (kept bool) {
	m.Logger.Warn("the other end of a slot move is lost; the slots stay paused until their owner is certain", "name", j.Name)
	m.secure(m.life, j.owns)
	return j.owns(m.Data.View())
}

// secure bids for as long as this master has slots at stake. It reports false if ctx ends first.
func (m *Migration) secure(ctx context.Context, atStake func(*cluster.View) bool) bool {
	for atStake(m.Data.View()) {
		if m.Control().Bid(ctx) == nil {
			return m.awaitKnown(ctx)
		}
		// Two bidders that kept in step would outbid each other for ever.
		if !sleep(ctx, retryEvery+rand.N(reapRetry)) {
			return false
		}
	}
	return true
}

// handOver is the source's part. No write is taken while the target may claim.
func (x *exporter) handOver() error {
	j := x.job
	erase, err := x.recordHandover(j)
	defer erase()
	if err != nil {
		return err
	}
	resume, err := x.pause()
	if err != nil {
		return err
	}
	defer resume()
	paused := time.Now()
	x.advance(j, HandingOver)
	inDoubt, err := x.offer(paused.Add(maxPause))
	if err != nil && !inDoubt {
		return j.reason(err)
	}
	confirmed := err == nil
	if confirmed {
		inDoubt, err = x.awaitClaim()
	}
	if inDoubt {
		x.conn.Close()
		if x.settle(j) {
			return err
		}
	} else if err != nil {
		return err
	}
	resume()
	// The target must not begin while a successor of this node could still claim the slots.
	if !x.awaitKnown(x.life) {
		return workers.ErrStopping
	}
	if err := x.checkOutcome(); err != nil || !confirmed {
		return err
	}
	x.inTurn(func() { j.confirmed = true })
	_, _ = x.ask(stepDone, time.Now().Add(doneTimeout)) // Without DONE the target only waits longer.
	x.Logger.Info("handed slots over", "name", j.Name, "pause", time.Since(paused))
	return nil
}

// pause waits out a closed gate, so that no handover begins during a manual failover.
func (x *exporter) pause() (resume func(), err error) {
	open := func() bool { return x.Data.Gate.Closed()&commitlog.Writes == 0 }
	for {
		if open() {
			resume = x.pauseSlots(x.job, commitlog.Writes, open)
		}
		if resume != nil {
			return resume, nil
		}
		if !sleep(x.job.ctx, retryEvery) {
			return nil, context.Cause(x.job.ctx)
		}
	}
}

// offer returns nil when the target says that it has claimed the slots. After
// an error, inDoubt tells that it may have all the same.
func (x *exporter) offer(deadline time.Time) (inDoubt bool, err error) {
	for reply := replyLate; reply == replyLate; {
		if err := x.catchUp(deadline); err != nil {
			return false, err
		}
		if !x.Control().LeaseValid(time.Now()) {
			return false, errors.New("this master is cut off from the majority")
		}
		if err := x.beginClaim(x.job); err != nil {
			return false, err
		}
		if reply, err = x.ask(stepClaim, time.Now().Add(maxPause)); err != nil {
			return !isRefusal(err), err
		}
	}
	return false, nil
}

// awaitClaim returns nil when the claim has come over the bus. It may instead
// lose to an epoch that this node has just taken, and the target then says so.
func (x *exporter) awaitClaim() (inDoubt bool, err error) {
	timeout := time.After(maxPause)
	for {
		changed := x.Data.ViewChanged()
		if !x.job.owns(x.Data.View()) {
			return false, nil
		}
		select {
		case <-changed:
		case _, open := <-x.replies:
			if !open {
				return !isRefusal(x.lost), x.lost
			}
		case <-timeout:
			return true, errors.New("the target's claim did not arrive")
		}
	}
}

// checkOutcome tells a handover from the loss of the slots to this shard's next master.
func (x *exporter) checkOutcome() error {
	view := x.Data.View()
	for slot := range x.job.Slots.Runs() {
		owner, target := view.Owner(slot), view.Node(x.job.Target)
		if owner == nil || target == nil || owner.ShardID != target.ShardID {
			return fmt.Errorf("slot %d did not go to the target", slot)
		}
	}
	return nil
}
