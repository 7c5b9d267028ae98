package topology

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/cluster/news"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
)

func (m *Machine) request(in msg.Request) {
	var result msg.Result
	switch c := in.Command.(type) {
	case msg.AwaitReplicas:
		m.awaitReplicas(in.ReplyTo, c.Timeout)
		return
	case msg.Handover:
		m.beginHandover(in.ReplyTo)
		return
	case msg.Bid:
		m.beginBid(in.ReplyTo)
		return
	case msg.ListNodes:
		result.Text, result.Err = m.listNodes(c)
	case msg.Inspect:
		result.Report = m.report()
	case msg.BumpEpoch:
		result.Text = m.bumpEpoch()
	default:
		result.Err = m.execute(c)
	}
	m.reply(in.ReplyTo, result)
}

func (m *Machine) reply(to chan<- msg.Result, result msg.Result) {
	m.out.Add(msg.Reply{To: to, Result: result})
}

func (m *Machine) execute(c msg.Command) error {
	switch c := c.(type) {
	case msg.Meet:
		m.startHandshake(c.Address, true)
	case msg.SaveConfig:
		m.unsaved = true
	case msg.Forget:
		return m.forgetNode(c.Node)
	case msg.Reset:
		return m.reset(c)
	case msg.Replicate:
		return m.replicate(c)
	case msg.AddSlots:
		return m.addSlots(c.Slots)
	case msg.DelSlots:
		return m.delSlots(c.Slots, c.InTransaction)
	case msg.SetSlot:
		return m.setSlot(c)
	case msg.ClaimSlots:
		return m.claimSlots(c)
	case msg.SetConfigEpoch:
		return m.setConfigEpoch(c.Epoch)
	case msg.Failover:
		return m.failover(c)
	default:
		return fmt.Errorf("ERR topology has no command %T", c)
	}
	return nil
}

func unknownNode(id string) error { return fmt.Errorf("ERR Unknown node %s", id) }

func (m *Machine) forgetNode(id string) error {
	p := m.byID[id]
	switch {
	case p == nil && m.bans.Has(m.now, id):
		m.bans.Add(id, m.now.Add(news.BanTime))
	case p == nil:
		return unknownNode(id)
	case p == m.me:
		return errors.New("ERR I tried hard but I can't forget myself...")
	case id == m.me.MasterID:
		return errors.New("ERR Can't forget my master!")
	default:
		if !p.Is(cluster.Handshake) {
			m.bans.Add(id, m.now.Add(news.BanTime))
		}
		m.forget(p, "CLUSTER FORGET")
		m.announce(everyone)
	}
	return nil
}

func (m *Machine) reset(c msg.Reset) error {
	if m.me.Is(cluster.Master) && c.HasKeys {
		return errors.New("ERR CLUSTER RESET can't be called with master nodes containing keys")
	}
	for _, p := range slices.Backward(m.members) {
		if p != m.me {
			m.remove(p)
		}
	}
	m.makeMaster(m.me, m.me.ConfigEpoch)
	m.setSlots(m.me, m.none)
	m.me.Flags &^= cluster.Replicated
	m.me.ShardID = m.randomID()
	m.candidacy, m.recovery, m.collision, m.heldRequests, m.announcement = nil, nil, nil, nil, announcement{}
	clear(m.moves)
	m.bans.Clear()
	m.resume()
	if c.Hard {
		m.remove(m.me)
		old := m.me
		m.me = m.add(m.randomID(), old.Flags)
		m.me.Address, m.me.Name, m.me.ShardID = old.Address, old.Name, old.ShardID
		m.currentEpoch, m.lastVoteEpoch = 0, 0
	}
	m.impose(soleWish(m.ownCopy(), false), "CLUSTER RESET")
	m.lead()
	m.env.Log.Info("this node was reset", "hard", c.Hard, "id", m.me.ID)
	return nil
}

func (m *Machine) replicate(c msg.Replicate) error {
	master := m.known(c.Master)
	switch {
	case master == nil:
		return unknownNode(c.Master)
	case master == m.me:
		return errors.New("ERR Can't replicate myself")
	case master.Is(cluster.Replica):
		return errors.New("ERR I can only replicate a master, not a replica.")
	case m.me.Is(cluster.Master) && (m.me.Votes() || c.HasKeys):
		return errors.New("ERR To set a master the node must be empty and without assigned slots.")
	case master.ShardID == m.me.ShardID && quorum.Guards(m.ownRecord()) && m.ownRecord().Master != master.ID && m.me.MasterID != master.ID:
		return errors.New("ERR That master has been replaced, and its data is out of date.")
	case m.me.MasterID != master.ID:
		m.follow(master, "CLUSTER REPLICATE")
	}
	return nil
}

func (m *Machine) addSlots(slots *cluster.SlotSet) error {
	for slot := range slots.Intersect(m.owned()).All() {
		return fmt.Errorf("ERR Slot %d is already busy", slot)
	}
	if m.me.Is(cluster.Replica) {
		return errors.New("ERR Please use ADDSLOTS only with masters.")
	}
	m.give(slots, m.me)
	m.announce(everyone)
	return nil
}

func (m *Machine) delSlots(slots *cluster.SlotSet, inTransaction bool) error {
	if slots == nil {
		slots = m.me.slots
	}
	for slot := range slots.Minus(m.owned()).All() {
		return fmt.Errorf("ERR Slot %d is already unassigned", slot)
	}
	if inTransaction {
		m.reserve(slots)
	}
	if m.me.slots.Overlaps(slots) {
		m.announce(everyone)
	}
	m.give(slots, nil)
	maps.DeleteFunc(m.moves, func(slot int, _ cluster.Move) bool { return slots.Has(slot) })
	return nil
}

func (m *Machine) setConfigEpoch(epoch uint64) error {
	switch {
	case len(m.members) > 1:
		return errors.New("ERR The user can assign a config epoch only when the node does not know any other node.")
	case m.me.ConfigEpoch != 0:
		return errors.New("ERR Node config epoch is already non-zero")
	}
	m.me.ConfigEpoch, m.currentEpoch = epoch, max(m.currentEpoch, epoch)
	m.changed()
	return nil
}

func (m *Machine) bumpEpoch() string {
	verdict := "STILL"
	if m.me.ConfigEpoch == 0 || m.me.ConfigEpoch != m.currentEpoch {
		verdict = "BUMPED"
		m.bump("CLUSTER BUMPEPOCH")
	}
	return fmt.Sprintf("%s %d", verdict, m.me.ConfigEpoch)
}
