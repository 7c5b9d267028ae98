package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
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

	view view
}

// Member is a node and what it says of itself.
type Member struct {
	Node
	Role    string `json:"role"` // master or replica
	Keys    int64  `json:"keys"`
	Offset  int64  `json:"offset"`            // in the replication stream
	Problem string `json:"problem,omitempty"` // the gravest one

	facts health.Node
}

// Shard is how a shard keeps the promise that no reply is undone, and what that costs at its master.
type Shard struct {
	health.Shard
	CommitLag  int64 `json:"commit_lag_bytes"`
	Held       int64 `json:"replies_held"`
	HoldMicros int64 `json:"mean_hold_usec"`
}

// Status fails only if the seed cannot be asked. Other faults are its Problems.
func (a *Admin) Status(ctx context.Context, seed string) (Status, error) {
	v, err := a.view(ctx, seed)
	if err != nil {
		return Status{}, err
	}
	s := Status{Members: make([]Member, len(v)), view: v}
	var asking sync.WaitGroup
	for i, n := range v {
		m := &s.Members[i]
		*m = Member{Node: n, Role: "master", facts: health.Node{
			ID: n.ID, Name: n.Addr, Master: n.Master, Slots: len(n.Slots),
			Failed: n.is("fail"), Suspected: n.is("fail?"), NoFailover: n.is("nofailover"),
		}}
		if n.Master != "" {
			m.Role = "replica"
		}
		asking.Go(func() {
			if err := a.examine(ctx, m, v); err != nil {
				m.facts.Unasked = err.Error()
			}
		})
	}
	asking.Wait()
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
	s.Healthy, s.Problems, s.Risks = verdict.Healthy(), verdict.Problems, verdict.Risks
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
	if i := slices.IndexFunc(s.Members, func(m Member) bool { return m.ID == id }); i >= 0 {
		return s.Members[i]
	}
	return Member{}
}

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
	case m.is("fail"):
		return nil // asking would only wait for a timeout
	case m.is("handshake"):
		return errors.New("is still joining")
	case m.is("noaddr"):
		return errors.New("has no known address")
	}
	c := a.Client(m.Addr)
	own, err := a.view(ctx, m.Addr)
	if err != nil {
		return fmt.Errorf("cannot be asked: %w", errors.Unwrap(err))
	}
	cluster, err1 := Fields(c.ClusterInfo(ctx))
	replication, err2 := Fields(c.Info(ctx, "replication"))
	keys, err3 := c.DBSize(ctx).Result()
	if err := cmp.Or(err1, err2, err3); err != nil {
		return fmt.Errorf("cannot be asked: %w", err)
	}
	m.Keys = keys
	m.Offset, _ = strconv.ParseInt(replication["master_repl_offset"], 10, 64) // zero if absent

	self := own.self()
	if self.ID != m.ID {
		return fmt.Errorf("is now another node, %s", self.ID)
	}
	if !own.agrees(seed) {
		m.facts.Discord = fmt.Sprintf("disagrees with %s about nodes or slots", seed.self().Addr)
	}
	m.facts.OpenSlots, m.facts.Down = strings.Join(self.openSlots, " "), cluster["cluster_state"] != "ok"
	m.facts.Report = health.ReportOf(replication)
	return nil
}

// awaitHealthy returns the first status without problems. Risks are no reason to wait: they last until the operator acts.
func (a *Admin) awaitHealthy(ctx context.Context, seed string, also func(view) error) (s Status, err error) {
	err = Await(ctx, func() (err error) {
		if s, err = a.Status(ctx, seed); err != nil {
			return err
		}
		if len(s.Problems) > 0 {
			return errors.New(s.Problems[0])
		}
		return also(s.view)
	})
	return s, err
}
