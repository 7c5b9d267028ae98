package sentinel

import (
	"errors"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/plugins"
)

// intercept keeps REPLICAOF and FAILOVER from going round the shard's election.
func (s *Service) intercept(name string, _ plugins.Command, next plugins.Handler) plugins.Handler {
	var instead plugins.Handler
	switch name {
	case "failover":
		instead = s.failOverTo
	case "replicaof", "slaveof":
		instead = func(plugins.Call) error {
			return errors.New("REPLICAOF not allowed in a shard, whose nodes elect their master. Use FAILOVER instead.")
		}
	default:
		return nil
	}
	return func(c plugins.Call) error {
		if inShard(s.View()) {
			return instead(c)
		}
		return next(c)
	}
}

// failOver is SENTINEL FAILOVER.
func (s *Service) failOver(c plugins.Call, view *cluster.View) error {
	if c.Reply().OK(); view.Myself().Is(cluster.Replica) {
		return s.Ask(msg.Failover{})
	}
	return s.Ask(msg.Invite{})
}

// failOverTo is FAILOVER.
func (s *Service) failOverTo(c plugins.Call) error {
	var invitation msg.Invite
	switch view, args := s.View(), c.Args()[1:]; {
	case len(args) == 0:
	case len(args) == 3 && plugins.Is(args[0], "to"):
		replicas := view.Replicas(view.Myself().ID)
		i := slices.IndexFunc(replicas, func(n *cluster.Node) bool {
			return (n.IP == string(args[1]) || host(c, n) == string(args[1])) && port(c, n) == string(args[2]) && !n.Is(cluster.NoAddress)
		})
		if i < 0 {
			return errors.New("FAILOVER target HOST and PORT is not a replica.")
		}
		invitation.Replica = replicas[i].ID
	default:
		return errors.New("FAILOVER in a shard takes only TO host port. It gives up after five seconds.")
	}
	c.Reply().OK()
	return s.Ask(invitation)
}
