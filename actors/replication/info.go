package replication

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/plugins"
)

// Replica describes one linked replica.
type Replica struct {
	IP    string
	Port  int64
	State string
	// Offset is what it last acknowledged, and Silence how long ago it was heard.
	Offset  int64
	Silence time.Duration
	// InSync tells that it has proved to be a member of the in-sync set.
	InSync bool
}

// Replicas lists the replicas that this node feeds.
func (r *Replication) Replicas() []Replica {
	r.mu.Lock()
	defer r.mu.Unlock()
	var replicas []Replica
	view := r.Data.View()
	for _, f := range r.feeds {
		node := view.Node(f.node)
		replicas = append(replicas, Replica{f.ip, f.port, f.state, f.acked, time.Since(f.heard), f.online && node != nil && node.Is(cluster.InSync)})
	}
	return replicas
}

// ResetStats sets the counters of INFO to zero.
func (r *Replication) ResetStats() {
	c := &r.counters
	c.fullSyncs.Store(0)
	c.partialSyncs.Store(0)
	c.refusedPartials.Store(0)
	c.bytesIn.Store(0)
	c.bytesOut.Store(0)
}

// master returns the master's address and the state of the link to it.
func (r *Replication) master() (host, port string, state linkState, l *link) {
	r.mu.Lock()
	l = r.link
	r.mu.Unlock()
	master := r.Data.View().MyMaster()
	if master == nil {
		return "", "0", linkConnecting, nil
	}
	addr := r.MasterAddr(master)
	host, port, _ = net.SplitHostPort(addr)
	// The actor may have yet to replace the link to the last master.
	if l == nil || l.addr != addr {
		return host, port, linkConnecting, nil
	}
	return host, port, l.state(), l
}

func (r *Replication) role(c plugins.Call) error {
	reply, offset := c.Reply(), r.Data.Stream.Offset()
	if r.Data.IsReplica() {
		host, port, state, _ := r.master()
		number, _ := strconv.ParseInt(port, 10, 64)
		if state != linkUp {
			offset = -1
		}
		reply.Array(5)
		reply.BulkString("slave")
		reply.BulkString(host)
		reply.Int(number)
		reply.BulkString(string(state))
		reply.Int(offset)
		return nil
	}
	reply.Array(3)
	reply.BulkString("master")
	reply.Int(offset)
	start, online := reply.Len(), 0
	for _, replica := range r.Replicas() {
		if replica.State == "online" {
			reply.Strings(replica.IP, decimal(replica.Port), decimal(replica.Offset))
			online++
		}
	}
	reply.ArrayAt(start, online)
	return nil
}

func (r *Replication) infoFields(add func(name, value string)) {
	stream := r.Data.Stream
	history, offset := stream.Position()
	if r.Data.IsReplica() {
		r.replicaFields(add, offset)
	} else {
		add("role", "master")
	}
	replicas := r.Replicas()
	add("connected_slaves", strconv.Itoa(len(replicas)))
	if r.settings.minReplicas.Get() > 0 {
		r.mu.Lock()
		good := r.goodReplicas()
		r.mu.Unlock()
		add("min_slaves_good_slaves", decimal(good))
	}
	for i, replica := range replicas {
		add("slave"+strconv.Itoa(i), fmt.Sprintf("ip=%s,port=%d,state=%s,offset=%d,lag=%d,in_sync=%d",
			replica.IP, replica.Port, replica.State, replica.Offset, replica.Silence/time.Second, either(replica.InSync, 1, 0)))
	}
	second, oldest := int64(-1), stream.Oldest()
	if history.PreviousID != "" {
		second = history.PreviousOffset + 1
	}
	add("master_failover_state", string(r.failoverState()))
	add("master_replid", history.ID)
	add("master_replid2", cmp.Or(history.PreviousID, strings.Repeat("0", len(history.ID))))
	add("master_repl_offset", decimal(offset))
	add("second_repl_offset", decimal(second))
	add("repl_backlog_active", either(stream.Active(), "1", "0"))
	add("repl_backlog_size", r.BacklogSize.String())
	add("repl_backlog_first_byte_offset", either(stream.Active(), decimal(oldest+1), "0"))
	add("repl_backlog_histlen", decimal(max(offset-oldest, 0)))
	r.promiseFields(add)
}

func (r *Replication) replicaFields(add func(name, value string), offset int64) {
	host, port, state, l := r.master()
	add("role", "slave")
	add("master_host", host)
	add("master_port", port)
	add("master_link_status", either(state == linkUp, "up", "down"))
	if state == linkUp {
		add("master_last_io_seconds_ago", decimal(int64(l.silence()/time.Second)))
	} else {
		down := r.Standing().LinkDown
		add("master_last_io_seconds_ago", "-1")
		add("master_link_down_since_seconds", either(down == neverLinked, "-1", decimal(int64(down/time.Second))))
		if l != nil {
			add("master_link_down_reason", *cmp.Or(l.fault.Load(), new("")))
		}
	}
	add("master_sync_in_progress", either(state == linkSyncing, "1", "0"))
	if state == linkSyncing {
		add("master_sync_read_bytes", decimal(l.received.Load()))
	}
	add("slave_repl_offset", decimal(offset))
	add("slave_read_only", "1")
	if r.Data.View().Alone() {
		add("slave_priority", r.Priority.String())
	}
}

func (r *Replication) statFields(add func(name, value string)) {
	c := &r.counters
	add("sync_full", decimal(c.fullSyncs.Load()))
	add("sync_partial_ok", decimal(c.partialSyncs.Load()))
	add("sync_partial_err", decimal(c.refusedPartials.Load()))
	add("total_net_repl_input_bytes", decimal(c.bytesIn.Load()))
	add("total_net_repl_output_bytes", decimal(c.bytesOut.Load()))
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
