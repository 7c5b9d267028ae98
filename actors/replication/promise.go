package replication

import (
	"strconv"
	"strings"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/plugins"
)

// promised reports whether replies depend on the in-sync set.
func promised(view *cluster.View) bool {
	state := view.Promise().State
	return !view.Alone() && (state == cluster.PromiseOn || state == cluster.PromiseWaiting)
}

// promise returns the state of the node's shard. The view of a master without a bus knows nothing of its replicas.
func (r *Replication) promise(view *cluster.View) cluster.Promise {
	if view.Alone() && len(r.Replicas()) > 0 {
		return cluster.AsynchronousPromise()
	}
	return view.Promise()
}

// members lists the in-sync members of this node's shard, the master first, and counts the replicas among them.
func members(view *cluster.View) (ids []string, replicas int) {
	master := view.Myself()
	if master.Is(cluster.Replica) {
		if master = view.MyMaster(); master == nil {
			return nil, 0
		}
	}
	if master.Is(cluster.InSync) {
		ids = append(ids, master.ID)
	}
	for _, replica := range view.Replicas(master.ID) {
		if replica.Is(cluster.InSync) {
			ids = append(ids, replica.ID)
			replicas++
		}
	}
	return ids, replicas
}

// commitment returns how much of a master's stream is committed, and how many bytes are not.
func (r *Replication) commitment() (offset, lag int64) {
	committed, end := r.Data.Watermark.Tenure().Committed(), r.Data.Stream.Offset()
	offset = min(max(committed, 0), end)
	return offset, end - offset
}

func (r *Replication) promiseFields(add func(name, value string)) {
	view := r.Data.View()
	promise := r.promise(view)
	ids, replicas := members(view)
	add("reply_promise", string(promise.State))
	add("reply_promise_reason", promise.Reason)
	add("reply_promise_waiting_for", strings.Join(promise.WaitingFor, ","))
	add("in_sync", either(view.Myself().Is(cluster.InSync), "1", "0"))
	add("in_sync_replicas", strconv.Itoa(replicas))
	add("in_sync_members", strings.Join(ids, ","))
	if !view.Myself().Is(cluster.Replica) {
		offset, lag := r.commitment()
		add("in_sync_voters", strings.Join(promise.Voters, ","))
		add("commit_offset", decimal(offset))
		add("commit_lag_bytes", decimal(lag))
	}
}

func (r *Replication) metrics() []plugins.Metric {
	return []plugins.Metric{
		{Name: "in_sync_replicas", Help: "Replicas in the in-sync set of this node's shard.",
			Collect: func(add func(float64, ...string)) {
				_, replicas := members(r.Data.View())
				add(float64(replicas))
			}},
		{Name: "commit_lag_bytes", Help: "Bytes of a master's writes that are not yet committed.",
			Collect: func(add func(float64, ...string)) {
				if !r.Data.IsReplica() {
					_, lag := r.commitment()
					add(float64(lag))
				}
			}},
		{Name: "reply_promise", Help: "1 for the state of the shard's promise that no reply is undone.", Labels: []string{"state"},
			Collect: func(add func(float64, ...string)) {
				now := r.promise(r.Data.View()).State
				for _, state := range []cluster.PromiseState{cluster.PromiseOn, cluster.PromiseOff, cluster.PromiseWaiting} {
					add(either(state == now, 1.0, 0.0), string(state))
				}
			}},
	}
}
