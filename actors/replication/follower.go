package replication

import "time"

// membership is how far a replica has come into the in-sync set, or out of it.
type membership uint8

const (
	outside membership = iota
	// joining: commits wait for it, but it may lack some that did not.
	joining
	// member: it has all that is committed, and the record names it or is about to.
	member
	// leaving: commits wait for it until a record without it is saved.
	leaving
)

const (
	// A replica that has left the set stays out for as long as it held up writes,
	// doubled for each earlier time, unless it has been a member for forgiveAfter.
	shortestPause = 10 * time.Millisecond
	longestPause  = 30 * time.Second
	forgiveAfter  = time.Minute
)

// follower is what a master knows of one replica.
type follower struct {
	node string
	// linkedCopy is the copy that acknowledges, or zero without a link. copy is the one that is in the set.
	linkedCopy, copy uint64
	state            membership
	// changedAt is when the state changed, and proposal the number of the first proposal that says so.
	changedAt time.Time
	proposal  int

	// goal is where the stream ended at goalSetAt. The follower keeps up if it gets there in time.
	goal      int64
	goalSetAt time.Time
	// answeredAt is when it was last known to renew the lease.
	answeredAt time.Time

	departures int
	barredTill time.Time
}

func (f *follower) become(state membership, now time.Time, proposal int) {
	f.state, f.changedAt, f.proposal = state, now, proposal
}

func (f *follower) setGoal(end int64, now time.Time) { f.goal, f.goalSetAt = end, now }

// bar keeps a follower that has held up writes from doing so again and again.
func (f *follower) bar(now time.Time, heldUp time.Duration) {
	if f.state == member && now.Sub(f.changedAt) > forgiveAfter {
		f.departures = 0
	}
	f.barredTill = now.Add(min(max(heldUp, shortestPause)<<min(f.departures, 12), longestPause))
	f.departures++
}
