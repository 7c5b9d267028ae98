package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins/health"
)

// Status is the state of a cluster, gathered from all its nodes.
type Status struct {
	// Healthy tells that there are neither Problems nor Risks; see health.Verdict.
	Healthy  bool     `json:"healthy"`
	Members  []Member `json:"nodes"` // each master, in slot order, then its replicas
	Shards   []Shard  `json:"shards"`
	Problems []string `json:"problems"`
	Risks    []string `json:"risks"`
	// Planner is nil unless the cluster runs itself.
	Planner *health.Planner `json:"planner,omitempty"`

	view view
}

// Member is a node and what it says of itself.
type Member struct {
	Node
	Role    string `json:"role"` // master or replica
	Zone    string `json:"zone,omitempty"`
	Keys    int64  `json:"keys"`
	Offset  int64  `json:"offset"`            // in the replication stream
	Problem string `json:"problem,omitempty"` // the gravest one

	facts health.Node
	// view is the node's own, if it has answered.
	view view
	// silent marks a node that is dead, frozen or out of reach, and syncing a replica in a full sync.
	silent, syncing bool
}

// Answered reports whether the node has told its Keys and Offset.
func (m Member) Answered() bool { return m.view != nil }

// Shard is how a shard keeps the promise that no reply is undone, and what that costs at its master.
type Shard struct {
	health.Shard
	CommitLag  int64 `json:"commit_lag_bytes"`
	Held       int64 `json:"replies_held"`
	HoldMicros int64 `json:"mean_hold_usec"`
}

// Status fails only if the seed cannot be asked. Other faults are its Problems.
func (a *Admin) Status(ctx context.Context, seed string) (Status, error) {
	return a.survey(ctx, seed, Status{})
}

// survey leaves out the nodes that have failed or were silent before, since a frozen one costs a timeout.
func (a *Admin) survey(ctx context.Context, seed string, before Status) (Status, error) {
	v, err := a.view(ctx, seed)
	if err != nil {
		return Status{}, err
	}
	s := Status{Members: make([]Member, len(v)), view: v}
	var asking sync.WaitGroup
	for i, n := range v {
		m := &s.Members[i]
		*m = Member{Node: n, Role: "master", facts: health.Node{
			ID: n.ID, Name: n.Addr, Master: n.Master, Slots: len(n.Slots), Host: n.listed.IP,
			Failed: n.is("fail"), Suspected: n.is("fail?"), NoFailover: n.is("nofailover"),
		}}
		if n.Master != "" {
			m.Role = "replica"
		}
		if m.silent = n.is("fail") || before.Member(n.ID).silent; m.silent {
			m.facts.Unasked = "does not answer"
			continue
		}
		asking.Go(func() {
			if err := a.examine(ctx, m, v); err != nil {
				m.facts.Unasked = err.Error()
			}
		})
	}
	asking.Wait()
	if ctx.Err() != nil {
		return Status{}, context.Cause(ctx) // The nodes were not given time to answer.
	}
	slices.SortFunc(s.Members, v.compare)
	s.judge()
	return s, nil
}

func (s *Status) judge() {
	var nodes []health.Node
	for _, m := range s.Members {
		nodes = append(nodes, m.facts)
	}
	verdict := health.Judge(nodes)
	s.Healthy, s.Problems, s.Risks, s.Planner = verdict.Healthy(), verdict.Problems, verdict.Risks, verdict.Planner
	for i, m := range s.Members {
		s.Members[i].Problem = verdict.Faults[m.ID]
	}
	for _, shard := range verdict.Shards {
		master := s.Member(shard.Master).facts
		s.Shards = append(s.Shards, Shard{shard, master.CommitLag, master.Held, master.MeanHold(health.Report{}).Microseconds()})
	}
}

// Member returns the member with the given id, or the zero one.
func (s Status) Member(id string) Member {
	m, _ := find(s.Members, func(m Member) bool { return m.ID == id })
	return m
}

// silence names a member that is dead, frozen or out of reach.
func (s Status) silence() error {
	if m, found := find(s.Members, func(m Member) bool { return m.silent }); found {
		return m.fault()
	}
	return nil
}

func (m Member) fault() error { return fmt.Errorf("%s %s", m.Addr, m.Problem) }

func (v view) compare(a, b Member) int {
	shard := func(m Member) (firstSlot int, id string) {
		master, _ := v.byID(cmp.Or(m.Master, m.ID))
		if len(master.Slots) == 0 {
			return hashslot.Count, master.ID
		}
		return master.Slots[0], master.ID
	}
	slotA, idA := shard(a)
	slotB, idB := shard(b)
	return cmp.Or(cmp.Compare(slotA, slotB), cmp.Compare(idA, idB), cmp.Compare(a.Master, b.Master), cmp.Compare(a.Addr, b.Addr))
}

// examine fills in a member's figures and facts, or returns why it cannot.
func (a *Admin) examine(ctx context.Context, m *Member, seed view) error {
	switch {
	case m.is("handshake"):
		return errors.New("is still joining")
	case m.is("noaddr"):
		m.silent = true
		return errors.New("has no known address")
	}
	c := a.Client(m.Addr)
	own, err := a.view(ctx, m.Addr)
	if m.silent = isSilence(err); err != nil {
		return fmt.Errorf("cannot be asked: %w", errors.Unwrap(err))
	}
	cluster, err1 := Fields(c.ClusterInfo(ctx))
	info, err2 := Fields(c.Info(ctx, "replication", "keyspace", "server", "cluster"))
	err = cmp.Or(err1, err2)
	if m.silent = isSilence(err); err != nil {
		return fmt.Errorf("cannot be asked: %w", err)
	}
	self := own.self()
	if self.ID != m.ID {
		return fmt.Errorf("is now another node, %s", self.ID)
	}
	m.view, m.Keys, m.syncing = own, health.KeysIn(info), info["master_sync_in_progress"] == "1"
	m.Offset, _ = strconv.ParseInt(info["master_repl_offset"], 10, 64) // zero if absent
	if !own.agrees(seed) {
		m.facts.Discord = fmt.Sprintf("disagrees with %s about nodes or slots", seed.self().Addr)
	}
	m.facts.OpenSlots, m.facts.Down = self.openSlots(), cluster["cluster_state"] != "ok"
	m.facts.Report = health.ReportOf(info)
	m.Zone = m.facts.Zone
	return nil
}
