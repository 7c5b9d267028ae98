package node

import (
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/actors/replication"
)

func (n *Node) newReplication() *replication.Replication {
	r := replication.New(replication.Options{
		Data: n.data, Logger: n.log.Named("replication"), Workers: n.workers.Of("node/replication"),
		BacklogSize: n.settings.backlogSize, Priority: n.clusterSettings.Priority, Dir: n.settings.dir.String, Room: n.memory.RoomForData,
		Dial: n.dialMaster, ListMaster: n.sessions.ListMaster,
		MasterAddr: func(master *cluster.Node) string { return master.ClientAddr(n.tls.Replication.Get()) },
		Port:       func() int { return n.data.View().Myself().ClientPort(n.tls.Replication.Get()) },
		LagLimit: func() (hard, soft int64, softFor time.Duration) {
			limit := n.sessions.OutputLimit(clients.Replica)
			return limit.Hard, limit.Soft, limit.SoftFor
		},
		SyncedOffset:  func() (int64, bool) { return n.persistence.Synced() },
		FollowSetSlot: func(slot int, action, nodeID string) error { return n.control.FollowSetSlot(slot, action, nodeID) },
		Copy: func() uint64 {
			id, _ := n.persistence.Copy()
			return id
		},
		Follow:    func(addr string) error { return n.control.Follow(addr) },
		RenewCopy: n.persistence.RenewCopy,
		Tell:      func(news msg.Message) { n.control.TellReplication(news) },
	})
	n.data.Watermark.OnStored = r.OnStored
	return r
}

// peerAddr is where dial reaches another node.
func (n *Node) peerAddr(peer *cluster.Node) string { return peer.ClientAddr(n.tls.Cluster.Get()) }
