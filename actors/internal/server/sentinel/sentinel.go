// Package sentinel has each node of a standalone shard answer as a Sentinel would, so
// that Sentinel's clients find the master. It decides nothing: all comes from the view.
package sentinel

import (
	"errors"
	"fmt"
	"strings"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/setting"
)

// Options is what the service needs from its node.
type Options struct {
	View     func() *cluster.View
	Sessions func() []clients.Conn
	// Publish delivers a message to this node's subscribers. It must not block.
	Publish func(channel, payload []byte)
	// Ask and Report are the control plane's.
	Ask    func(msg.Command) error
	Report func() (*msg.Report, error)
	// PrefersTLS tells which port to name in a message, if a node has both.
	PrefersTLS func() bool
	// Waits returns what keeps the node from its place in the shard, or "".
	Waits func() string
}

// Service is the SENTINEL command, and what else sets a shard apart from servers that REPLICAOF joins.
type Service struct {
	Options
	name *setting.String
}

// New returns the service. Outside a standalone shard it does nothing.
func New(options Options) *Service {
	return &Service{Options: options, name: setting.NewString("mymaster", validName)}
}

func validName(name string) error {
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' }) {
		return errors.New("a master's name is one word")
	}
	return nil
}

func inShard(view *cluster.View) bool { return view.Standalone() && !view.Alone() }

// Manifest implements plugins.Plugin.
func (s *Service) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name: "sentinel", Commands: s.commands(), Intercept: s.intercept,
		Info: []plugins.InfoSection{{Name: "Replication", Fields: s.infoFields}},
		Settings: []setting.Key{
			{Name: "sentinel-master-name", Value: s.name, Doc: "The name by which Sentinel's clients ask for the master of a standalone shard."},
		},
	}
}

// Start warns of a shard that is too small.
func (s *Service) Start(node plugins.Host) error {
	if view := s.View(); inShard(view) && tooSmall(view) {
		node.Logger().Warn("this shard will not fail over on its own", "reason", whyNoFailover(view))
	}
	return nil
}

// BeforeView disconnects the clients of a master that becomes a replica, as Sentinel
// does. They would otherwise go on reading from it, and miss the new master's writes.
func (s *Service) BeforeView(old, next *cluster.View) {
	if inShard(next) && old.Myself().OwnsSlots() && next.Myself().Is(cluster.Replica) {
		for _, conn := range s.Sessions() {
			conn.Kill()
		}
	}
}

// OnView tells subscribers of a new master.
func (s *Service) OnView(old, next *cluster.View) {
	if was, is := old.Owner(0), next.Owner(0); inShard(next) && was != nil && is != nil && was.ID != is.ID {
		was, is, tls := was.SeenBy(false), is.SeenBy(false), s.PrefersTLS()
		s.Publish([]byte("+switch-master"), fmt.Appendf(nil, "%s %s %d %s %d", s.name.Get(), hostOf(was), was.ClientPort(tls), hostOf(is), is.ClientPort(tls)))
	}
}

func tooSmall(view *cluster.View) bool { return view.Myself().Shape.Replicas+1 < cluster.FewestVoters }

// whyNoFailover returns why the shard would not survive the loss of its master now, or "".
func whyNoFailover(view *cluster.View) string {
	master, voters, successors := view.Owner(0), 0, 0
	for _, n := range view.Nodes() {
		if n == master || n.Is(cluster.Suspected|cluster.Failed) {
			continue
		}
		if n.Votes() {
			voters++
		}
		if master != nil && n.MasterID == master.ID && !n.Is(cluster.NoFailover|cluster.Unsynced) && (n.Is(cluster.InSync) || master.Is(cluster.Unguarded)) {
			successors++
		}
	}
	switch {
	case tooSmall(view):
		return "fewer than three nodes cannot fail over; set cluster-replicas 2 or more"
	case master == nil:
		return "the shard has yet to form"
	case voters < view.Quorum():
		return "the nodes other than the master are no majority of the voters"
	case successors == 0:
		return "no replica is in sync and allowed to take over"
	}
	return ""
}

func (s *Service) infoFields(add func(name, value string)) {
	view := s.View()
	if !inShard(view) {
		return
	}
	state, reason := "no", whyNoFailover(view)
	if reason == "" {
		state = "yes"
	}
	add("shard_can_fail_over", state)
	add("shard_can_fail_over_reason", reason)
	add("shard_waiting_for", s.Waits())
}
