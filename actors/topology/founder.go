package topology

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

// founder is topology's part in a cluster that runs itself. It meets the seeds, and
// checks the planner's proposals again before it carries them out.
type founder struct {
	*table
	sender     *sender
	membership *membership
	follower   *follower
	role       *role
	candidate  *candidate
}

// forming reports whether this node runs a planner, and knows of no node with slots.
func (f *founder) forming() bool { return f.env.Config.Plans() && f.view.Size() == 0 }

// visit meets a seed while the cluster forms, and later only shows this node there.
func (f *founder) visit(seed string) {
	addr, err := netip.ParseAddrPort(seed)
	switch {
	case !f.forming():
		f.sender.visit(seed)
	case err == nil && f.known(f.membership.answers[seed]) == nil:
		f.membership.startHandshake(cluster.Address{IP: addr.Addr().String(), BusPort: int(addr.Port())}, true)
	}
}

// greet meets a stranger that has pinged this node. It may have known the node that was at this address before.
func (f *founder) greet(l *link, in *bus.Message) {
	if ip := cmp.Or(in.IP, l.remoteIP); f.forming() && ip != "" && in.Sender != f.me.ID && !f.bans.Has(f.now, in.Sender) {
		f.membership.startHandshake(f.wireAddress(ip, in.Port, in.OtherPort, in.BusPort), true)
	}
}

func (f *founder) carryOut(in msg.Planned) {
	// A change in this very step is not in the digest yet.
	if in.Digest != f.me.layout || f.unshown {
		f.out.Tell(msg.Planner, msg.Outdated{})
		return
	}
	switch change := in.Change.(type) {
	case msg.Found:
		f.found()
	case msg.Join:
		f.join(f.peer(change.Master), in.Reason)
	case msg.Release:
		f.follower.release(in.Reason)
	case msg.Lead:
		f.lead(in.Reason)
	case msg.Retire:
		f.retire(f.peer(change.Peer), in.Reason)
	}
}

func (f *founder) found() {
	if !f.me.Is(cluster.Master) || slices.ContainsFunc(f.members, (*member).OwnsSlots) {
		return
	}
	f.env.Log.Info("this node forms the cluster, as its first master")
	f.give(cluster.AllSlots(), f.me)
	f.announce(everyone)
}

func (f *founder) join(master *member, reason string) {
	holds := f.me.Is(cluster.Master) && (f.me.OwnsSlots() || len(f.moves) > 0 || f.env.HasKeys())
	if master != nil && master.Is(cluster.Master) && !holds {
		f.follower.follow(master, reason)
	}
}

func (f *founder) lead(reason string) {
	if f.me.Is(cluster.Replica) && !f.role.leaving && f.candidate.failover(msg.Failover{}) == nil {
		f.env.Log.Info("this replica is to become its shard's master", "reason", reason)
	}
}

func (f *founder) retire(p *member, reason string) {
	switch {
	case p == nil || p.Votes():
	case f.me.OwnsSlots():
		f.membership.ban(p, reason)
	default:
		f.membership.forget(p, reason) // Only a master with slots speaks for the others.
	}
}
