package replication

import (
	"math"
	"time"

	"github.com/troupekv/troupe/plugins/setting"
)

type settings struct {
	syncDelay, timeoutSeconds, pingSeconds *setting.Int
	minReplicas, maxLag, announcePort      *setting.Int
	user, password, announceIP             *setting.String
	serveStale                             *setting.Bool
}

func newSettings() settings {
	return settings{
		syncDelay:      setting.NewInt(0, 0, math.MaxInt32),
		timeoutSeconds: setting.NewInt(60, 1, math.MaxInt32),
		pingSeconds:    setting.NewInt(10, 1, math.MaxInt32),
		minReplicas:    setting.NewInt(0, 0, math.MaxInt32),
		maxLag:         setting.NewInt(10, 0, math.MaxInt32),
		announcePort:   setting.NewInt(0, 0, math.MaxUint16),
		user:           setting.NewString("", nil),
		password:       setting.NewString("", nil),
		announceIP:     setting.NewString("", nil),
		serveStale:     setting.NewBool(true),
	}
}

func (s settings) keys(reviewRefusals func()) []setting.Key {
	review := func() error {
		reviewRefusals()
		return nil
	}
	return []setting.Key{
		{Name: "repl-diskless-sync-delay", Value: s.syncDelay,
			Doc: "Seconds to wait for more replicas before a full sync's snapshot starts. One that asks during the snapshot shares it anyway."},
		{Name: "repl-timeout", Value: s.timeoutSeconds, Doc: "Seconds of silence after which a replication link is rebuilt."},
		{Name: "repl-ping-replica-period", Aliases: []string{"repl-ping-slave-period"}, Value: s.pingSeconds,
			Doc: "Seconds between a master's pings to its replicas."},
		{Name: "min-replicas-to-write", Aliases: []string{"min-slaves-to-write"}, Value: s.minReplicas, Apply: review,
			Doc: "A master refuses writes while it has fewer in-sync replicas than this. Where replies do not wait for replicas, it counts those within min-replicas-max-lag."},
		{Name: "min-replicas-max-lag", Aliases: []string{"min-slaves-max-lag"}, Value: s.maxLag, Apply: review,
			Doc: "Seconds since its last report within which a replica counts for min-replicas-to-write; 0 turns the rule off."},
		{Name: "replica-serve-stale-data", Aliases: []string{"slave-serve-stale-data"}, Value: s.serveStale, Apply: review,
			Doc: "Whether a replica serves reads while its link to the master is down."},
		{Name: "masteruser", Aliases: []string{"primaryuser"}, Value: s.user, Secret: true,
			Doc: "The user as whom this node logs in to its master and to other nodes."},
		{Name: "masterauth", Aliases: []string{"primaryauth"}, Value: s.password, Secret: true, Doc: "The password with which this node logs in to its master and to other nodes."},
		{Name: "replica-announce-ip", Aliases: []string{"slave-announce-ip"}, Value: s.announceIP, PerNode: true,
			Doc: "The address under which the master's INFO and ROLE list this replica."},
		{Name: "replica-announce-port", Aliases: []string{"slave-announce-port"}, Value: s.announcePort, PerNode: true,
			Doc: "The port under which they list it."},
	}
}

func (s settings) timeout() time.Duration { return time.Duration(s.timeoutSeconds.Get()) * time.Second }

func (s settings) pingPeriod() time.Duration { return time.Duration(s.pingSeconds.Get()) * time.Second }

// Login returns the AUTH command by which this node logs in to others, or nil if it has no password.
func (r *Replication) Login() []string {
	switch user, password := r.settings.user.Get(), r.settings.password.Get(); {
	case password == "":
		return nil
	case user == "":
		return []string{"AUTH", password}
	default:
		return []string{"AUTH", user, password}
	}
}
