package election

import (
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

const (
	// manualTimeout is how long a manual failover may take. The master pauses
	// for twice as long, so it never resumes under a replica that may still win.
	manualTimeout = 5 * time.Second
	// catchUpPoll is how often the offset is compared with the paused master's.
	catchUpPoll = time.Millisecond
)

// manual is a CLUSTER FAILOVER in progress.
type manual struct {
	deadline time.Time
	// paused tells that the master has stopped writes at offset.
	paused bool
	offset int64
	// ready tells that the replica may campaign.
	forced, ready bool
}

func (m *Machine) reviewManual(now time.Time) {
	f := m.manual
	switch {
	case f == nil:
		return
	case !now.Before(f.deadline):
		m.env.Log.Warn("the manual failover timed out", "master_paused", f.paused, "caught_up", f.ready,
			"offset", m.env.Replication().Offset, "master_offset", f.offset)
		m.manual, m.attempt = nil, nil
		return
	case f.paused && !m.doubted.IsZero():
		// A master that restarts forgets its pause.
		m.env.Log.Warn("gave up the manual failover: the paused master is out of reach")
		m.manual, m.attempt = nil, nil
		return
	case f.paused && !f.ready:
		if r := m.env.Replication(); r.Synced && !r.Loading && r.Offset == f.offset && m.standing() != msg.Excluded {
			m.env.Log.Info("caught up with the paused master", "offset", f.offset)
			f.ready = true
		}
		m.out.WakeBy(now.Add(catchUpPoll))
	}
	m.out.WakeBy(f.deadline)
}
