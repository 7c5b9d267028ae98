package topology

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/transport/bus"
)

// founder is topology's part in a shard that forms itself. It meets the seeds, shows
// the planner what that needs, and checks the planner's proposals again.
type founder struct {
	*table
	sender     *sender
	membership *membership
	follower   *follower
}

// forming reports whether this node runs a planner, and knows of no node with slots.
func (f *founder) forming() bool { return f.env.Config.Plans() && f.view.Size() == 0 }

// visit meets a seed while the shard forms, and later only shows this node there.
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

func (f *founder) learn(p *member, in *bus.Message) {
	if e := &in.Extensions; e.Shape != (cluster.Shape{}) {
		f.unshown = f.unshown || p.Shape != e.Shape
		p.Shape, p.roster = e.Shape, in.Troupe.Roster
		f.setFlag(p, cluster.HasKeys, e.HasKeys)
	}
}

func (f *founder) review() {
	if !f.env.Config.Plans() {
		return
	}
	if f.setFlag(f.me, cluster.HasKeys, f.me.Is(cluster.Master) && !f.me.OwnsSlots() && f.env.HasKeys()) {
		f.announce(everyone)
	}
	if !f.forming() {
		return
	}
	for _, p := range f.members {
		f.setFlag(p, cluster.Agrees, p == f.me || p.roster == f.roster)
	}
	if f.me.roster != f.roster {
		f.me.roster = f.roster
		f.announce(everyone)
	}
}

func (f *founder) found(in msg.Found) {
	if in.Roster != f.roster || !f.me.Is(cluster.Master) || slices.ContainsFunc(f.members, (*member).OwnsSlots) {
		return
	}
	f.env.Log.Info("this node forms the shard, as its first master")
	all := new(cluster.SlotSet)
	all.AddRange(0, hashslot.Count-1)
	f.give(all, f.me)
	f.announce(everyone)
}

func (f *founder) join(in msg.Join) {
	master := f.peer(in.Master)
	if master != nil && master.OwnsSlots() && f.me.Is(cluster.Master) && !f.me.OwnsSlots() && !f.env.HasKeys() {
		f.follower.follow(master, "this node is empty, and its shard has formed")
	}
}

func (f *founder) retire(in msg.Retire) {
	switch p := f.peer(in.Peer); {
	case p == nil || p.Votes() || p.Is(cluster.InSync):
	case f.me.OwnsSlots():
		f.membership.ban(p, in.Reason)
	case f.forming():
		f.membership.forget(p, in.Reason) // It cannot speak for the others, which may know of a shard.
	}
}
