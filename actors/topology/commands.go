package topology

import (
	"errors"
	"fmt"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

func (m *Machine) request(in msg.Request) {
	var result msg.Result
	switch c := in.Command.(type) {
	case msg.AwaitReplicas:
		m.waiters.add(in.ReplyTo, c.Timeout)
		return
	case msg.Handover:
		m.leaver.begin(in.ReplyTo)
		return
	case msg.Bid:
		m.bidder.begin(in.ReplyTo)
		return
	case msg.ListNodes:
		result.Text, result.Err = m.presenter.listNodes(c)
	case msg.Inspect:
		result.Report = m.presenter.report()
	case msg.BumpEpoch:
		result.Text = m.epochs.bumpEpoch()
	default:
		result.Err = m.execute(c)
	}
	m.reply(in.ReplyTo, result)
}

func (m *Machine) execute(c msg.Command) error {
	switch c := c.(type) {
	case msg.Meet:
		m.membership.startHandshake(c.Address, true)
	case msg.SaveConfig:
		m.unsaved = true
	case msg.Forget:
		return m.membership.forgetNode(c.Node)
	case msg.Reset:
		return m.reset(c)
	case msg.Replicate:
		return m.follower.replicate(c)
	case msg.ReplicateNoOne:
		m.follower.release("CLUSTER REPLICATE NO ONE")
	case msg.AddSlots:
		return m.slotEditor.addSlots(c.Slots)
	case msg.DelSlots:
		return m.slotEditor.delSlots(c.Slots, c.InTransaction)
	case msg.SetSlot:
		return m.slotEditor.setSlot(c)
	case msg.ClaimSlots:
		return m.slotEditor.claimSlots(c)
	case msg.SetConfigEpoch:
		return m.epochs.setConfigEpoch(c.Epoch)
	case msg.Stay:
		m.leaver.stay()
	case msg.Invite:
		return m.leaver.invite(c.Replica)
	case msg.Failover:
		return m.candidate.failover(c)
	default:
		return fmt.Errorf("ERR topology has no command %T", c)
	}
	return nil
}

func unknownNode(id string) error { return fmt.Errorf("ERR Unknown node %s", id) }

func (m *Machine) reset(c msg.Reset) error {
	if m.me.Is(cluster.Master) && c.HasKeys {
		return errors.New("ERR CLUSTER RESET can't be called with master nodes containing keys")
	}
	for _, p := range slices.Backward(m.members) {
		if p != m.me {
			m.membership.remove(p)
		}
	}
	m.follower.standAlone()
	m.epochs.collision, m.voter.held, m.announcement = nil, nil, announcement{}
	m.bans.Clear()
	if c.Hard {
		m.membership.remove(m.me)
		old := m.me
		m.me = m.add(m.env.RandomID(), old.Flags)
		m.me.Address, m.me.ForClients, m.me.Name, m.me.ShardID = old.Address, old.ForClients, old.Name, old.ShardID
		m.currentEpoch, m.voter.lastEpoch = 0, 0
	}
	m.follower.beginShard("CLUSTER RESET")
	m.env.Log.Info("this node was reset", "hard", c.Hard, "id", m.me.ID)
	return nil
}
