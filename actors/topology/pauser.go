package topology

import (
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

// pauser is a master's side of a manual failover: it stops writes until the replica has taken over.
type pauser struct {
	*table
	role   *role
	sender *sender
	lease  *lease

	// pauses numbers them, so that a late Drained is told from a fresh one.
	pauses int
}

const (
	// pauseTime is twice what a replica may take over a manual failover.
	pauseTime = 10 * time.Second
	// pauseGrace is how much longer a pause lasts while the lease is renewed.
	pauseGrace = time.Second
	// handoverTime is what a replica may take over a manual failover.
	handoverTime = pauseTime / 2
)

// pause is a time in which this master takes no writes, so that a replica can catch up.
type pause struct {
	replica *member
	until   time.Time
	drained bool
	offset  int64
	// expired tells that the replica's time is over.
	expired bool
}

func (pa *pauser) begin(from *member) {
	pa.env.Log.Info("pauses writes for a manual failover", "replica", from.ID)
	if pa.role.pause == nil {
		pa.pauses++
		pa.role.pause = new(pause)
		pa.out.Add(msg.Pause{Number: pa.pauses})
	} else if pa.role.pause.drained {
		pa.sender.ping(from)
	}
	pa.role.pause.replica, pa.role.pause.until, pa.role.pause.expired = from, pa.now.Add(pauseTime), false
}

func (pa *pauser) drained(in msg.Drained) {
	if pa.role.pause == nil || in.Pause != pa.pauses {
		return
	}
	pa.role.pause.drained, pa.role.pause.offset, pa.leaseMoved = true, in.Offset, true
	if replica := pa.peer(pa.role.pause.replica.ID); replica != nil {
		pa.sender.ping(replica)
	}
}

// review ends a pause that has run out, once a fresh lease shows that the
// replica has not won unheard.
func (pa *pauser) review() {
	f := pa.role.pause
	if f == nil {
		return
	}
	if !f.expired && !pa.now.Before(f.until) {
		pa.env.Log.Warn("the manual failover timed out", "replica", f.replica.ID)
		f.expired, f.until = true, pa.now.Add(pauseGrace)
		pa.lease.restart()
	}
	if f.expired && (!pa.now.Before(f.until) || pa.now.Before(pa.lease.end())) {
		pa.resume()
		return
	}
	pa.out.WakeBy(f.until)
}

func (pa *pauser) resume() {
	if pa.role.pause != nil {
		pa.role.pause, pa.leaseMoved = nil, true
		pa.out.Add(msg.Resume{})
		// The replicas have taken the pause as the end of their promises.
		for _, p := range pa.replicasOf(pa.me) {
			pa.lease.voidShare(p)
			pa.sender.ping(p)
		}
	}
}
